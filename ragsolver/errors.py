"""The exceptions of the package. Each message names the cause and the remedy."""


class RagSolverError(Exception):
    """The base class of all errors that RagSolver raises."""


class FatalError(RagSolverError):
    """Ends a command with `exit_code`."""

    exit_code: int


class UsageError(FatalError):
    """An invalid argument, or an input that cannot be read at all."""

    exit_code = 2


class SetupError(FatalError):
    """The toolchain, the sandbox, a model or the disk is missing or unusable."""

    exit_code = 3


class JobError(RagSolverError):
    """A failure caused by one problem or proof. It becomes the `reason` and `message` of a row.

    `line` counts from 1 and `column` from 0, in the text that the worker received. Line 0 means
    that there is no position.
    """

    def __init__(self, reason: str, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(reason, message, line, column)
        self.reason, self.message, self.line, self.column = reason, message, line, column

    def __str__(self) -> str:
        return self.message


class LeanRequestError(JobError):
    """Lean, the screen or the judge rejected a text. The same text gets the same error again."""


class WorkerCrashError(JobError):
    """A worker process exited, or violated the protocol, while it handled a request."""

    def __init__(self, message: str) -> None:
        super().__init__("crash", message)


class PrivacyError(JobError):
    """The text of a problem may not be sent to an endpoint."""

    def __init__(self, message: str) -> None:
        super().__init__("private", message)


class LimitError(RagSolverError):
    """`limit` names the quantity, `value` is its maximum, and `option` is what raises it."""

    limit: str
    value: float
    option: str | None


class DeadlineExceededError(JobError, LimitError):
    limit, option = "time", "--timeout"

    def __init__(self, seconds: float) -> None:
        self.value = seconds
        super().__init__("timeout", f"timed out after {seconds:g} s; increase {self.option}")


class MemoryLimitError(JobError, LimitError):
    limit, option = "memory", "--memory"

    def __init__(self, role: str, used_mib: int, limit_mib: int) -> None:
        self.value = limit_mib
        message = f"the {role} process uses {used_mib} MiB, above {self.option} {limit_mib}"
        super().__init__("memory", message)


class ResponseSizeError(JobError, LimitError):
    limit, option = "response size", None

    def __init__(self, role: str, limit_mib: int) -> None:
        self.value = limit_mib
        super().__init__("too_large", f"the {role}'s response exceeds the limit of {limit_mib} MiB")


class BudgetExceededError(JobError, LimitError):
    limit, option = "model calls", "agents.calls"

    def __init__(self, max_calls: int) -> None:
        self.value = max_calls
        message = f"the limit of {max_calls} model calls was reached; increase {self.option}"
        super().__init__("budget", message)


class CostLimitError(FatalError, LimitError):
    """The next model call could exceed the cost limit. Running jobs are finished first."""

    exit_code = 1
    limit, option = "cost", "--max-cost"

    def __init__(self, message: str, max_cost_usd: float) -> None:
        super().__init__(message)
        self.value = max_cost_usd


class WorkerKilledError(RagSolverError):
    """An external signal killed a worker, so the request says nothing about its text."""


class JobCancelledError(RagSolverError):
    """The job was cancelled, or its `Solver` was closed."""
