"""`eval`: runs a configuration's stages on one problem, until the checker accepts a candidate."""

from contextlib import closing
from dataclasses import asdict

from ragsolver.checking.checker import Checker, create_failure_verdict
from ragsolver.errors import DeadlineExceededError, JobError, PrivacyError
from ragsolver.models.structured_output import EndpointError
from ragsolver.records import SETTLED, Entry, Verdict
from ragsolver.strategies.configuration import Stage
from ragsolver.strategies.context import ProblemContext
from ragsolver.strategies.registry import load_stage_function
from ragsolver.strategies.resources import StageResources
from ragsolver.tasks.task import JobResult, Task
from ragsolver.trace import Trace


def _run_stage(context: ProblemContext, stage: Stage) -> JobResult | None:
    candidates = load_stage_function(stage.name)(context, stage.effort)
    # Closing the generator cancels the samples that the stage still has pending.
    with context.deadline.start_subdeadline(stage.share, stage.seconds), closing(candidates):
        for candidate in candidates:
            if (verdict := context.check_candidate(candidate)).status in SETTLED:
                fields = {"solved_by": candidate.stage or stage.name, "attempt": candidate.attempt}
                return JobResult(verdict, fields)
    return None


def run_stages(context: ProblemContext) -> JobResult:
    final_error = JobError("budget", "no stage found a proof within its budget")
    if holes := context.require_statement().open_holes:
        final_error = JobError("open_answer", f"no stage found a literal answer for `{holes[0]}`")
    for stage in context.configuration.stages:
        context.trace.add_event("stage", **stage.model_dump(exclude_none=True))
        try:
            if result := _run_stage(context, stage):
                return result
        except EndpointError as error:
            return JobResult(Verdict(status="error", reason="endpoint", message=str(error)))
        except JobError as error:
            context.trace.add_event("attempt", reason=error.reason, message=error.message)
            if isinstance(error, PrivacyError):
                final_error = error
        if context.deadline.is_expired:
            final_error = DeadlineExceededError(context.deadline.timeout_seconds)
            break
    if context.shared.result.claims_proof is not None:
        no_lean = JobError("in_words", "no Lean was written")
        return JobResult(create_failure_verdict(no_lean, "unverified", context.statement))
    # A proof whose answer is no literal value is the best result short of a settled one.
    unverified = (v for v in context.verdicts.values() if v.status == "unverified")
    return JobResult(
        next(unverified, create_failure_verdict(final_error, "unsolved", context.statement))
    )


def create_prove_task(config_name: str, resources: StageResources) -> Task:
    def prove_entry(checker: Checker, entry: Entry, trace: Trace) -> JobResult:
        problem = entry.problem.load_header()
        try:
            statement = checker.elaborate_statement(problem)
            statement.require_finished_proofs()
        except JobError as error:
            return JobResult(create_failure_verdict(error, "invalid"))
        with closing(ProblemContext(checker, problem, statement, trace, resources)) as context:
            result = run_stages(context)
        stage_fields = {k: v for k, v in asdict(context.shared.result).items() if v is not None}
        citation_fields = context.citations.get_row_fields(result.verdict)
        return JobResult(result.verdict, {**stage_fields, **citation_fields, **result.fields})

    return Task(config_name, prove_entry)
