"""All patterns over the text of Lean's messages, and over the names of its tactics."""

import re

from ragsolver.errors import JobError, LeanRequestError
from ragsolver.syntax.scanner import mask_comments_and_strings

_REASON_PATTERNS = {
    "unknown_name": r"unknown (identifier|constant|namespace)|environment does not contain",
    "no_progress": r"made no progress",
    "no_goals": r"no goals",
    "unsolved_goals": r"\Aunsolved goals",
    "resource_limit": r"\(deterministic\) timeout|maximum recursion depth|deep recursion",
}
_UNKNOWN_NAME = re.compile(
    r"[Uu]nknown (?:identifier|constant) [`']([^`\s]+)[`']|does not contain [`']([^`\s]+)[`']"
)
_PROJECTION = re.compile(r"(\.(mpr?|\d))+$")
_MISSING_INSTANCE = re.compile(r"failed to synthesize|function expected|invalid field", re.I)
_NAME_CONFLICT = re.compile(r"ambiguous|overloaded|already been declared", re.I)
_LIBRARY_SEARCH = re.compile(r"\b(?:exact|apply|rw|try)\?")


def classify_error(message: str) -> str:
    """Return the reason that the first line of an elaboration error gives, or `elaboration`."""
    first_line = message.partition("\n")[0]
    reasons = (r for r, pattern in _REASON_PATTERNS.items() if re.search(pattern, first_line, re.I))
    return next(reasons, "elaboration")


def parse_unknown_identifier(message: str) -> str | None:
    """Return the name that does not exist according to `message`."""
    if not (match := _UNKNOWN_NAME.search(message)):
        return None
    name = match[1] or match[2]
    return _PROJECTION.sub("", name) or name


def may_lack_declaration(message: str) -> bool:
    """Whether a further `open` or instance could resolve the error."""
    return bool(_MISSING_INSTANCE.search(message.partition("\n")[0]))


def is_name_conflict(message: str) -> bool:
    """Whether one `open` or declaration fewer could resolve the error."""
    return bool(_NAME_CONFLICT.search(message.partition("\n")[0]))


def is_unterminated_token(message: str) -> bool:
    """Whether a syntax error says that a comment or a string runs to the end of the text."""
    return "unterminated " in message


def is_unexpected_end(message: str) -> bool:
    """Whether a syntax error says that the text ends inside a command, a comment or a string."""
    return "unexpected end of input" in message or is_unterminated_token(message)


def parse_suggestions(message: str) -> list[str]:
    """Return the scripts in a message of `exact?` or `try?`."""
    match = re.match(r"Try (?:this|these):\s*(.*)", message, re.S)
    scripts = re.split(r"(?:^|\n)\s*(?:\[apply\]|•) ", match[1]) if match else []
    return [re.sub(r"\n {2}", "\n", script.strip()) for script in scripts if script.strip()]


def uses_library_search(text: str) -> bool:
    return "?" in text and bool(_LIBRARY_SEARCH.search(mask_comments_and_strings(text)))


def explain_import_error(error: JobError, has_project: bool) -> LeanRequestError:
    """Replace Lean's message, which lists local paths, by one that names the remedy."""
    match = re.search(r"unknown module prefix '([^']+)'|of module (\S+) does not", error.message)
    if not match:
        return LeanRequestError("import", error.message)
    remedy = "pass --project with a built Lake project that has it"
    if has_project:
        remedy = "build it in the project that --project names"
    return LeanRequestError("import", f"cannot import `{match[1] or match[2]}`; {remedy}")
