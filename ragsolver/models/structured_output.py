"""Calls to a general model, whose responses must match a JSON Schema."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import orjson
from pydantic import BaseModel, ValidationError

from ragsolver.models.generator import SampleRequest, TextGenerator
from ragsolver.models.messages import Message, Sample, Sampling
from ragsolver.settings import format_validation_error
from ragsolver.support.deadline import Deadline

RecordCall = Callable[..., None]
"""Receives the trace fields of each call when it ends, also if it fails."""


class InvalidResponseError(ValueError):
    """The model returned no valid response. Another request may succeed."""


class EndpointError(Exception):
    """The endpoint is unreachable, or rejected the request."""


@dataclass(frozen=True)
class ChatRequest:
    messages: Sequence[Message]
    sampling: Sampling
    schema_name: str
    schema: dict[str, Any]
    index: int = 0
    """Distinguishes repeats of one prompt, so that each gets its own seed."""
    image: bytes | None = None


class ChatModel(Protocol):
    name: str
    is_remote: bool

    def complete_chat(
        self, request: ChatRequest, deadline: Deadline, record_call: RecordCall
    ) -> str: ...


def get_call_fields(model: str, key: str, sample: Sample) -> dict[str, object]:
    """Return the fields of the `model_call` event of a local sample."""
    tokens = sample.prompt_tokens + sample.completion_tokens
    return {"model": model, "key": key, "tokens": tokens, "cost_usd": 0.0, **sample.model_dump()}


class LocalChatModel:
    is_remote = False

    def __init__(self, generator: TextGenerator) -> None:
        self.name, self._generator = generator.name, generator

    def complete_chat(
        self, request: ChatRequest, deadline: Deadline, record_call: RecordCall
    ) -> str:
        with self._generator.generate_samples(
            deadline,
            [SampleRequest(request.messages, request.index)],
            request.sampling,
            lambda key, sample: record_call(**get_call_fields(self.name, key, sample)),
            orjson.dumps(request.schema).decode(),
        ) as samples:
            return next((sample.text for _, sample in samples), "")


def _make_schema_strict(schema: Any) -> Any:
    """Require every property and forbid additional ones, as strict endpoints demand."""
    if not isinstance(schema, dict):
        return list(map(_make_schema_strict, schema)) if isinstance(schema, list) else schema
    strict = {key: _make_schema_strict(value) for key, value in schema.items() if key != "default"}
    if "properties" in schema:
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    return strict


def request_structured_output[M: BaseModel](
    chat_model: ChatModel,
    response_type: type[M],
    messages: Sequence[Message],
    sampling: Sampling,
    deadline: Deadline,
    record_call: RecordCall,
    *,
    index: int = 0,
    image: bytes | None = None,
    before_call: Callable[[], None] = lambda: None,
) -> M:
    """Return the parsed response. An invalid one is retried once, with twice `max_tokens`."""
    name, schema = response_type.__name__, _make_schema_strict(response_type.model_json_schema())
    for max_tokens in (sampling.max_tokens, 2 * sampling.max_tokens):
        before_call()
        call_sampling = sampling.model_copy(update={"max_tokens": max_tokens})
        request = ChatRequest(messages, call_sampling, name, schema, index, image)
        text = chat_model.complete_chat(request, deadline, record_call)
        # Some servers leave the model's reasoning or a code fence around the object.
        text = text.partition("</think>")[2] if text.lstrip().startswith("<think>") else text
        try:
            return response_type.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError as error:
            cause = format_validation_error(error)
    raise InvalidResponseError(f"the model's response is not a valid {name}: {cause}")
