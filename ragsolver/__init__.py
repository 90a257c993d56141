"""Proves Lean 4 problems and rechecks proofs, in a sandbox. docs/python.md describes the API."""

from importlib import import_module
from typing import TYPE_CHECKING

from ragsolver.errors import (
    CostLimitError,
    JobCancelledError,
    LimitError,
    RagSolverError,
    SetupError,
    UsageError,
)
from ragsolver.version import __version__

if TYPE_CHECKING:
    from ragsolver.models.selection import ModelSelection
    from ragsolver.records import Problem, Result, Verdict
    from ragsolver.settings import Settings
    from ragsolver.solver import Solver

__all__ = [
    "CostLimitError",
    "JobCancelledError",
    "LimitError",
    "ModelSelection",
    "Problem",
    "RagSolverError",
    "Result",
    "Settings",
    "SetupError",
    "Solver",
    "UsageError",
    "Verdict",
    "__version__",
]

# These are imported on first use, so that `ragsolver --help` does not load pydantic.
_LAZY_MODULES = {
    "ModelSelection": "models.selection",
    "Problem": "records",
    "Result": "records",
    "Settings": "settings",
    "Solver": "solver",
    "Verdict": "records",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
