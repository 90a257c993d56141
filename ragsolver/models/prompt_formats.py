"""The prompts of `configs/provers.toml`."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from pydantic import model_validator

from ragsolver.errors import UsageError
from ragsolver.models.messages import Message, Sampling
from ragsolver.settings import CONFIGS, ConfigModel, load_toml

_MAX_ERRORS = 8
_CONTEXT_LINES, _MAX_ERROR_LINES = 4, 6  # of the code before an error, and inside it


class Diagnostic(NamedTuple):
    start: int
    end: int
    message: str


class PromptFormat(ConfigModel):
    match: str | None = None
    system: str | None = None
    ending: str
    prompt: str
    correction: str
    error: str
    marks: tuple[str, str] = ("<error>", "</error>")
    sampling: Sampling

    def build_prompt(self, code: str) -> list[Message]:
        system = [Message("system", self.system)] if self.system else []
        return [*system, Message("user", Template(self.prompt).substitute(code=code + self.ending))]

    def _format_snippet(self, code: str, diagnostic: Diagnostic) -> str:
        before = "\n".join(code[: diagnostic.start].split("\n")[-_CONTEXT_LINES - 1 :])
        error_lines = code[diagnostic.start : diagnostic.end].split("\n")
        if len(error_lines) > _MAX_ERROR_LINES + 1:
            error_lines[_MAX_ERROR_LINES:-1] = ["... --[Truncated]-- ..."]
        after = "\n".join(code[diagnostic.end :].split("\n")[:2])
        return before + "\n".join(error_lines).join(self.marks) + after

    def build_correction(self, code: str, diagnostics: Sequence[Diagnostic]) -> Message:
        """Return the message that asks for a correction of `code`, with its errors marked."""
        errors = "".join(
            Template(self.error).substitute(
                number=number,
                snippet=self._format_snippet(code, diagnostic),
                message=diagnostic.message,
            )
            for number, diagnostic in enumerate(diagnostics[:_MAX_ERRORS], 1)
        )
        if len(diagnostics) > _MAX_ERRORS:
            errors += f"\n... [Omitted {len(diagnostics) - _MAX_ERRORS} more errors] ...\n"
        return Message("user", Template(self.correction).substitute(errors=errors))


class _PromptFormats(ConfigModel):
    formats: dict[str, PromptFormat]

    @model_validator(mode="before")
    @classmethod
    def _apply_inheritance(cls, data: dict[str, Any]) -> dict[str, Any]:
        for name, fields in (formats := data["formats"]).items():
            formats[name] = formats.get(fields.pop("like", None), {}) | {"match": None} | fields
        return data


@lru_cache(maxsize=32)
def find_prompt_format(model: str, name: str | None = None) -> PromptFormat:
    """Return the format called `name`, or else the one that matches `model`, or the first."""
    formats = load_toml(_PromptFormats, CONFIGS / "provers.toml").formats
    if name and name not in formats:
        raise UsageError(f"there is no prompt format {name}; there are: {', '.join(formats)}")
    matching_names = (
        n for n, f in formats.items() if f.match and f.match in Path(model).name.lower()
    )
    return formats[name or next(matching_names, next(iter(formats)))]
