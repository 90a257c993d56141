"""`Solver`: the one path from a problem to its row, for Python callers and for the commands."""

import os
import re
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import psutil
from cachetools import LRUCache

from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.checker import Checker
from ragsolver.checking.minimize import MinimizedProof, minimize_proof
from ragsolver.checking.pool import CheckerPool, JobFuture
from ragsolver.defaults import (
    DEFAULT_MEMORY_MIB,
    DEFAULT_REPAIR_TIMEOUT,
    DEFAULT_SEED,
    DEFAULT_TIMEOUT,
    MAX_TEXT_CHARACTERS,
    MAX_TIMEOUT,
)
from ragsolver.errors import UsageError
from ragsolver.lean.environment import Environment, prepare_environment
from ragsolver.lean.protocol import CommandOutline
from ragsolver.records import Entry, Problem, Result, Verdict, compute_digest
from ragsolver.settings import Settings
from ragsolver.tasks.task import Task, run_task
from ragsolver.tasks.verify import VERIFY_TASK
from ragsolver.trace import Trace

if TYPE_CHECKING:
    from ragsolver.models.registry import ModelRegistry
    from ragsolver.models.selection import ModelSelection
    from ragsolver.strategies.configuration import Configuration
    from ragsolver.strategies.resources import StageResources

_OUTLINE_TIMEOUT_SECONDS = 300
_MAX_CACHED_COMMANDS = 200_000
_PENDING_JOBS_PER_WORKER = 16
_SURROGATE = re.compile("[\ud800-\udfff]")


def get_default_worker_count(has_project: bool) -> int:
    """Return one for each core, as far as the free memory allows."""
    bytes_per_worker = (2048 if has_project else 512) * 2**20
    affordable_count = psutil.virtual_memory().available // bytes_per_worker
    return max(1, min(os.process_cpu_count() or 1, affordable_count))


def _create_entry(problem: Problem, proof: str | None = None, *, negate: bool = False) -> Entry:
    """Apply the limits of the input readers to the arguments of a call."""
    if isinstance(problem, Result):
        problem = Problem(**{name: getattr(problem, name) for name in Problem.model_fields})
    texts = problem.id, problem.header, problem.statement, proof or ""
    message = None
    if max(map(len, texts)) > MAX_TEXT_CHARACTERS:
        message = f"the problem or its proof exceeds {MAX_TEXT_CHARACTERS:,} characters"
    elif any(map(_SURROGATE.search, texts)):
        message = "the problem or its proof is not valid Unicode"
    error = Verdict(status="invalid", reason="malformed_row", message=message) if message else None
    return Entry(problem=problem, proof=proof, negate=negate, input_error=error)


async def _await_job[T](submit: Callable[[], JobFuture[T]]) -> T:
    """Submit on a thread, since the first job may install Lean. Cancellation reaches the job."""
    import asyncio

    submission = asyncio.ensure_future(asyncio.to_thread(submit))
    try:
        return await asyncio.wrap_future(await asyncio.shield(submission))
    except asyncio.CancelledError:
        submission.add_done_callback(lambda done: done.exception() or done.result().cancel())
        raise


