"""`repair`: repairs the prover's best failed samples, and gives it the holes that the search
leaves.
"""

from collections.abc import Iterator

from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.skeleton import Skeleton
from ragsolver.strategies.stages import prover

_MAX_SAMPLES = 2


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    failed_samples = prover.select_best_failures(context, _MAX_SAMPLES)
    for failed_sample in failed_samples:
        if proof := prover.repair_sample(context, failed_sample.code):
            yield Candidate(proof)
    for failed_sample in failed_samples:
        if candidate := Skeleton(context, failed_sample.code).close_holes(effort):
            yield candidate
