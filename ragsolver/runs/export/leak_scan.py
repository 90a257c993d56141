"""Scans the files of an export for withheld text, local paths and credentials."""

import os
import pwd
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import orjson
from ahocorasick_rs import BytesAhoCorasick
from kingfisher_sdk import Rules, Scanner

from ragsolver.errors import UsageError
from ragsolver.records import Result
from ragsolver.retrieval.pdf import store
from ragsolver.runs.summary import escape_unprintable
from ragsolver.settings import Settings

# The lengths from which a whole statement, and one line of a document, identify their source.
_MIN_STATEMENT_LENGTH, _MIN_LINE_LENGTH = 30, 60
# Each alternative starts with a literal, and looks behind only after it, which is far faster.
# The first one consumes web addresses, in which `/home/` is no local path.
_HOME_PATH_OR_URL = re.compile(
    rb"https?://[\w./~%-]*|/(?:home|Users)/[\w.-]+|/root/(?<!\w/root/)|:\\+Users\b"
)
# Kingfisher's rules require each provider's exact length, and a secret next to an AWS key id.
_PREFIXED_TOKEN = re.compile(
    rb"""sk-(?<![\w-]...)[a-z]+-(?=[\w-]*\d)[\w-]{20,}
    | sk-(?<![\w-]...)(?=[\w-]*\d)[A-Za-z0-9-]{30,}
    | hf_(?<![\w-]...)(?=\w*\d)[A-Za-z0-9]{30,}
    | gh[pousr]_[A-Za-z0-9]{30,} | AIza[\w-]{30,} | A[KS]IA[A-Z0-9]{16}\b""",
    re.VERBOSE,
)
_JSON_ESCAPE = re.compile(rb'\\[nrt"]')


@cache
def _load_secret_scanner(cache_directory: Path) -> Scanner:
    """`Scanner` only matches rules. Kingfisher's network checks are in a class that is not used."""
    return Scanner(Rules(cache_dir=cache_directory / "secret-rules"))


class _TextMatcher:
    """Finds texts as they are, and as JSON escapes them."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        encoded_texts = (text.encode(errors="replace") for text in texts)
        self._automaton = BytesAhoCorasick(
            [form for text in encoded_texts for form in (text, orjson.dumps(text.decode())[1:-1])]
        )

    def find_texts(self, content: bytes) -> list[tuple[str, int]]:
        """Return each text that occurs in `content`, with its offset."""
        matches = self._automaton.find_matches_as_indexes(content, overlapping=True)
        return [(self._texts[index // 2], offset) for index, offset, _ in matches]


def _describe_withheld_texts(
    settings: Settings, withheld_rows: Sequence[Result]
) -> Iterator[tuple[str, str]]:
    for row in withheld_rows:
        for text in (row.statement.strip(), row.informal.strip()):
            if len(text) >= _MIN_STATEMENT_LENGTH:
                yield text, f"text of {row.id}, which is withheld"
    for _, document in store.load_documents(settings):
        for card in () if document.redistributable else document.cards:
            for line in f"{card.problem}\n{card.solution}".splitlines():
                if len(line) >= _MIN_LINE_LENGTH:
                    yield line, f"text of the document {document.key}, which is withheld"


def _describe_local_texts(settings: Settings, run_directory: Path) -> Iterator[tuple[str, str]]:
    variables = settings.build_variables
    directories = [settings.cache_directory, run_directory.resolve(), Path.cwd()]
    directories.append(Path(variables.get("HOME", "")))
    user_names = [variables.get("USER"), variables.get("LOGNAME")]
    with suppress(KeyError):  # A container's user may have no passwd entry.
        user_names.append(pwd.getpwuid(os.getuid()).pw_name)
    yield from ((f"{path}/", "a local path") for path in directories if len(path.parts) > 1)
    yield from ((f"/{name}/", "the user's name") for name in user_names if name)
    if settings.api_key:
        yield settings.api_key, "the API key"


def scan_files(
    settings: Settings,
    files: Mapping[str, bytes],
    run_directory: Path,
    public_rows: Sequence[Result],
    withheld_rows: Sequence[Result],
) -> None:
    """Raise `UsageError` at the first leak in the name or the content of one of `files`."""
    descriptions = dict(_describe_withheld_texts(settings, withheld_rows))
    # Text that a redistributable problem also contains may be published as that problem's.
    public_text = "\0".join(f"{row.statement}\0{row.informal}" for row in public_rows)
    for text, _ in _TextMatcher(list(descriptions)).find_texts(public_text.encode()):
        descriptions.pop(text, None)
    descriptions.update(_describe_local_texts(settings, run_directory))
    matcher = _TextMatcher(list(descriptions))
    scanner = _load_secret_scanner(settings.cache_directory)

    def find_leaks(content: bytes) -> Iterator[tuple[str, int]]:
        yield from ((descriptions[text], offset) for text, offset in matcher.find_texts(content))
        # An escape hides the word boundary at which rules start or end. Offsets stay the same.
        content = _JSON_ESCAPE.sub(b"  ", content)
        for finding in filter(lambda finding: finding.visible, scanner.scan(content)):
            yield f"a key (rule {finding.rule_id})", finding.location["start_offset"]
        for match in _PREFIXED_TOKEN.finditer(content):
            yield f"a key ({match[0][:6].decode()}…)", match.start()
        for match in _HOME_PATH_OR_URL.finditer(content):
            if not match[0].startswith(b"http"):
                yield f"a path in a home directory ({match[0].decode()})", match.start()

    for name, content in files.items():
        named_content = f"{name}\n".encode() + content
        for description, offset in find_leaks(named_content):
            location = f"{name}:{named_content.count(b'\n', 0, offset)}"
            message = f"nothing was written, because {location} would hold {description}"
            raise UsageError(escape_unprintable(message))
