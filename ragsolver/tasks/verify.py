"""`verify`: the verdict on one proof."""

from ragsolver.checking.checker import Checker
from ragsolver.records import Entry
from ragsolver.tasks.task import JobResult, Task
from ragsolver.trace import Trace


def verify_entry(checker: Checker, entry: Entry, trace: Trace) -> JobResult:
    verdict = checker.check_proof(
        entry.problem, entry.proof or "", negate=entry.negate, is_lean_file=entry.is_lean_file
    )
    trace.add_event("check", status=verdict.status, reason=verdict.reason, message=verdict.message)
    return JobResult(verdict)


VERIFY_TASK = Task("verify", verify_entry)
