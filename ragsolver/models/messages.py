"""The prompt messages, sampling parameters and samples of text generation."""

from typing import Literal, NamedTuple

from pydantic import Field

from ragsolver.records import Record
from ragsolver.settings import ConfigModel

FinishReason = Literal["stop", "length", "repetition", "cancelled"]


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


class Sampling(ConfigModel):
    temperature: float = Field(ge=0)
    top_p: float = Field(1.0, gt=0, le=1)
    max_tokens: int = Field(gt=0)


class Sample(Record):
    text: str
    finish: FinishReason
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: bool = False
