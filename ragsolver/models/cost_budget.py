"""The limit of `--max-cost`. A call reserves its maximum cost before it is sent."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ragsolver.errors import CostLimitError
from ragsolver.support.deadline import Deadline


class CostBudget:
    def __init__(self, max_cost_usd: float | None) -> None:
        self._max_cost_usd, self._spent_usd = max_cost_usd, 0.0
        self._reservations: list[float] = []
        self._condition = threading.Condition()

    def record_cost(self, cost_usd: float) -> None:
        with self._condition:
            self._spent_usd += cost_usd

    @contextmanager
    def reserve_cost(self, cost_usd: float, deadline: Deadline) -> Iterator[None]:
        """Reserve `cost_usd` for the `with` block, or raise `CostLimitError`.

        Waits for pending calls first, since they usually cost less than their reservations.
        """
        with self._condition, deadline.pause():
            while (
                self._max_cost_usd is not None
                and self._spent_usd + sum(self._reservations) + cost_usd > self._max_cost_usd
            ):
                if not self._reservations:
                    raise CostLimitError(
                        f"${self._spent_usd:.4f} is spent, and the next call could exceed "
                        f"--max-cost {self._max_cost_usd:g}. The same command with a higher "
                        "limit resumes.",
                        self._max_cost_usd,
                    )
                self._condition.wait()
            self._reservations.append(cost_usd)
        try:
            yield
        finally:
            with self._condition:
                self._reservations.remove(cost_usd)
                self._condition.notify_all()
