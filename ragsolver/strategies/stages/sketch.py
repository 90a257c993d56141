"""`sketch`: a general model decomposes the theorem into steps, and recursively the open ones."""

from collections.abc import Iterator
from functools import partial

from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.model_queries import Decomposition, query_model
from ragsolver.strategies.skeleton import Skeleton, create_disproof_strategy

_MAX_ATTEMPTS = 2


def _decompose_problem(
    context: ProblemContext, effort: int, depth: int, max_query_count: int
) -> Iterator[Candidate]:
    feedback: list[dict[str, str]] = []
    for _ in range(_MAX_ATTEMPTS):
        if context.shared.query_count >= max_query_count:
            return
        # Reasoning tokens count toward the limit, and would exhaust `agents.max_tokens`.
        tokens = context.configuration.agents.sketch_tokens
        if not (
            answer := query_model(
                context, "sketch", Decomposition, tokens=tokens, feedback=feedback
            )
        ):
            continue
        skeleton = Skeleton(context, context.attach_proof(answer.tactics))
        candidate = skeleton.close_holes(effort)
        if skeleton.open_goals and not candidate:
            # One false goal invalidates the sketch, so all are tested before any is decomposed.
            for open_goal in skeleton.open_goals:
                skeleton.prove_as_lemma(open_goal, create_disproof_strategy(effort))
            decompose_lemma = partial(
                _decompose_problem, effort=effort, depth=depth - 1, max_query_count=max_query_count
            )
            has_no_false_goal = not any(open_goal.is_false for open_goal in skeleton.open_goals)
            if (
                depth > 1
                and has_no_false_goal
                and all(
                    skeleton.prove_as_lemma(open_goal, decompose_lemma)
                    for open_goal in skeleton.open_goals
                )
            ):
                candidate = skeleton.fill_proved_holes()
        if candidate:
            yield candidate
        feedback = [
            {
                "goal": open_goal.printed.text,
                "fault": "false" if open_goal.is_false else "not proved",
            }
            for open_goal in skeleton.open_goals
        ] or [{"error": skeleton.error}]


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    settings = context.configuration.agents
    yield from _decompose_problem(
        context, effort, settings.depth, context.shared.query_count + settings.sketch_calls
    )
