"""`baseline_b`: one call for an informal proof that the model grades itself. It yields nothing."""

from collections.abc import Iterator

from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.model_queries import Argument, query_model


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    answer = query_model(context, "baseline_b", Argument)
    context.shared.result.claims_proof = bool(answer and answer.is_correct)
    yield from ()
