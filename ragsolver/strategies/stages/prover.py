"""`prover`: samples from the local prover, then one correction round for the best failures."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from ragsolver.errors import JobError
from ragsolver.lean.messages import parse_unknown_identifier
from ragsolver.models.generator import SampleRequest
from ragsolver.models.messages import Message, Sample
from ragsolver.models.prompt_formats import Diagnostic
from ragsolver.models.structured_output import get_call_fields
from ragsolver.repair.holes import HoleFinder
from ragsolver.strategies.context import Candidate, FailedSample, ProblemContext
from ragsolver.syntax import scanner
from ragsolver.syntax.source_map import get_error_offset

_MAX_SUGGESTIONS = 5


def repair_sample(context: ProblemContext, code: str) -> str | None:
    """Return a checked, model-free repair of `code`, or None. Each `code` is tried once."""
    if code in context.shared.repair_inputs:
        return None
    context.shared.repair_inputs.add(code)
    with (
        context.limit_subtask_time(),
        closing(context.generate_repairs(code, is_lean_file=True)) as candidates,
    ):
        for _, repaired_code in candidates:
            if context.check_candidate(Candidate(repaired_code)).status == "proved":
                return repaired_code
    return None


def _generate_proofs(
    context: ProblemContext, requests: Sequence[SampleRequest], first_index: int
) -> Iterator[Candidate]:
    """Yield the samples that check. The others continue decoding while Lean works."""
    prover = context.resources.prover
    assert prover

    def record_sample(key: str, sample: Sample) -> None:
        context.trace.add_event(
            "model_call", role="prover", **get_call_fields(prover.generator.name, key, sample)
        )

    def record_cache_miss(key: str, prompt: Sequence[Message]) -> None:
        context.trace.add_event("attempt", reason="not_cached", key=key, prompt=prompt[-1].content)

    with prover.generator.generate_samples(
        context.deadline, requests, prover.sampling, record_sample, None, record_cache_miss
    ) as samples:
        for index, sample in samples:
            # Without a code fence, the sample is only reasoning or prose.
            if "```" not in sample.text and (
                sample.finish != "stop" or not scanner.scan_theorems(sample.text)
            ):
                continue
            code, order = context.attach_proof(sample.text), first_index + index
            proof = code if context.is_valid_proof(code) else None
            if not proof:
                history = [*requests[index].messages, Message("assistant", sample.text)]
                previous = context.failed_samples.get(code)
                if not previous or order < previous.order:
                    context.failed_samples[code] = FailedSample(code, history, order)
                proof = (
                    repair_sample(context, code) if context.configuration.prover.repair else None
                )
            if proof:
                yield Candidate(proof, attempt=order + 1, stage=None if proof == code else "repair")


def sample_proofs(context: ProblemContext, count: int, *comments: str) -> Iterator[Candidate]:
    """Yield the proofs among `count` samples, whose prompt has `comments` before the theorem."""
    settings, prover = context.configuration.prover, context.resources.prover
    assert prover
    theorem = scanner.normalize_source(context.require_statement().theorem.text)
    premises = context.citations.retrieve_premises(theorem, 8)
    lemmas = "\n".join(f"{c.chunk.name} : {c.chunk.text}" for c in premises)
    messages = prover.prompt_format.build_prompt(
        context.render_prompt_file(*comments, lemmas and f"Lemmas:\n{lemmas}")
    )
    batch_size = settings.batch if settings.early_exit else count
    for first_index in range(0, count, batch_size):
        requests = [
            SampleRequest(messages, index)
            for index in range(first_index, min(count, first_index + batch_size))
        ]
        yield from _generate_proofs(context, requests, first_index)


def _collect_diagnostics(context: ProblemContext, code: str) -> list[Diagnostic]:
    imports, diagnostics = context.require_statement().imports, []
    hole_finder = HoleFinder(context.checker, context.statement, imports)
    try:
        with context.limit_subtask_time():
            for hole in hole_finder.find_holes(context.get_search(imports), code):
                steps, step_index = hole.path[0].steps, hole.path[0].step_index
                message = "declaration uses 'sorry'" if hole.message == "sorry" else hole.message
                if step_index == len(steps):
                    client = context.get_search(imports).client
                    message += "".join(
                        f"\n{client.print_goal(goal).text}" for goal in hole.goals[:2]
                    )
                diagnostics.append(Diagnostic(*steps[min(step_index, len(steps) - 1)], message))
    except JobError as error:
        start = get_error_offset(code, error) if error.line else len(code.rstrip())
        diagnostics = [
            Diagnostic(start, (code + "\n").index("\n", min(start, len(code))), error.message)
        ]
    end = len(code.rstrip())
    diagnostics = diagnostics or [
        Diagnostic(end, end, context.verdicts[Candidate(code)].message or "")
    ]
    for index, diagnostic in enumerate(diagnostics):
        if name := parse_unknown_identifier(diagnostic.message):
            context.shared.result.add_unknown_name(name)
            if suggestions := context.citations.suggest_names(imports, name)[:_MAX_SUGGESTIONS]:
                hint = f"\nExisting names like `{name}`: {', '.join(suggestions)}"
                diagnostics[index] = diagnostic._replace(message=diagnostic.message + hint)
    return diagnostics


def select_best_failures(context: ProblemContext, count: int) -> list[FailedSample]:
    """Return the failed samples with the fewest errors. Errors that hide others rank last."""
    for failure in context.failed_samples.values() if count else ():
        context.deadline.raise_if_expired()
        failure.diagnostics = failure.diagnostics or _collect_diagnostics(context, failure.code)

    def get_sort_key(failure: FailedSample) -> tuple[bool, int, int]:
        reason = context.verdicts[Candidate(failure.code)].reason
        return (
            reason in ("syntax", "sorry", "timeout"),
            len(failure.diagnostics or ()),
            failure.order,
        )

    return sorted(context.failed_samples.values(), key=get_sort_key)[:count]


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    settings, prover, stage_result = (
        context.configuration.prover,
        context.resources.prover,
        context.shared.result,
    )
    assert prover
    if settings.early_exit:
        yield from sample_proofs(context, settings.samples)
    else:
        # A sample that the deadline cancels counts as a failure.
        proofs: list[Candidate] = []
        with suppress(JobError):
            proofs.extend(sample_proofs(context, settings.samples))
        stage_result.samples, stage_result.samples_proved = settings.samples, len(proofs)
        yield from sorted(proofs, key=lambda proof: proof.attempt or 0)
    requests = [
        SampleRequest(
            [
                *failure.history,
                prover.prompt_format.build_correction(failure.code, failure.diagnostics or []),
            ],
            0,
        )
        for failure in select_best_failures(context, settings.corrections)
    ]
    yield from _generate_proofs(context, requests, settings.samples)
