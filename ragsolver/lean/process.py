"""One sandboxed worker process, with limits on its time, its memory and its responses."""

import os
import secrets
import select
import signal
import subprocess
import time
from contextlib import suppress
from typing import Any

import psutil
from lean_interact import LeanREPLConfig, LeanServer

from ragsolver.errors import (
    DeadlineExceededError,
    JobError,
    LeanRequestError,
    MemoryLimitError,
    ResponseSizeError,
    SetupError,
    WorkerCrashError,
    WorkerKilledError,
)
from ragsolver.lean import messages
from ragsolver.lean.environment import Environment
from ragsolver.lean.protocol import CheckRequest, Request, ResponseEnvelope, Role
from ragsolver.lean.sandbox import WRAPPER
from ragsolver.support.deadline import Deadline

MAX_RESPONSE_MIB = 256
STARTUP_TIMEOUT_SECONDS = 900
_POLL_MILLISECONDS = 100
_MEMORY_SAMPLE_SECONDS = 0.2
_CHILD_LIST_SECONDS = 2
_KILL_DELAY_SECONDS = 1.5  # The time that a cooperative timeout gets before the process is killed.
_EXTERNAL_KILL_CODES = (
    -signal.SIGKILL,
    128 + signal.SIGKILL,
    -signal.SIGTERM,
    128 + signal.SIGTERM,
)


