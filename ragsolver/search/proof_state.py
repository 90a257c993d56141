"""Open goals in an elaborator, and tactics run on them. Nothing here makes a verdict."""

import logging
from dataclasses import dataclass, field

from ragsolver.errors import DeadlineExceededError, JobError, WorkerCrashError
from ragsolver.lean import messages, protocol
from ragsolver.lean.protocol import StepPosition
from ragsolver.lean.worker_set import Imports, WorkerSet
from ragsolver.search.goal import Goal
from ragsolver.support.deadline import Deadline

_logger = logging.getLogger(__name__)
_RELEASE_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class TacticResult:
    heartbeats_used: int
    """In thousands."""
    goals: list[Goal] | None
    """The remaining goals, or None if the tactic failed."""
    suggestions: list[str] = field(default_factory=list)
    error: str = ""


@dataclass(frozen=True)
class Hole:
    message: str
    goals: list[Goal]
    path: list[StepPosition]
    """The blocks around the hole, innermost first."""
    command_start: int


@dataclass(frozen=True)
class PrintedGoal:
    """A goal as Lean prints it, and as the signature of a lemma that stands alone."""

    text: str
    signature: str
    arguments: list[str]
    script_prefix: str
    """The tactics that must precede a script for the printed names to be accessible."""


class ProofStateClient:
    """Holds goals open in one elaborator. They are lost if that process has to be killed."""

    def __init__(self, workers: WorkerSet, imports: Imports, deadline: Deadline) -> None:
        self.deadline = deadline
        self._process = workers.get_process("elaborator", imports, deadline)

    @property
    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def _send_request[R](self, request: protocol.Request[R], max_seconds: float | None = None) -> R:
        if not self.is_alive:
            raise WorkerCrashError("the elaborator has exited, and its goals are lost")
        return self._process.send_request(request, self.deadline, max_seconds)

    def find_holes(self, text: str, start: int = 0, step_heartbeats: int = 0) -> list[Hole]:
        """Return the holes in the proofs of the theorems that end after offset `start`."""
        request = protocol.FindHolesRequest(text=text, start=start, step_heartbeats=step_heartbeats)
        return [
            Hole(hole.message, list(map(Goal.decode, hole.goals)), hole.path, hole.command_start)
            for hole in self._send_request(request)
        ]

    def run_tactic(
        self, goal: Goal, tactic: str, heartbeats: int, *, close: bool, include_error: bool = False
    ) -> TacticResult:
        """Run `tactic` within `heartbeats` thousands. With `close`, it fails if a goal remains."""
        request = protocol.RunTacticRequest(
            state=goal.state,
            tactic=tactic,
            heartbeats=heartbeats,
            must_close=close,
            include_error=include_error or _logger.isEnabledFor(logging.DEBUG),
        )
        try:
            # Parts of Lean do not check heartbeats, so the request also has a timeout.
            response = self._send_request(request, 2 + heartbeats / 2000)
        except JobError as error:
            if not self.is_alive or self.deadline.is_expired:
                raise
            _logger.debug("%s failed: %s", tactic, error)
            heartbeats_used = heartbeats if isinstance(error, DeadlineExceededError) else 0
            return TacticResult(heartbeats_used, None, error=error.message)
        _logger.debug("%s after %d: %s", tactic, response.heartbeats_used, response.error or "ok")
        if response.goals is None:
            return TacticResult(response.heartbeats_used, None, error=response.error)
        scripts = [s for message in response.messages for s in messages.parse_suggestions(message)]
        goals = list(map(Goal.decode, response.goals))
        return TacticResult(response.heartbeats_used, goals, scripts)

    def print_goal(self, goal: Goal) -> PrintedGoal:
        script_prefix = ""
        if goal.has_inaccessible_names and (
            renamed := self.run_tactic(goal, "expose_names", 1000, close=False).goals
        ):
            goal, script_prefix = renamed[0], "expose_names\n"
        response = self._send_request(protocol.PrintGoalRequest(state=goal.state))
        return PrintedGoal(response.text, response.signature, response.arguments, script_prefix)

    def release_goals(self) -> None:
        if self.is_alive:
            deadline = Deadline(_RELEASE_TIMEOUT_SECONDS)
            self._process.send_request(protocol.ReleaseGoalsRequest(), deadline)
