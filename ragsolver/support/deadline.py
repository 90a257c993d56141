"""The time limit and the cancellation flag of one job."""

import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, contextmanager

from ragsolver.errors import DeadlineExceededError, JobCancelledError

_POLL_SECONDS = 0.05


class Deadline:
    """Expires `timeout_seconds` after its creation, not counting the time that it is paused."""

    def __init__(self, timeout_seconds: float, cancelled: threading.Event | None = None) -> None:
        self.timeout_seconds = timeout_seconds
        """The length of the innermost active limit."""
        self.cancelled = cancelled or threading.Event()
        self._origin = time.monotonic()
        self._start_offset, self._end_offset = 0.0, timeout_seconds

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._origin

    @property
    def remaining_seconds(self) -> float:
        return self._end_offset - self.elapsed_seconds

    @property
    def is_expired(self) -> bool:
        return self.remaining_seconds <= 0

    @contextmanager
    def _limit_interval(self, start_offset: float, seconds: float) -> Iterator[None]:
        outer_limit = self.timeout_seconds, self._start_offset, self._end_offset
        self.timeout_seconds, self._start_offset = seconds, start_offset
        self._end_offset = min(self._end_offset, start_offset + seconds)
        try:
            yield
        finally:
            self.timeout_seconds, self._start_offset, self._end_offset = outer_limit

    def limit_elapsed_fraction(self, fraction: float) -> AbstractContextManager[None]:
        """Expire within the `with` block once `fraction * timeout_seconds` has elapsed in all."""
        return self._limit_interval(self._start_offset, self.timeout_seconds * fraction)

    def start_subdeadline(
        self, fraction: float, max_seconds: float | None = None
    ) -> AbstractContextManager[None]:
        """Limit the `with` block to `fraction * timeout_seconds`, measured from now.

        The limit is capped by `max_seconds` and by the enclosing limit, which is restored on exit.
        """
        seconds = min(self.timeout_seconds * fraction, max_seconds or self.timeout_seconds)
        return self._limit_interval(self.elapsed_seconds, seconds)

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Exclude the `with` block from the elapsed time, as when imports or models load."""
        elapsed_seconds = self.elapsed_seconds
        try:
            yield
        finally:
            self._origin = time.monotonic() - elapsed_seconds

    def raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise JobCancelledError("the job was cancelled")

    def raise_if_expired(self) -> None:
        """Raise `JobCancelledError` or `DeadlineExceededError` if the job must stop."""
        self.raise_if_cancelled()
        if self.is_expired:
            raise DeadlineExceededError(self.timeout_seconds)

    def sleep(self, seconds: float) -> None:
        self.cancelled.wait(min(seconds, self.remaining_seconds))
        self.raise_if_expired()

    def wait_for_first[T](self, futures: Collection[Future[T]]) -> Future[T]:
        """Return the first of `futures` that is done, or raise as `raise_if_expired` does."""
        while True:
            self.raise_if_expired()
            if done := wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done:
                return next(future for future in futures if future in done)
