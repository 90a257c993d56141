"""Long-lived threads, each with Lean workers of its own, that run submitted jobs."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.checker import Checker
from ragsolver.errors import JobCancelledError, UsageError, WorkerKilledError
from ragsolver.lean.environment import Environment
from ragsolver.lean.worker_set import WorkerSet
from ragsolver.support.deadline import Deadline

# The number of queued jobs that a thread searches for its header, and the number of times that
# the oldest job may be passed over for such a match.
_AFFINITY_WINDOW = 32
_MAX_ATTEMPTS = 4


class JobFuture[T](Future[T]):
    """A future whose `cancel` also interrupts a running job, with `JobCancelledError`."""

    def __init__(self) -> None:
        super().__init__()
        self.interrupt = threading.Event()

    def cancel(self) -> bool:
        self.interrupt.set()
        return super().cancel()

    def cancel_if_queued(self) -> bool:
        return super().cancel()

    def wait_for_result(self) -> T:
        """As `result`, but an interrupted wait, as by Ctrl-C, cancels the job."""
        try:
            return self.result()
        except CancelledError:
            raise JobCancelledError("the job was cancelled") from None
        finally:
            self.cancel()


@dataclass
class _Job:
    function: Callable[[Checker], Any]
    timeout_seconds: float
    affinity: Hashable
    future: JobFuture[Any] = field(default_factory=JobFuture)
    skip_count: int = 0


@dataclass(eq=False)
class _ThreadState:
    job: _Job | None
    affinity: Hashable = None
    wakeup: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))


class CheckerPool:
    """Starts up to `thread_count` threads on demand. A sandbox dies with its creating thread."""

    def __init__(
        self, environment: Environment, cache: CheckerCache, thread_count: int, memory_mib: int
    ) -> None:
        self._environment, self._cache = environment, cache
        self._thread_count, self._memory_mib = thread_count, memory_mib
        self._lock, self._is_closed = threading.Lock(), False
        self._queue: deque[_Job] = deque()
        self._threads: dict[_ThreadState, threading.Thread] = {}
        self._idle_threads: list[_ThreadState] = []

    def submit[T](
        self, function: Callable[[Checker], T], timeout_seconds: float, affinity: Hashable = None
    ) -> JobFuture[T]:
        """Run `function` with a checker whose deadline starts when the job does.

        Jobs with equal `affinity` prefer the same thread, whose workers have their header cached.
        """
        job = _Job(function, timeout_seconds, affinity)
        with self._lock:
            if self._is_closed:
                raise UsageError("the Solver is closed")
            if self._idle_threads:
                matches = (state for state in self._idle_threads if state.affinity == affinity)
                state = next(matches, self._idle_threads[-1])
                self._idle_threads.remove(state)
                state.job = job
                state.wakeup.release()
            elif len(self._threads) < self._thread_count:
                state = _ThreadState(job)
                self._threads[state] = threading.Thread(
                    target=self._run_thread, args=[state], daemon=True
                )
                self._threads[state].start()
            else:
                self._queue.append(job)
        return job.future

    def close(self) -> None:
        """Cancel all jobs, and wait until the threads have killed their workers."""
        with self._lock:
            self._is_closed = True
            jobs = [*self._queue, *(state.job for state in self._threads if state.job)]
            self._queue.clear()
        for job in jobs:
            job.future.cancel()
        for state in self._threads:
            state.wakeup.release()
        for thread in self._threads.values():
            if thread is not threading.current_thread():
                thread.join()

    def _dequeue_job(self, affinity: Hashable) -> _Job:
        index = 0
        if self._queue[0].skip_count < _AFFINITY_WINDOW:
            window = enumerate(islice(self._queue, _AFFINITY_WINDOW))
            index = next((index for index, job in window if job.affinity == affinity), 0)
        self._queue[0].skip_count += 1
        job = self._queue[index]
        del self._queue[index]
        return job

    def _execute_job(self, job: _Job, workers: WorkerSet) -> Any:
        def call_function(may_retry: bool) -> Any:
            deadline = Deadline(job.timeout_seconds, job.future.interrupt)
            return job.function(Checker(workers, self._cache, deadline, may_retry))

        for _ in range(_MAX_ATTEMPTS - 1):
            try:
                return call_function(may_retry=True)
            except WorkerKilledError:
                continue
        return call_function(may_retry=False)

    def _run_thread(self, state: _ThreadState) -> None:
        workers = WorkerSet(self._environment, self._memory_mib)
        try:
            while job := state.job:
                result, error, is_started = None, None, job.future.set_running_or_notify_cancel()
                try:
                    result = self._execute_job(job, workers) if is_started else None
                except BaseException as raised_error:
                    error = raised_error
                # The thread is listed as idle before its caller resumes, so that the caller's
                # next job finds these warm workers and starts no further thread.
                with self._lock:
                    state.affinity = job.affinity
                    state.job = self._dequeue_job(job.affinity) if self._queue else None
                    if is_idle := not state.job:
                        self._idle_threads.append(state)
                if error:
                    job.future.set_exception(error)
                elif is_started:
                    job.future.set_result(result)
                if is_idle:
                    state.wakeup.acquire()
        finally:
            workers.close()
