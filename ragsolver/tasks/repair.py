"""`repair`: checks one proof, and repairs it if it fails."""

from collections.abc import Callable
from contextlib import closing

from ragsolver.checking.checker import Checker
from ragsolver.errors import JobError
from ragsolver.records import SETTLED, Entry
from ragsolver.strategies.configuration import Configuration
from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.resources import StageResources
from ragsolver.tasks.task import JobResult, Task
from ragsolver.tasks.verify import verify_entry
from ragsolver.trace import Trace

# The fraction of the time for the first check, so that a proof that loops can still be repaired.
_FIRST_CHECK_FRACTION = 1 / 4
_UNREPAIRABLE_REASONS = ("changed_statement", "import", "no_proof")


def create_repair_task(on_repaired: Callable[[Entry, str, str], None] | None = None) -> Task:
    """`on_repaired` receives the entry, and its complete file before and after the repair."""
    resources = StageResources(Configuration(retrieval=["names"]))

    def repair_entry(checker: Checker, entry: Entry, trace: Trace) -> JobResult:
        with checker.deadline.limit_elapsed_fraction(_FIRST_CHECK_FRACTION):
            verdict = verify_entry(checker, entry, trace).verdict
        is_final = verdict.status in (*SETTLED, "invalid", "unverified")
        if is_final or verdict.reason in _UNREPAIRABLE_REASONS or entry.negate:
            return JobResult(verdict)
        proof = entry.proof or ""
        problem = entry.problem.load_header(proof)
        try:
            statement = checker.elaborate_statement(problem) if problem.statement else None
        except JobError:
            return JobResult(verdict)
        with closing(ProblemContext(checker, problem, statement, trace, resources)) as context:
            repairs = context.generate_repairs(proof, is_lean_file=entry.is_lean_file)
            with closing(repairs):
                for before, after in repairs:
                    if (repaired := context.check_candidate(Candidate(after))).status == "proved":
                        if on_repaired:
                            on_repaired(entry, before, repaired.lean_code or after)
                        return JobResult(repaired, {"solved_by": "repair"})
        return JobResult(verdict)

    return Task("repair", repair_entry)
