"""Model annotations: transcriptions, descriptions of figures, and summaries."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Literal, Protocol

from pydantic import BaseModel, Field, ValidationError

from ragsolver.errors import SetupError, UsageError
from ragsolver.models import structured_output
from ragsolver.models.messages import Message, Sampling
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.records import compute_digest
from ragsolver.retrieval.pdf.store import prepare_directory
from ragsolver.support.deadline import Deadline
from ragsolver.support.file_io import write_atomically

_logger = logging.getLogger(__name__)

# The limit of each text in a prompt, so that it fits the context of a small model.
MAX_PROMPT_CHARACTERS = 6000
_SAMPLING = Sampling(temperature=0.2, max_tokens=2048)
_TIMEOUT_SECONDS = 3600


class QueryModel(Protocol):
    """Sends a prompt and an optional PNG. Raises `ValueError` if the response is invalid."""

    def __call__[M: BaseModel](
        self, prompt: str, image: bytes | None, response_type: type[M], /
    ) -> M: ...


class Transcription(BaseModel):
    text: str


class Description(BaseModel):
    description: str


class Summary(BaseModel):
    summary: str
    area: Literal["algebra", "combinatorics", "geometry", "number theory", "analysis", "other"]
    techniques: list[str] = Field(max_length=10)


@dataclass(frozen=True)
class Annotator:
    query_model: QueryModel
    model_name: str
    supports_images: bool
    cache_directory: Path

    def request_annotation[M: BaseModel](
        self, subject: str, response_type: type[M], template: str, image: bytes | None, **texts: str
    ) -> M | None:
        """Return the cached or a new response. If it is invalid, log `subject` and return None."""
        prompt = Template(template).safe_substitute(
            {name: text[:MAX_PROMPT_CHARACTERS] for name, text in texts.items()}
        )
        key = compute_digest(self.model_name, prompt, image and sha256(image).hexdigest())
        path = self.cache_directory / "annotations" / key[:2] / f"{key}.json"
        with suppress(OSError, ValidationError):  # A missing or outdated entry is a cache miss.
            return response_type.model_validate_json(path.read_bytes())
        try:
            answer = self.query_model(prompt, image, response_type)
        except ValueError as error:
            cause = str(error).partition("\n")[0][:200]
            _logger.info(
                "No %s: the response of %s is invalid (%s)", subject, self.model_name, cause
            )
            return None
        with prepare_directory(path.parent), write_atomically(path) as stream:
            stream.write(answer.model_dump_json().encode())
        return answer


def create_annotator(
    models: ModelRegistry, overrides: ModelSelection, supports_images: bool, may_send: bool
) -> Annotator | None:
    """Return an annotator for the model in `overrides`, or None if there is none."""
    selection = ModelSelection().with_overrides(overrides)
    if supports_images and not selection.endpoint:
        raise UsageError("--vision needs --endpoint URL --model NAME; a local model gets only text")
    if not selection.model:
        return None
    if selection.endpoint and not may_send:
        raise UsageError(
            "the PDF is not marked --redistributable; --send-private sends it to the endpoint"
        )
    with models.plan_memory():
        chat_model = models.register_chat_model(selection, _SAMPLING.max_tokens)

    def query_model[M: BaseModel](prompt: str, image: bytes | None, response_type: type[M]) -> M:
        messages, deadline = [Message("user", prompt)], Deadline(_TIMEOUT_SECONDS)
        try:
            return structured_output.request_structured_output(
                chat_model,
                response_type,
                messages,
                _SAMPLING,
                deadline,
                lambda **_: None,
                image=image,
            )
        except structured_output.EndpointError as error:
            raise SetupError(
                f"{error}. Responses are cached, so the same command resumes."
            ) from None

    return Annotator(query_model, chat_model.name, supports_images, models.settings.cache_directory)
