"""`baseline_a`: one call that writes Lean."""

from collections.abc import Iterator

from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.model_queries import Tactics, query_model


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    if answer := query_model(context, "baseline_a", Tactics):
        yield Candidate(context.attach_proof(answer.tactics))
