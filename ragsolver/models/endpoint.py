"""The client of an OpenAI-compatible endpoint. It records every request that it sends."""

import base64
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel, Field, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from ragsolver.errors import JobCancelledError, JobError, SetupError
from ragsolver.models.cost_budget import CostBudget
from ragsolver.models.selection import ModelSelection
from ragsolver.models.structured_output import (
    ChatRequest,
    EndpointError,
    InvalidResponseError,
    RecordCall,
)
from ragsolver.support.deadline import Deadline

_MAX_ATTEMPTS = 4
_MAX_RETRY_DELAY_SECONDS = 60
_MAX_MESSAGE_OVERHEAD_TOKENS, _MAX_IMAGE_TOKENS = 64, 4000


class _Usage(BaseModel):
    prompt_tokens: int = Field(0, ge=0)
    completion_tokens: int = Field(0, ge=0)
    cost: float | None = Field(None, ge=0, allow_inf_nan=False)


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None


class _CompletionMetadata(BaseModel):
    model: str | None = None
    usage: _Usage | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _TransientError(Exception):
    """A failure that a retry, or for status 402 the next model, may overcome."""

    def __init__(self, message: str, status: int = 0, retry_after: str = "") -> None:
        super().__init__(message)
        self.status, self.retry_seconds = status, int(retry_after) if retry_after.isdecimal() else 0


