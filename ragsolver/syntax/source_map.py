"""Lean text assembled from a user's texts, which maps each position back to its origin."""

from collections.abc import Iterable
from typing import NamedTuple

from ragsolver.errors import JobError


class SourceSpan(NamedTuple):
    """`origin[start:stop]`. `label` names the origin in messages; generated text has none."""

    origin: str
    label: str = ""
    start: int = 0
    stop: int | None = None

    @property
    def text(self) -> str:
        return self.origin[self.start : self.stop]


class MappedSource:
    def __init__(self, *parts: MappedSource | SourceSpan | str) -> None:
        self.spans: list[SourceSpan] = []
        for part in parts:
            if isinstance(part, MappedSource):
                self.spans += part.spans
            else:
                self.spans.append(SourceSpan(part) if isinstance(part, str) else part)
        self.text = "".join(span.text for span in self.spans)

    def slice(self, start: int, stop: int | None = None) -> MappedSource:
        spans, offset = [], 0
        stop = len(self.text) if stop is None else stop
        for span in self.spans:
            length = (len(span.origin) if span.stop is None else span.stop) - span.start
            first, last = max(start - offset, 0), min(stop - offset, length)
            if first < last:
                spans.append(span._replace(start=span.start + first, stop=span.start + last))
            offset += length
        return MappedSource(*spans)

    def replace_ranges(self, edits: Iterable[tuple[int, int, str]]) -> MappedSource:
        """Apply `(start, stop, text)` edits, which must be in order and must not overlap."""
        parts: list[MappedSource | str] = []
        offset = 0
        for start, stop, text in edits:
            parts += [self.slice(offset, start), text]
            offset = stop
        return MappedSource(*parts, self.slice(offset)) if parts else self

    def find_origin(self, error: JobError) -> tuple[SourceSpan, int]:
        """Return the labelled span at the position of `error`, and the offset in its origin."""
        remaining, owner, offset = get_error_offset(self.text, error), SourceSpan(""), 0
        for span in self.spans:
            length = len(span.text)
            if span.label and length:
                # A position in generated text belongs to the text that follows it.
                owner, offset = span, span.start + max(0, min(remaining, length))
                if remaining < length:
                    break
            remaining -= length
        return owner, offset

    def describe_error(self, error: JobError) -> str:
        """Return the message of `error`, preceded by its line and column in the user's text."""
        if not error.line:
            return error.message
        span, offset = self.find_origin(error)
        line = span.origin.count("\n", 0, offset) + 1
        column = offset - span.origin.rfind("\n", 0, offset)
        return f"line {line}, column {column} of the {span.label or 'proof'}: {error.message}"


def get_error_offset(text: str, error: JobError) -> int:
    preceding_lines = text.split("\n", error.line)[: error.line - 1]
    return sum(len(line) + 1 for line in preceding_lines) + error.column


def render_lean_file(import_header: str, body: str) -> str:
    """Return the file that plain `lean` reads as the worker read `body`."""
    first_token = len(body) - len(body.lstrip())
    body = body[body.rfind("\n", 0, first_token) + 1 :].rstrip()
    return f"{import_header}\n{body}\n" if import_header else f"{body}\n"
