"""The stages that a configuration may name. A new one is a module of `stages/` and a line here."""

from collections.abc import Callable, Generator
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ragsolver.strategies.context import Candidate, ProblemContext

ModelRole = Literal["prover", "model"]
type StageFunction = Callable[[ProblemContext, int], Generator[Candidate]]

REQUIRED_MODELS: dict[str, tuple[ModelRole, ...]] = {
    "auto": (),
    "disprove": (),
    "prover": ("prover",),
    "repair": ("prover",),
    "rag_proofs": ("prover",),
    "dsp": ("prover", "model"),
    "sketch": ("model",),
    "agents": ("model",),
    "baseline_a": ("model",),
    "baseline_b": ("model",),
}


def load_stage_function(name: str) -> StageFunction:
    """Import the stage on first use, so that `auto` loads no model library."""
    function: StageFunction = import_module(f"{__package__}.stages.{name}").generate_candidates
    return function
