"""Queries to the general model. Only the checker decides what a response proves.

The response classes' names and docstrings are part of the JSON Schema, and so of the cache key of
a sample. Changing them breaks `--replay` of exported samples.
"""

from functools import cache, partial
from typing import Literal

import orjson
from pydantic import BaseModel

from ragsolver.errors import BudgetExceededError, PrivacyError
from ragsolver.models import structured_output
from ragsolver.models.messages import Message, Sampling
from ragsolver.settings import CONFIGS, ConfigModel, load_toml
from ragsolver.strategies.context import ProblemContext

ErrorType = Literal[
    "lean_syntax", "missing_lemma", "misformalization", "timeout", "planning", "unknown"
]


class Subgoal(BaseModel):
    statement: str
    lean_hint: str
    queries: list[str]
    area: str


class Plan(BaseModel):
    strategy: str
    subgoals: list[Subgoal]


class Sketch(BaseModel):
    sketch: str
    citations: list[str]


class Tactics(BaseModel):
    tactics: str


class Filling(BaseModel):
    goal: int
    tactics: str


class Fillings(BaseModel):
    fillings: list[Filling]


class Critique(BaseModel):
    error_type: ErrorType
    missing_identifiers: list[str]
    action: Literal["retry", "replan", "abandon"]
    feedback: str


class Decomposition(BaseModel):
    plan: str
    tactics: str


class Outline(BaseModel):
    plan: str
    informal_proof: str
    queries: list[str]


class Argument(BaseModel):
    proof: str
    is_correct: bool


class _AgentPrompts(ConfigModel):
    common: str
    prompts: dict[str, str]


@cache
def _load_system_prompt(role: str) -> str:
    config = load_toml(_AgentPrompts, CONFIGS / "agents.toml")
    return f"{config.common}\n\n{config.prompts[role]}"


def query_model[M: BaseModel](
    context: ProblemContext,
    role: str,
    response_type: type[M],
    *,
    tokens: int | None = None,
    **data: object,
) -> M | None:
    """Send the problem and `data` under the prompt of `role`. `tokens` overrides `max_tokens`.

    Returns None if the response is invalid. Raises `PrivacyError` or `BudgetExceededError` if the
    call is not allowed.
    """
    resources, settings, shared = context.resources, context.configuration.agents, context.shared
    assert resources.chat_model
    if resources.must_withhold_private_text and context.problem.redistributable is False:
        raise PrivacyError("the problem is not redistributable; --send-private sends it")

    def count_call() -> None:
        if shared.query_count >= settings.calls:
            raise BudgetExceededError(settings.calls)
        shared.query_count += 1

    library = "Mathlib" if context.require_statement().imports else "core"
    fields: dict[str, object] = {} if role == "fill" else {"theorem": context.render_prompt_file()}
    fields |= {"library": library, **{name: value for name, value in data.items() if value}}
    messages = [
        Message("system", _load_system_prompt(role)),
        Message("user", orjson.dumps(fields).decode()),
    ]
    sampling = Sampling(
        temperature=settings.temperature,
        top_p=settings.top_p,
        max_tokens=tokens or settings.max_tokens,
    )
    try:
        return structured_output.request_structured_output(
            resources.chat_model,
            response_type,
            messages,
            sampling,
            context.deadline,
            partial(context.trace.add_event, "model_call", role=role),
            index=shared.query_count,
            before_call=count_call,
        )
    except structured_output.InvalidResponseError as error:
        context.trace.add_event("attempt", role=role, reason="unanswered", message=str(error))
        return None
