"""A move is a sequence of tactic steps. `$name` in a step expands to each of `choices.name`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ragsolver.search.goal import Goal


@dataclass(frozen=True)
class OptionalStep:
    """A step that is omitted if it fails, or if the finished proof does not need it."""

    tactic: str


@dataclass(frozen=True)
class HaveStep:
    """`have name : statement`. The search proves it, starting with `initial_tactic`."""

    name: str
    statement: str
    initial_tactic: str = ""
    max_cost: int | None = None
    """The cost limit of its proof, for a conjecture that is worth proving only if that is cheap."""


Step = str | OptionalStep | HaveStep


class Move:
    """Only the last step may leave more than one goal. With `close`, it must leave none."""

    def __init__(
        self, *steps: Step, extra_cost: int = 0, close: bool = False, subject: str = ""
    ) -> None:
        self.steps = steps
        self.extra_cost = extra_cost
        """Added to the cost of the rule that proposed the move."""
        self.close = close
        self.subject = subject
        """A rule with `once` applies at most once per branch for each distinct `subject`."""


MoveGenerator = Callable[[Goal], Iterable[Move]]
