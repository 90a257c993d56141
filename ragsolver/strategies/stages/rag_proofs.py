"""`rag_proofs`: tries the proofs of similar problems unchanged, then as examples for the prover."""

from collections.abc import Iterator

from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.stages import prover
from ragsolver.syntax import scanner

_MAX_NEIGHBOURS, _MAX_EXAMPLE_CHARACTERS = 3, 3000


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    examples = []
    for citation in context.citations.retrieve_proofs(_MAX_NEIGHBOURS):
        text = citation.chunk.body
        text = text[scanner.scan_theorems(text)[0].start :]
        if context.is_valid_proof(code := context.attach_proof(text)):
            context.citations.mark_used_in_sketch([citation.id])
            if not citation.chunk.redistributable:  # The row now holds that source's text.
                context.shared.result.redistributable = False
            yield Candidate(code)
        if len(text) <= _MAX_EXAMPLE_CHARACTERS:
            examples.append(f"A similar problem, proved:\n{text.strip()}")
    if examples:
        yield from prover.sample_proofs(context, context.configuration.prover.batch, *examples)