class EndpointChatModel:
    is_remote = True

    def __init__(
        self, selection: ModelSelection, api_key: str, cost_budget: CostBudget, seed: int
    ) -> None:
        if not (api_key.isascii() and api_key.isprintable()):
            raise SetupError("RAGSOLVER_API_KEY contains a character that is not printable ASCII")
        self.name, self._selection, self._api_key = selection.model[0], selection, api_key
        self._cost_budget, self._seed, self._exhausted_models = cost_budget, seed, set[str]()
        self._client = openai.OpenAI(
            base_url=selection.endpoint,
            api_key=api_key or "none",
            # The library would send these from OpenAI's own variables to any endpoint.
            default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
            max_retries=0,
            timeout=selection.read_timeout,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def _redact_key(self, text: str) -> str:
        return text.replace(self._api_key, "[key]") if self._api_key else text

    def _build_body(self, request: ChatRequest, model: str) -> dict[str, Any]:
        messages: list[Any] = [message._asdict() for message in request.messages]
        if request.image:
            url = f"data:image/png;base64,{base64.b64encode(request.image).decode()}"
            text = {"type": "text", "text": messages[-1]["content"]}
            messages[-1]["content"] = [text, {"type": "image_url", "image_url": {"url": url}}]
        host, price = urlsplit(self._selection.endpoint or "").hostname, self._selection.price
        extra_body = {}
        if price and (self._selection.price_cap or host == "openrouter.ai"):
            extra_body = {"provider": {"max_price": {"prompt": price[0], "completion": price[1]}}}
        schema = {"name": request.schema_name, "strict": True, "schema": request.schema}
        token_limit_field = "max_completion_tokens" if host == "api.openai.com" else "max_tokens"
        return {
            "model": model,
            "messages": messages,
            "temperature": request.sampling.temperature,
            token_limit_field: request.sampling.max_tokens,
            "seed": self._seed + request.index,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "extra_body": extra_body,
        }

    def _compute_cost(self, prompt_tokens: int, completion_tokens: int) -> float:
        prompt_price, completion_price = self._selection.price or (0, 0)
        return (prompt_tokens * prompt_price + completion_tokens * completion_price) / 1e6

    def _post_body(self, body: dict[str, Any], deadline: Deadline) -> bytes:
        """Post on a daemon thread, so that a slow response blocks neither `deadline` nor exit."""
        response: Future[bytes] = Future()

        def post() -> None:
            try:
                response.set_result(
                    self._client.chat.completions.with_raw_response.create(**body).content
                )
            except Exception as error:
                response.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        return deadline.wait_for_first([response]).result()

    def _parse_response(self, content: bytes, call: dict[str, Any]) -> str:
        """Return the completion's text and update `call`. Usage counts even without a text."""
        with suppress(ValidationError):
            metadata = _CompletionMetadata.model_validate_json(content)
            call["model"] = self._redact_key(metadata.model or call["model"])
            if usage := metadata.usage:
                call |= usage.model_dump(exclude={"cost"}) | {"unknown_usd": 0.0}
                call["tokens"] = usage.prompt_tokens + usage.completion_tokens
                list_cost = self._compute_cost(usage.prompt_tokens, usage.completion_tokens)
                call["cost_usd"] = list_cost if usage.cost is None else usage.cost
        try:
            choice = _Completion.model_validate_json(content).choices[0]
        except ValidationError:
            call["error"] = self._redact_key(content.decode(errors="replace"))[:300]
            return ""
        text = self._redact_key(choice.message.content or "")
        call |= {"text": text, "finish": choice.finish_reason}
        return text

    def _classify_error(self, error: openai.APIError, call: dict[str, Any]) -> Exception:
        status, cause = getattr(error, "status_code", 0), type(error.__cause__).__name__
        message = self._redact_key(f"{error} {'' if status else cause}".strip())[:500]
        call["error"] = message
        if isinstance(error, openai.APITimeoutError) and cause != "ConnectTimeout":
            return InvalidResponseError(
                f"the endpoint did not respond within {self._selection.read_timeout:g} s; "
                "increase models.read_timeout"
            )
        if status or cause.startswith("Connect"):
            call["unknown_usd"] = 0.0
        if not isinstance(error, openai.APIStatusError):
            return _TransientError(message)
        if status in (402, 408, 429) or status >= 500:
            status = 402 if error.code == "insufficient_quota" else status
            return _TransientError(message, status, error.response.headers.get("retry-after", ""))
        if status in (400, 413, 422):
            return EndpointError(f"the endpoint rejected the request: {message}")
        return SetupError(
            f"the endpoint rejected the request: {message}. "
            "Check --endpoint, --model and RAGSOLVER_API_KEY."
        )

    def _send_request(
        self, request: ChatRequest, model: str, deadline: Deadline, record_call: RecordCall
    ) -> str:
        # An upper bound, since no token is shorter than a byte.
        prompt_tokens = len(str(request.schema)) + (_MAX_IMAGE_TOKENS if request.image else 0)
        prompt_tokens += sum(
            len(content.encode()) + _MAX_MESSAGE_OVERHEAD_TOKENS for _, content in request.messages
        )
        max_usd = self._compute_cost(prompt_tokens, request.sampling.max_tokens)
        # Until the response reports its usage, the call counts with its maximum cost.
        call: dict[str, Any] = {"model": model, "tokens": 0, "cost_usd": 0.0}
        call["unknown_usd"] = max_usd
        with self._cost_budget.reserve_cost(max_usd, deadline):
            deadline.raise_if_expired()
            try:
                content = self._post_body(self._build_body(request, model), deadline)
                return self._parse_response(content, call)
            except openai.APIError as error:
                raise self._classify_error(error, call) from None
            except JobError, JobCancelledError:
                call["error"] = "cancelled before the response arrived"
                raise
            finally:
                self._cost_budget.record_cost(call["cost_usd"] + call["unknown_usd"])
                record_call(**call)

    def _get_retry_delay(self, state: RetryCallState) -> float:
        retry_seconds = getattr(state.outcome and state.outcome.exception(), "retry_seconds", 0)
        backoff_seconds = self._selection.backoff * 2.0 ** (state.attempt_number - 1)
        return min(_MAX_RETRY_DELAY_SECONDS, max(retry_seconds, backoff_seconds))

    def complete_chat(
        self, request: ChatRequest, deadline: Deadline, record_call: RecordCall
    ) -> str:
        """Retry transient failures, and fall back to the next model when a quota is exhausted."""
        call_with_retries = Retrying(
            retry=retry_if_exception(lambda e: isinstance(e, _TransientError) and e.status != 402),
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            wait=self._get_retry_delay,
            sleep=deadline.sleep,
            reraise=True,
        )
        *preferred_models, last_model = self._selection.model
        for model in [
            *(m for m in preferred_models if m not in self._exhausted_models),
            last_model,
        ]:
            try:
                return call_with_retries(self._send_request, request, model, deadline, record_call)
            except _TransientError as error:
                failure = error
            if failure.status not in (402, 429):
                break
            self._exhausted_models.add(model)
        if failure.status == 402:
            raise SetupError(f"no --model has quota left ({failure}); the same command resumes")
        raise EndpointError(f"the endpoint failed {_MAX_ATTEMPTS} times: {failure}")
