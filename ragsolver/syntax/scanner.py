"""What can be read from Lean text before a worker exists: comments, imports and theorem names.

The structure of a text comes from Lean's parser, through `OutlineRequest`. No verdict rests on
what is found here.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

_COMMENT = re.compile(r"--[^\n]*|/-")
_COMMENT_OR_LITERAL = re.compile(
    r"""--[^\n]*|/-|(?<![\w'])r(\#*)".*?(?:"\1|\Z)|"(?:\\.|[^"\\])*+"?|«[^»\n]*+»?"""
    r"""|(?<![\w'])'(?:\\.|[^'])'""",
    re.S,
)
_COMMENT_DELIMITER = re.compile(r"/-|-/")
_NAME_COMPONENT = r"(?:«[^»\n]*»|[^\s:(){}\[\]⦃.«,;])++"
_NAME = rf"{_NAME_COMPONENT}(?:\.{_NAME_COMPONENT})*+"
WORD_END = r"(?![\w'!?.])"
_IMPORT = re.compile(
    rf"\s*+(module{WORD_END}|(?:public\s++)?(?:meta\s++)?import\s++(?:all\s++)?({_NAME}))"
)
_THEOREM = re.compile(
    rf"(?<![\w.'])(?:example{WORD_END}|(?:theorem|lemma|(?<![^\n])problem)\s++({_NAME}))"
)
_PROOF_START = re.compile(r":=\s*+(?:by|sorry)\b")


def _blank_text(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _find_tokens(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Yield the spans of comments and literals. An unterminated comment ends the search."""
    stop = 0
    while match := pattern.search(text, stop):
        start, stop = match.span()
        depth = int(match[0] == "/-")
        while depth:
            if not (delimiter := _COMMENT_DELIMITER.search(text, stop)):
                return
            depth, stop = depth + (1 if delimiter[0] == "/-" else -1), delimiter.end()
        yield start, stop


def _mask_tokens(text: str, pattern: re.Pattern[str], *, keep_strings: bool) -> str:
    parts, offset = [], 0
    for start, stop in _find_tokens(text, pattern):
        token = text[start:stop]
        if token[0] in "-/":
            token = _blank_text(token)
        elif token[0] != "«" and len(token) > 1 and not keep_strings:
            token = token[0] + _blank_text(token[1:-1]) + token[-1]
        parts += [text[offset:start], token]
        offset = stop
    return "".join(parts) + text[offset:]


@lru_cache(maxsize=8)
def mask_comments_and_strings(text: str) -> str:
    """Return `text` with spaces for its comments and the contents of its strings."""
    return _mask_tokens(text, _COMMENT_OR_LITERAL, keep_strings=False)


def mask_comments_in_prose(text: str) -> str:
    """Return `text` with spaces for its comments. Quotes are not taken for strings."""
    return _mask_tokens(text, _COMMENT, keep_strings=True)


def normalize_source(text: str) -> str:
    """Return `text` without comments, and with single spaces for its whitespace."""
    return " ".join(_mask_tokens(text, _COMMENT_OR_LITERAL, keep_strings=True).split())


class SplitImports(NamedTuple):
    modules: list[str]
    body: str
    """The text with spaces in place of its imports, so that all offsets are kept."""
    module_header: str | None
    """If the text starts with `module`: that keyword and the imports, one a line."""


def split_imports(text: str) -> SplitImports:
    if "import" not in text and "module" not in text:
        return SplitImports([], text, None)
    masked, modules, lines, parts, offset = mask_comments_and_strings(text), [], [], [], 0
    while match := _IMPORT.match(masked, offset):
        if match[2]:
            modules.append(match[2])
        lines.append(" ".join(match[1].split()))
        parts += [text[offset : match.start(1)], _blank_text(match[1])]
        offset = match.end()
    module_header = "".join(f"{line}\n" for line in lines) if lines[:1] == ["module"] else None
    return SplitImports(modules, "".join(parts) + text[offset:], module_header)


def format_imports(modules: Iterable[str]) -> str:
    return "".join(f"import {module}\n" for module in modules)


class ScannedTheorem(NamedTuple):
    name: str
    """Empty for an `example`."""
    start: int
    signature: str
    """Approximately the binders and the type, normalized. It serves only to compare texts."""
    body: str
    """The masked text from there to the next theorem."""


def scan_theorems(text: str) -> list[ScannedTheorem]:
    """Find theorem keywords, for default ids, for pairing proofs with problems, and for search."""
    masked = mask_comments_and_strings(text)
    matches = list(_THEOREM.finditer(masked))
    stops = [*(match.start() for match in matches[1:]), len(text)]
    theorems = []
    for match, stop in zip(matches, stops, strict=False):
        proof = _PROOF_START.search(masked, match.end(), stop)
        body_start = proof.start() if proof else masked.find(":=", match.end(), stop)
        if body_start < 0:
            body_start = stop
        signature = normalize_source(text[match.end() : body_start])
        body = masked[body_start:stop]
        theorems.append(ScannedTheorem(match[1] or "", match.start(), signature, body))
    return theorems
