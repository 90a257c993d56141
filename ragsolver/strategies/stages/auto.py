"""`auto`: the model-free search, on the whole theorem."""

from collections.abc import Callable, Iterator
from textwrap import indent

from ragsolver.errors import JobError
from ragsolver.search.engine import Search
from ragsolver.search.goal import Goal
from ragsolver.strategies.context import Candidate, ProblemContext

_MAX_RESTARTS = 2


def search_statement(
    context: ProblemContext,
    prove_goal: Callable[[Search, Goal], str | None],
    *,
    negate: bool = False,
) -> str | None:
    """Run `prove_goal` on the statement or its negation, and again if a tactic kills the worker."""
    if context.require_statement().open_holes:
        return None  # The goal contains `sorry`, and the search proposes no answer.
    for _ in range(_MAX_RESTARTS + 1):
        search = context.get_search(context.require_statement().imports)
        initial_heartbeats = search.heartbeats_used
        try:
            statement = context.checker.elaborate_statement(context.problem, negate=negate)
            text, start = statement.attach_tactics("sorry"), len(statement.prefix.text)
            proof = prove_goal(search, search.client.find_holes(text, start)[0].goals[0])
        except JobError as error:
            context.trace.add_event("attempt", reason=error.reason, message=error.message)
            if search.client.is_alive or context.deadline.is_expired:
                return None
            continue
        heartbeats = search.heartbeats_used - initial_heartbeats
        context.trace.add_event("attempt", found=bool(proof), heartbeats=heartbeats)
        return proof and indent(proof, "  ")
    return None


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    heartbeats = int(effort * context.deadline.timeout_seconds)
    if proof := search_statement(context, lambda search, goal: search.prove_goal(goal, heartbeats)):
        yield Candidate(proof)