class Solver:
    """Verifies, proves, repairs and audits problems, on sandboxed workers that live until `close`.

    All methods may be called from any thread. Each `timeout` is the wall time, in seconds, of one
    problem. It starts when a worker takes the problem, and excludes the loading of imports.
    """

    def __init__(
        self,
        project: str | os.PathLike[str] | None = None,
        workers: int | None = None,
        cache: bool = True,
        *,
        memory: int = DEFAULT_MEMORY_MIB,
        settings: Settings | None = None,
        models: ModelSelection | None = None,
        seed: int = DEFAULT_SEED,
        replay: bool = False,
        max_cost: float | None = None,
        send_private: bool = False,
    ) -> None:
        """The arguments mean what the flags of the same names do. Nothing starts before a call."""
        if (workers is not None and workers < 1) or memory < 1:
            raise UsageError(f"workers ({workers}) and memory ({memory}) must be at least 1")
        self.settings = settings or Settings.from_environment()
        self.project = Path(project) if project else None
        self.worker_count = workers or get_default_worker_count(bool(project))
        self.memory_mib, self.send_private = memory, send_private
        self._use_cache, self._model_selection = cache, models
        self._seed, self._replay, self._max_cost = seed, replay, max_cost
        self._lock, self._exit_stack, self._is_closed = threading.RLock(), ExitStack(), False
        self._environment: Environment | None = None
        self._pool: CheckerPool | None = None
        self._models: ModelRegistry | None = None
        self._prove_tasks: dict[str, tuple[Task, float]] = {}
        self._outlines = LRUCache[str, list[CommandOutline]](
            _MAX_CACHED_COMMANDS, lambda commands: min(len(commands) + 1, _MAX_CACHED_COMMANDS)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def close(self) -> None:
        """Cancel unfinished calls, kill the workers and unload the models."""
        with self._lock:
            self._is_closed = True
        if self._pool:
            self._pool.close()
        self._exit_stack.close()

    def verify(
        self,
        problem: Problem,
        proof: str,
        timeout: float = DEFAULT_TIMEOUT,
        *,
        negate: bool = False,
    ) -> Result:
        """Check `proof` against `problem`, or with `negate` against its negation."""
        return self.submit_verify(problem, proof, timeout, negate=negate).wait_for_result()

    def prove(self, problem: Problem, config: str = "auto", timeout: float | None = None) -> Result:
        """Prove or disprove `problem` under a configuration, given by its name or its file."""
        return self.submit_prove(problem, config, timeout).wait_for_result()

    def repair(
        self, problem: Problem, proof: str, timeout: float = DEFAULT_REPAIR_TIMEOUT
    ) -> Result:
        """Check `proof`, and try to repair it if it fails. The repaired file is `lean_code`."""
        return self.submit_repair(problem, proof, timeout).wait_for_result()

    def audit(self, problem: Problem, timeout: float = DEFAULT_TIMEOUT) -> Result:
        """Look for defects in the statement of `problem`. They are listed in `findings`."""
        return self.submit_audit(problem, timeout).wait_for_result()

    def verify_many(
        self, pairs: Iterable[tuple[Problem, str]], timeout: float = DEFAULT_TIMEOUT
    ) -> Iterator[Result]:
        """Verify `pairs` in parallel, and yield the results in order. `pairs` is read lazily."""
        pending: deque[JobFuture[Result]] = deque()
        try:
            for problem, proof in pairs:
                pending.append(self.submit_verify(problem, proof, timeout))
                while pending and (len(pending) >= self.max_pending_jobs or pending[0].done()):
                    yield pending.popleft().wait_for_result()
            while pending:
                yield pending.popleft().wait_for_result()
        finally:
            for future in pending:
                future.cancel()

    async def verify_async(
        self,
        problem: Problem,
        proof: str,
        timeout: float = DEFAULT_TIMEOUT,
        *,
        negate: bool = False,
    ) -> Result:
        return await _await_job(partial(self.submit_verify, problem, proof, timeout, negate=negate))

    async def prove_async(
        self, problem: Problem, config: str = "auto", timeout: float | None = None
    ) -> Result:
        return await _await_job(partial(self.submit_prove, problem, config, timeout))

    async def repair_async(
        self, problem: Problem, proof: str, timeout: float = DEFAULT_REPAIR_TIMEOUT
    ) -> Result:
        return await _await_job(partial(self.submit_repair, problem, proof, timeout))

    async def audit_async(self, problem: Problem, timeout: float = DEFAULT_TIMEOUT) -> Result:
        return await _await_job(partial(self.submit_audit, problem, timeout))

    async def verify_many_async(
        self, pairs: Iterable[tuple[Problem, str]], timeout: float = DEFAULT_TIMEOUT
    ) -> AsyncIterator[Result]:
        import asyncio

        pending: deque[asyncio.Task[Result]] = deque()
        try:
            for problem, proof in pairs:
                pending.append(asyncio.create_task(self.verify_async(problem, proof, timeout)))
                if len(pending) >= self.max_pending_jobs:
                    yield await pending.popleft()
            while pending:
                yield await pending.popleft()
        finally:
            for task in pending:
                task.cancel()

    def submit_verify(
        self,
        problem: Problem,
        proof: str,
        timeout: float = DEFAULT_TIMEOUT,
        *,
        negate: bool = False,
    ) -> JobFuture[Result]:
        entry = _create_entry(problem, proof, negate=negate)
        return self.submit_task(VERIFY_TASK, entry, timeout)

    def submit_prove(
        self, problem: Problem, config: str = "auto", timeout: float | None = None
    ) -> JobFuture[Result]:
        from ragsolver.strategies.configuration import load_configuration
        from ragsolver.tasks.prove import create_prove_task

        with self._lock:
            if config not in self._prove_tasks:
                name, configuration = load_configuration(config)
                resources = self.prepare_resources({name: configuration})[0][name]
                self._prove_tasks[config] = (
                    create_prove_task(name, resources),
                    configuration.timeout,
                )
        task, default_timeout = self._prove_tasks[config]
        timeout = default_timeout if timeout is None else timeout
        return self.submit_task(task, _create_entry(problem), timeout)

    def submit_repair(
        self, problem: Problem, proof: str, timeout: float = DEFAULT_REPAIR_TIMEOUT
    ) -> JobFuture[Result]:
        from ragsolver.tasks.repair import create_repair_task

        return self.submit_task(create_repair_task(), _create_entry(problem, proof), timeout)

    def submit_audit(self, problem: Problem, timeout: float = DEFAULT_TIMEOUT) -> JobFuture[Result]:
        from ragsolver.tasks.audit import create_audit_task

        return self.submit_task(create_audit_task({}), _create_entry(problem), timeout)

    # The commands use the rest. It is not part of the public API.

    @property
    def max_pending_jobs(self) -> int:
        return _PENDING_JOBS_PER_WORKER * self.worker_count

    @property
    def environment(self) -> Environment:
        """The toolchain, library and sandbox. The first access installs what is missing."""
        with self._lock:
            if self._is_closed:
                raise UsageError("the Solver is closed")
            self._environment = self._environment or prepare_environment(
                self.settings, self.project
            )
            return self._environment

    @property
    def models(self) -> ModelRegistry:
        from ragsolver.models.registry import ModelRegistry

        with self._lock:
            if not self._models:
                options = self._seed, self._use_cache, self._replay, self._max_cost
                registry = ModelRegistry(self.settings, *options)
                self._models = self._exit_stack.enter_context(closing(registry))
            return self._models

    def prepare_resources(
        self, configurations: dict[str, Configuration]
    ) -> tuple[dict[str, StageResources], str | None]:
        """Find the models and indexes of `configurations`. Also return the models' device."""
        from ragsolver.strategies.resources import prepare_resources

        return prepare_resources(
            configurations,
            self.models,
            self._model_selection,
            self.environment,
            worker_count=self.worker_count,
            send_private=self.send_private,
        )

    def submit_job[T](
        self, function: Callable[[Checker], T], timeout: float, affinity: int | None = None
    ) -> JobFuture[T]:
        if not timeout > 0:
            raise UsageError(f"timeout must be a positive number of seconds, not {timeout}")
        if not (pool := self._pool):
            with self._lock:
                if not (pool := self._pool):
                    path = self.settings.cache_directory / "verdicts.sqlite"
                    environment = self.environment
                    cache = CheckerCache(path if self._use_cache else None)
                    self._exit_stack.callback(cache.close)
                    pool = CheckerPool(environment, cache, self.worker_count, self.memory_mib)
                    self._pool = pool
        return pool.submit(function, min(float(timeout), MAX_TIMEOUT), affinity)

    def submit_task(
        self, task: Task, entry: Entry, timeout: float, trace: Trace | None = None
    ) -> JobFuture[Result]:
        function = partial(run_task, task, entry, trace or Trace(entry.sample))
        return self.submit_job(function, timeout, entry.problem.get_header_key())

    def outline_problem_file(self, text: str) -> list[CommandOutline]:
        """Return the commands of a `.lean` file of problems, without elaborating declarations."""
        key = compute_digest(text)
        with self._lock:
            commands = self._outlines.get(key)
        if commands is None:
            outline = partial(Checker.outline_problem_file, text=text)
            commands = self.submit_job(outline, _OUTLINE_TIMEOUT_SECONDS).wait_for_result()
            with self._lock:
                self._outlines[key] = commands
        return commands

    def submit_minimize(self, row: Result, timeout: float) -> JobFuture[MinimizedProof]:
        """Recheck the `lean_code` of a settled row, and drop what its theorem does not need."""
        return self.submit_job(partial(minimize_proof, row=row), timeout, row.get_header_key())
