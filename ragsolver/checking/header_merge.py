"""Combines a problem's header with a candidate that consists of commands and may repeat it."""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ragsolver.lean.protocol import CommandOutline
from ragsolver.syntax.scanner import normalize_source
from ragsolver.syntax.source_map import MappedSource

OutlineFunction = Callable[[str, int], list[CommandOutline]]
"""Takes a text and the offset from which its commands are to be listed."""


class SourceCommand(NamedTuple):
    outline: CommandOutline
    source: MappedSource
    """The command with the whitespace and comments before it, so that it keeps its column."""
    key: str
    """Equal for two commands that declare the same names, or else that have the same tokens."""

    @property
    def is_unfinished(self) -> bool:
        return any(declaration.is_unfinished for declaration in self.outline.declarations)


def split_commands(
    source: MappedSource, outline_text: OutlineFunction, context: str = ""
) -> list[SourceCommand]:
    """Split `source`, which is parsed after the text `context`."""
    text, commands = context + source.text, []
    start = len(context)
    for outline in outline_text(text, start):
        names = outline.declared_names
        key = f"\0{sorted(names)}" if names else normalize_source(outline.extract(text))
        command_source = source.slice(start - len(context), outline.stop - len(context))
        commands.append(SourceCommand(outline, command_source, key))
        start = outline.stop
    return commands


def join_commands(commands: Sequence[SourceCommand]) -> MappedSource:
    parts: list[MappedSource | str] = []
    previous: MappedSource | None = None
    for command in commands:
        first_span = command.source.spans[0]
        is_adjacent = previous is None or (
            previous.spans[-1].origin is first_span.origin
            and previous.spans[-1].stop == first_span.start
        )
        if not is_adjacent and not command.source.text.startswith("\n"):
            parts.append("\n")
        parts.append(previous := command.source)
    return MappedSource(*parts)


def merge_commands(
    header: Sequence[SourceCommand], candidate: Sequence[SourceCommand]
) -> Iterator[SourceCommand]:
    """Yield the commands of both, aligned as in a diff, so that each keeps its order.

    Of two declarations with one name, the candidate's is taken, unless it is unfinished. Between
    two aligned commands, those of the header come first.
    """
    header_keys, candidate_keys = ([c.key for c in side] for side in (header, candidate))
    redeclared_keys = {command.key for command in candidate if command.outline.declared_names}
    matcher = SequenceMatcher(None, header_keys, candidate_keys, autojunk=False)
    for tag, header_start, header_stop, start, stop in matcher.get_opcodes():
        header_part, candidate_part = header[header_start:header_stop], candidate[start:stop]
        if tag == "equal":
            for original, repeated in zip(header_part, candidate_part, strict=True):
                yield original if repeated.is_unfinished else repeated
        else:
            yield from (command for command in header_part if command.key not in redeclared_keys)
            yield from candidate_part
