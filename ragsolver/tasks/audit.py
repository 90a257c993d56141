"""`audit`: what is wrong with one problem."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing

from ragsolver.checking.checker import Checker, create_failure_verdict
from ragsolver.errors import JobError
from ragsolver.records import Entry, Problem, Status, Verdict, compute_digest
from ragsolver.strategies import statement_lints
from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.stages import disprove
from ragsolver.syntax import scanner
from ragsolver.tasks.task import JobResult, Task
from ragsolver.trace import Trace

_EFFORT = 200  # Thousands of heartbeats for each second of the timeout, for each of two searches.
_BINDER = re.compile(r"[({⦃]([^():{}]{1,200}):(?!=)|(?:[∀∃∑∏]|fun) ((?:\w+ ?){1,20})")


def _hash_wording(problem: Problem) -> str:
    """Hash the statement without its name, its layout and the names of its variables."""
    text = scanner.split_imports(f"{problem.load_header().header}\n{problem.statement}").body
    if not (theorems := scanner.scan_theorems(text)):
        return compute_digest(problem.id)
    signature = theorems[-1].signature
    if re.search(r"\b(let|have|do)\b", signature) or signature.count("(") > signature.count(")"):
        signature = scanner.normalize_source(text[theorems[-1].start :]).split(" ", 2)[-1]
    bound_names = {name for match in _BINDER.findall(signature) for name in "".join(match).split()}
    indexes: dict[str, int] = {}
    tokens = [
        indexes.setdefault(token, len(indexes))
        if token in bound_names and not token.isdigit()
        else token
        for token in re.findall(r""""[^"]*"|'.'|[\w']+|\S""", signature)
    ]
    return compute_digest(scanner.normalize_source(text[: theorems[-1].start]), tokens)


def find_duplicates(problems: Iterable[Problem]) -> dict[str, str]:
    """Map the id of each duplicate to that of the first problem with the same statement."""
    first_ids: dict[str, str] = {}
    pairs = ((p.id, first_ids.setdefault(_hash_wording(p), p.id)) for p in problems)
    return {problem_id: first_id for problem_id, first_id in pairs if problem_id != first_id}


def _prove_defect(context: ProblemContext) -> tuple[Verdict, dict[str, str]] | None:
    for candidate in disprove.generate_candidates(context, _EFFORT):
        if (verdict := context.check_candidate(candidate)).status == "disproved":
            return verdict, {"false": "its negation is proved"}
    heartbeats = int(_EFFORT * context.deadline.timeout_seconds)
    proof = statement_lints.prove_contradiction(context, heartbeats)
    if proof and (verdict := context.check_candidate(Candidate(proof))).status == "proved":
        return verdict, {"vacuous": "its hypotheses contradict each other"}
    return None


def create_audit_task(duplicates: Mapping[str, str]) -> Task:
    """`duplicates` is the result of `find_duplicates` on the whole set."""

    def audit_entry(checker: Checker, entry: Entry, trace: Trace) -> JobResult:
        problem, findings = entry.problem.load_header(), {}
        if original_id := duplicates.get(problem.id):
            findings["duplicate"] = f"it says the same as {original_id}"
        try:
            statement = checker.elaborate_statement(problem)
            statement.require_finished_proofs()
        except JobError as error:
            verdict = create_failure_verdict(error, "invalid")
            codes = ["does_not_elaborate"] if verdict.status == "invalid" else []
            return JobResult(verdict, {"findings": [*codes, *findings]})
        with closing(ProblemContext(checker, problem, statement, trace)) as context:
            findings |= statement_lints.lint_statement(context)
            defect = _prove_defect(context)
        status: Status = "timeout" if checker.deadline.is_expired else "unsolved"
        verdict, proved_findings = defect or (
            Verdict(status=status, statement_updates=statement.updates),
            {},
        )
        findings = proved_findings | findings
        message = "; ".join(f"{code}: {text}" for code, text in findings.items())
        fields = {
            "findings": list(findings),
            "message": message or "no fault found",
            "reason": "timeout" if verdict.status == "timeout" else None,
        }
        return JobResult(verdict, fields)

    return Task("audit", audit_entry)
