"""The interface of a task, and the row that is made from its result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ragsolver.checking.checker import Checker
from ragsolver.errors import FatalError, JobCancelledError, WorkerKilledError
from ragsolver.records import Entry, Provenance, Result, Verdict
from ragsolver.trace import Trace

_PROVENANCE_FIELDS = tuple(Provenance.model_fields)


@dataclass(frozen=True)
class JobResult:
    verdict: Verdict
    fields: Mapping[str, object] = field(default_factory=dict)
    """Further fields of `Result`."""


@dataclass(frozen=True)
class Task:
    config: str
    """The `config` of its rows."""
    run: Callable[[Checker, Entry, Trace], JobResult]


def create_row(task: Task, entry: Entry, trace: Trace, result: JobResult) -> Result:
    problem, verdict = entry.problem.load_header(entry.proof or ""), result.verdict
    if entry.is_truncated and verdict.status == "rejected":
        message = f"the sample was truncated at its generator's token limit; {verdict.message}"
        verdict = verdict.model_copy(update={"reason": "truncated", "message": message})
    provenance = {name: getattr(entry, name) for name in _PROVENANCE_FIELDS}
    fields = {**problem.__dict__, **provenance, **verdict.__dict__, **result.fields}
    return Result(
        **fields,
        config=task.config,
        sample=entry.sample,
        seconds=round(trace.deadline.elapsed_seconds, 4) if trace.deadline else 0,
        llm_calls=len(trace.model_calls),
        tokens=sum(call["tokens"] for call in trace.model_calls),
        cost_usd=sum(call["cost_usd"] for call in trace.model_calls),
    )


def run_task(task: Task, entry: Entry, trace: Trace, checker: Checker) -> Result:
    """Return the row of `entry`. An unexpected exception gives a row with the status `error`."""
    trace.deadline = checker.deadline
    try:
        result = (
            JobResult(entry.input_error) if entry.input_error else task.run(checker, entry, trace)
        )
    except FatalError, JobCancelledError:
        raise
    except Exception as error:
        if isinstance(error, WorkerKilledError) and checker.may_retry:
            raise
        result = JobResult(Verdict(status="error", reason="internal", message=repr(error)))
    return create_row(task, entry, trace, result)
