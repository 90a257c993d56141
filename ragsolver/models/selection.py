"""The models of a configuration: its `[models]` table, overridden by the command's flags."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, field_validator

from ragsolver.errors import UsageError
from ragsolver.settings import ConfigModel


class ModelSelection(ConfigModel):
    prover: str | None = None
    embedder: str | None = None
    reranker: str | None = None
    endpoint: str | None = None
    model: list[str] = []
    """The general model: a local one, or the endpoint's in fallback order."""
    price: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """US dollars for a million tokens of prompt, and of completion."""
    price_cap: bool = False
    """Send `price` as OpenRouter's `provider.max_price`, to a host that is not OpenRouter's."""
    read_timeout: float = Field(600, gt=0)
    backoff: float = Field(1, ge=0)

    @field_validator("model", mode="before")
    @classmethod
    def _wrap_single_model(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    def with_overrides(self, overrides: Self) -> Self:
        selection = self.model_copy(update=overrides.model_dump(exclude_defaults=True))
        if selection.endpoint:
            try:
                url = urlsplit(selection.endpoint)
                is_http = url.scheme in ("http", "https") and url.hostname and url.port != 0
            except ValueError:
                is_http = False
            if not is_http or url.username or url.query:
                raise UsageError(
                    "--endpoint must be a URL such as https://host/v1, with no password or query; "
                    "the key belongs in RAGSOLVER_API_KEY"
                )
            if not selection.model:
                raise UsageError("--endpoint needs --model NAME")
        return selection