class WorkerProcess(LeanServer):  # type: ignore[misc]
    """Must be created by a thread that outlives it: the sandbox dies with that thread."""

    def __init__(
        self,
        environment: Environment,
        role: Role,
        import_header: str,
        memory_limit_mib: int,
        deadline: Deadline,
    ) -> None:
        """Start the process and load its imports. `deadline` supplies only cancellation."""
        self.role, self._memory_limit_mib = role, memory_limit_mib
        self._deadline, self._has_library_index = deadline, role != "elaborator"
        self._memory_mib, self._baseline_mib, self._memory_sampled_at = 0, 0, 0.0
        self._children: list[psutil.Process] = []
        self._children_listed_at = 0.0
        self.needs_restart = False
        """Whether the process should be replaced before it is given another proof."""
        config = LeanREPLConfig(
            local_repl_path=environment.launch_directory, build_repl=False, lake_path=WRAPPER
        )
        try:
            super().__init__(config)
        except ChildProcessError as error:
            raise WorkerKilledError(f"the {role} was killed as it started") from error
        os.set_blocking(self._proc.stdin.fileno(), False)
        request = environment.create_init_request(role, import_header)
        try:
            self.modules = self._exchange_messages(request, STARTUP_TIMEOUT_SECONDS)
            """All modules that the imports load."""
        except JobError as error:
            self.close()
            if error.reason == "import":
                raise messages.explain_import_error(
                    error, environment.project is not None
                ) from None
            raise SetupError(
                f"the {role} cannot load its imports: {error}. "
                "Raise --memory, or run `ragsolver doctor`."
            ) from error
        self._baseline_mib = self._measure_memory()

    def send_request[R](
        self, request: Request[R], deadline: Deadline, max_seconds: float | None = None
    ) -> R:
        """Allow `request` the remaining time of `deadline`, or `max_seconds` if that is less."""
        self._deadline = deadline
        deadline.raise_if_expired()
        if not self._has_library_index and messages.uses_library_search(request.get_lean_text()):
            with deadline.pause():
                self._build_library_index()
        seconds = deadline.remaining_seconds
        return self._exchange_messages(request, min(seconds, max_seconds or seconds))

    def close(self) -> None:
        if self.is_alive():
            os.killpg(self._proc.pid, signal.SIGKILL)
            # Once the wrapper is reaped, lean-interact only closes the pipes. It would otherwise
            # wait up to a second for the sandbox's orphaned processes.
            self._proc.wait()
        self.kill()

    def _build_library_index(self) -> None:
        """Lean does this when `exact?` first runs, at a greater cost than that of the imports."""
        self._has_library_index, self._baseline_mib = True, 0
        text = "example (a b : Nat) : a + b = b + a := by exact?"
        with suppress(LeanRequestError):
            request = CheckRequest(text=text, disable_optimizations=True)
            self._exchange_messages(request, STARTUP_TIMEOUT_SECONDS)
        self._baseline_mib = self._measure_memory()

    def _exchange_messages[R](self, request: Request[R], seconds: float) -> R:
        if not self.is_alive():
            raise WorkerKilledError(f"the {self.role} was killed")
        nonce = secrets.token_hex(8)
        envelope = request.create_envelope(nonce, seconds)
        try:
            raw_response: Any = self.run_dict(envelope, timeout=seconds + _KILL_DELAY_SECONDS)
            response = ResponseEnvelope.model_validate(raw_response)
            if response.id != nonce:
                raise ValueError("the response has the id of another request")
            restart_threshold_mib = (self._memory_limit_mib + 3 * self._baseline_mib) / 4
            has_grown = self._baseline_mib > 0 and self._memory_mib > restart_threshold_mib
            self.needs_restart = self.needs_restart or response.must_retire or has_grown
            if not (failure := response.failure):
                return request.parse_response(response.result)
        except (ValueError, TypeError, RecursionError) as error:
            self.close()
            raise WorkerCrashError(f"the {self.role} wrote an invalid response") from error
        except ChildProcessError as error:
            raise WorkerKilledError(f"the {self.role} was killed") from error
        except BaseException:
            self.close()
            raise
        if failure.reason == "timeout":
            raise DeadlineExceededError(self._deadline.timeout_seconds)
        if failure.reason == "worker":
            raise WorkerCrashError(f"the {self.role} failed: {failure.message}")
        raise LeanRequestError(failure.reason, failure.message, failure.line, failure.column)

    def _measure_memory(self) -> int:
        """Return resident MiB that no file backs. The libraries are mapped, and shared by all."""
        private_bytes, now = 0, time.monotonic()
        with suppress(psutil.Error):
            # Listing the children reads all of /proc, so the list is refreshed less often.
            if not self._baseline_mib or now > self._children_listed_at + _CHILD_LIST_SECONDS:
                self._children = psutil.Process(self._proc.pid).children(recursive=True)
                self._children_listed_at = now
        for child in self._children:
            with suppress(psutil.Error):
                memory = child.memory_info()
                private_bytes += memory.rss - memory.shared
        self._memory_sampled_at, self._memory_mib = now, private_bytes >> 20
        return self._memory_mib

    def _enforce_limits(self, kill_time: float, response_size: int) -> None:
        self._deadline.raise_if_cancelled()
        now = time.monotonic()
        if now > kill_time:
            raise DeadlineExceededError(self._deadline.timeout_seconds)
        is_sample_due = now > self._memory_sampled_at + _MEMORY_SAMPLE_SECONDS
        if is_sample_due and self._measure_memory() > self._memory_limit_mib:
            raise MemoryLimitError(self.role, self._memory_mib, self._memory_limit_mib)
        if response_size > MAX_RESPONSE_MIB << 20:
            raise ResponseSizeError(self.role, MAX_RESPONSE_MIB)

    def _create_exit_error(self) -> Exception:
        try:
            exit_code = self._proc.wait(_KILL_DELAY_SECONDS)
        except subprocess.TimeoutExpired:  # The process has closed its pipes and still runs.
            exit_code = 0
        if exit_code in _EXTERNAL_KILL_CODES:
            return WorkerKilledError(f"the {self.role} was killed by an external signal")
        return WorkerCrashError(
            f"the {self.role} crashed with exit code {exit_code}, as on a stack overflow"
        )

    def _execute_cmd_in_repl(self, json_query: str, verbose: bool, timeout: float) -> str:
        """Replaces lean-interact's, which reads without a limit, on a new thread each time."""
        kill_time = time.monotonic() + timeout
        stdin, stdout = self._proc.stdin.fileno(), self._proc.stdout.fileno()
        unsent, response = memoryview(f"{json_query}\n\n".encode()), bytearray()
        poller = select.poll()
        poller.register(stdin, select.POLLOUT)
        poller.register(stdout, select.POLLIN)
        while unsent or not response.endswith(b"\n\n"):
            self._enforce_limits(kill_time, len(response))
            for descriptor, _ in poller.poll(_POLL_MILLISECONDS):
                if descriptor == stdout:
                    if not (chunk := os.read(stdout, 2**16)):
                        raise self._create_exit_error()
                    response += chunk
                    continue
                try:
                    unsent = unsent[os.write(stdin, unsent) :]
                except BrokenPipeError:
                    raise self._create_exit_error() from None
                if not unsent:
                    poller.unregister(stdin)
        return response.decode()
