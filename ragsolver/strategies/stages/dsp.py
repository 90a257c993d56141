"""`dsp`: a general model's plan and proof, with retrieved lemmas, in the prover's prompt."""

from collections.abc import Iterator

from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.model_queries import Outline, query_model
from ragsolver.strategies.stages import prover

_MAX_QUERIES, _MAX_LEMMAS = 5, 10


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    if not (outline := query_model(context, "dsp", Outline)):
        return
    citations = context.citations.retrieve_lemmas(
        outline.queries[:_MAX_QUERIES] or [outline.plan], _MAX_LEMMAS
    )
    lemmas = "\n".join(f"{citation.chunk.name} : {citation.chunk.text}" for citation in citations)
    comments = (
        f"Plan: {outline.plan}",
        f"Proof: {outline.informal_proof}",
        lemmas and f"Lemmas:\n{lemmas}",
    )
    yield from prover.sample_proofs(context, context.configuration.prover.samples, *comments)
