"""Turns a proof, in any of the shapes in which proofs are published, into files to check.

A proof may have several readings. Trying them is safe, because the judge decides on each.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from textwrap import dedent

from ragsolver.checking import header_merge
from ragsolver.checking.header_merge import OutlineFunction
from ragsolver.checking.statement import Statement
from ragsolver.errors import JobError
from ragsolver.lean import messages
from ragsolver.syntax import markdown, scanner
from ragsolver.syntax.source_map import MappedSource, SourceSpan

_PROOF_OPENER = re.compile(r"\s*(?::=\s*(?:by\b)?|by\b(?![?'!]))")
_OPENS_BLOCK = re.compile(r"(\b(by|with|calc|first|try|repeat)|=>|:=|[,(\[⟨])$")
_BODY_WITHOUT_ASSIGNMENT = re.compile(rf"\s*(?:\||where{scanner.WORD_END})")

ErrorPredicate = Callable[[JobError], bool]
ShouldRetry = Callable[[ErrorPredicate], bool]
"""Whether no reading has failed yet, or else the best failure satisfies the predicate."""


def _is_syntax_error(error: JobError) -> bool:
    return error.reason == "syntax"


def _may_lack_header(error: JobError) -> bool:
    reasons = "syntax", "unknown_name", "changed_statement", "resource_limit"
    return error.reason in reasons or messages.may_lack_declaration(error.message)


def _may_conflict_with_header(error: JobError) -> bool:
    return error.reason == "changed_statement" or messages.is_name_conflict(error.message)


def _is_scope_error(error: JobError) -> bool:
    return _may_lack_header(error) or _may_conflict_with_header(error)


@dataclass(frozen=True)
class Reading:
    source: MappedSource
    modules: list[str]
    """The imports that the proof requests."""
    module_header: str | None = None


def _get_min_indentation(lines: list[str]) -> int:
    return min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)


def _opens_block(line: str) -> bool:
    return bool(_OPENS_BLOCK.search(line.rstrip()[-8:]))


def _indent_block(body: SourceSpan, first_indentation: int, column: int) -> MappedSource:
    """Put `body` on lines of its own, all of them to the right of `column`."""
    text, padding = body.text, " " * first_indentation
    opening = padding if text.startswith("\n") else f"\n{padding}"
    masked_lines = (padding + scanner.mask_comments_and_strings(text)).split("\n")
    first_line = next((line for line in masked_lines if line.strip()), "")
    if (indentation := _get_min_indentation([first_line])) > column:
        return MappedSource(opening, body)
    parts: list[SourceSpan | str] = [opening]
    offset = body.start
    for line in re.findall(r".*\n|.+", text):
        if line.strip():
            parts.append(" " * (column + 2 - indentation))
        parts.append(body._replace(start=offset, stop=offset + len(line)))
        offset += len(line)
    return MappedSource(*parts)


def _read_as_body(statement: Statement, span: SourceSpan) -> Iterator[MappedSource]:
    """Yield the files in which `span` is a tactic block, a term or a list of alternatives."""

    def attach_body(opening: str, body: SourceSpan, first_indentation: int = 0) -> MappedSource:
        block = _indent_block(body, first_indentation, statement.column)
        suffix = f"\n{statement.suffix}" if statement.suffix else ""
        return MappedSource(statement.prefix, opening, block, suffix)

    masked = scanner.mask_comments_and_strings(span.text)
    if _BODY_WITHOUT_ASSIGNMENT.match(masked):
        yield attach_body("", span)
        return
    opener = _PROOF_OPENER.match(masked)
    skipped_length = opener.end() if opener else 0
    term = block = span._replace(start=span.start + skipped_length)
    if not opener or opener[0].endswith("by"):
        first_line, *other_lines = masked[skipped_length:].split("\n")
        indentations = [0]
        if first_line.strip() and (opener or not first_line[0].isspace()):
            # The first line has lost its indentation, to `by` or to a strip. It is as deep as the
            # others, unless it opens a block that holds them all.
            block = block._replace(start=block.start + _get_min_indentation([first_line]))
            depth = _get_min_indentation(other_lines)
            indentations = [0, depth] if _opens_block(first_line) else [depth, 0]
        for indentation in dict.fromkeys(indentations):
            yield attach_body(" := by", block, indentation)
    if not opener or not opener[0].endswith("by"):
        yield attach_body(" :=", term)


def _read_as_commands(
    statement: Statement,
    commands: MappedSource,
    has_imports: bool,
    outline_text: OutlineFunction,
    should_retry: ShouldRetry,
) -> Iterator[MappedSource]:
    """Yield `commands` alone, and with what they lack of the header."""
    header = statement.header
    normalized_header = scanner.normalize_source(header.text)
    if not normalized_header or f"{scanner.normalize_source(commands.text)} ".startswith(
        f"{normalized_header} "
    ):
        yield commands
        return
    context = MappedSource(header.slice(0, len(header.text.rstrip())), "\n\n")
    if statement.is_header_idempotent and has_imports:
        yield commands
        if should_retry(_may_lack_header):
            yield MappedSource(context, commands)
    elif statement.is_header_idempotent:
        yield MappedSource(context, commands)
        if should_retry(_may_conflict_with_header):
            yield commands
    else:
        header_commands = header_merge.split_commands(header, outline_text)
        own_commands = header_merge.split_commands(commands, outline_text, context.text)
        merged_commands = list(header_merge.merge_commands(header_commands, own_commands))
        if merged_commands == own_commands:
            yield commands
            return
        yield header_merge.join_commands(merged_commands)
        if has_imports or should_retry(_is_scope_error):
            yield commands
        repeats_header = len(merged_commands) < len(header_commands) + len(own_commands)
        if repeats_header and should_retry(_is_scope_error):
            yield MappedSource(context, commands)


def generate_readings(
    statement: Statement | None,
    proof: str,
    outline_text: OutlineFunction,
    *,
    is_lean_file: bool = False,
    should_retry: ShouldRetry = lambda _: True,
) -> Iterator[Reading]:
    """Yield the files that `proof` may stand for, most likely first. A bare file has one."""
    proof = proof.replace("\r\n", "\n")
    spans = [(0, len(proof))]
    if not is_lean_file:
        spans = markdown.find_lean_spans(proof, statement.name if statement else None)
    for start, stop in spans:
        modules, body, module_header = scanner.split_imports(proof[start:stop])
        commands = MappedSource(SourceSpan(proof[:start] + body, "proof", start))
        if statement is None:
            yield Reading(commands, modules, module_header)
            return
        has_imports = bool(modules or module_header)
        files = _read_as_commands(statement, commands, has_imports, outline_text, should_retry)
        is_file_likely = has_imports or bool(scanner.scan_theorems(body))
        if is_file_likely and should_retry(_is_syntax_error):
            yield from (Reading(source, modules) for source in files)
        if has_imports:
            continue
        for source in _read_as_body(statement, SourceSpan(proof, "proof", start, stop)):
            if not should_retry(_is_syntax_error):
                return
            yield Reading(source, [])
        if not is_file_likely and should_retry(_is_syntax_error):
            yield from (Reading(source, []) for source in files)


def format_tactic_block(tactics: str) -> str:
    """Return `tactics`, with or without a leading `by`, as lines that start in column 0."""
    opener = _PROOF_OPENER.match(scanner.mask_comments_and_strings(tactics))
    first_line, *other_lines = tactics[opener.end() if opener else 0 :].rstrip().split("\n")
    if first_line.strip() and (opener or not first_line[0].isspace()):
        depth = 0 if _opens_block(first_line) else _get_min_indentation(other_lines)
        first_line = " " * depth + first_line.lstrip()
    return dedent("\n".join([first_line, *other_lines])).strip("\n")


def attach_proof_to_statement(
    statement: Statement, model_output: str, outline_text: OutlineFunction
) -> str:
    """Return a model's proof and helper lemmas under the problem's own header and statement."""
    text = scanner.split_imports(markdown.extract_lean(model_output, statement.name)).body
    context = f"{statement.header.text.rstrip()}\n\n"
    has_commands = bool(scanner.scan_theorems(text))
    commands = outline_text(context + text, len(context)) if has_commands else []
    theorems = [(command, theorem) for command in commands for theorem in command.theorems]
    if not theorems or not commands[0].keyword:
        return statement.attach_tactics(format_tactic_block(text))
    named = [pair for pair in theorems if f".{statement.name}".endswith(f".{pair[1].name}")]
    command, theorem = (named or theorems)[-1]
    text = context + text
    if command.syntax_error and (body_start := text.find(":=", theorem.body.start)) >= 0:
        body = f" {text[body_start : theorem.body.stop]}"  # The error may be in the signature.
    else:
        body = theorem.body.extract(text)
    indentation = " " * statement.column
    body = body.replace("\n", f"\n{indentation}")
    helpers = text[len(context) : command.start].strip("\n").rstrip()
    own_text = f"{helpers}\n\n{indentation}{statement.theorem.text}{body}{statement.suffix}\n"
    header_commands = header_merge.split_commands(statement.header, outline_text)
    own_commands = header_merge.split_commands(MappedSource(own_text), outline_text, context)
    merged_commands = list(header_merge.merge_commands(header_commands, own_commands))
    return header_merge.join_commands(merged_commands).text.lstrip("\n") + "\n"
