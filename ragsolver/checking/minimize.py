"""Reduces a checked file to the commands that its theorem needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from ragsolver.checking.checker import Checker, create_failure_verdict
from ragsolver.checking.statement import Statement
from ragsolver.errors import JobError
from ragsolver.lean.protocol import CommandOutline
from ragsolver.records import Result, Verdict
from ragsolver.syntax.scanner import format_imports, split_imports
from ragsolver.syntax.source_map import render_lean_file

_SCOPE_KEYWORDS = ("namespace", "section", "end", "open", "set_option", "universe")
# Commands that only annotate declarations, and so are dropped with them.
_ANNOTATION_KEYWORDS = ("attribute", "grind_pattern", "export", "seal", "unseal", "alias")


class _Retention(IntEnum):
    """What is kept besides the declarations that the theorem uses. Each includes those before."""

    SCOPES = 0
    VARIABLES_AND_NOTATION = 1
    ATTRIBUTES = 2
    """A tactic can use a `simp` lemma without naming it, and without leaving it in the term."""


@dataclass(frozen=True)
class MinimizedProof:
    verdict: Verdict
    """That of the recheck. If it has the row's status, its `lean_code` is the reduced file."""
    declarations: list[str]
    """The full names of the declarations in the reduced file."""


def _select_commands(
    commands: Sequence[CommandOutline], used_constants: list[str], retention: _Retention
) -> Iterator[CommandOutline]:
    """Yield the last of `commands` and those that it needs, last first."""
    used_names = {
        ".".join(components[:length])
        for components in (name.split(".") for name in used_constants)
        for length in range(1, len(components) + 1)
    }
    used_components = {name.rpartition(".")[2] for name in used_names}
    keeps_attributes, mentioned = retention >= _Retention.ATTRIBUTES, set[str]()
    for command in reversed(commands):
        if command.declarations:
            is_needed = command is commands[-1] or any(
                item.full_name in used_names
                or item.name.rpartition(".")[2] in mentioned
                or (item.keyword == "instance" and retention > _Retention.SCOPES)
                or (item.has_attributes and keeps_attributes)
                for item in command.declarations
            )
        elif command.keyword in _ANNOTATION_KEYWORDS:
            is_needed = keeps_attributes or not used_components.isdisjoint(command.identifiers)
        else:
            is_query = command.keyword.startswith(("#", "/-!"))
            is_needed = command.keyword in _SCOPE_KEYWORDS or (
                retention > _Retention.SCOPES and not is_query
            )
        if is_needed:
            mentioned |= command.identifiers
            yield command


def _drop_empty_scopes(commands: list[CommandOutline]) -> list[CommandOutline]:
    kept: list[CommandOutline] = []
    scope_starts = []
    for command in commands:
        if command.keyword in ("namespace", "section"):
            scope_starts.append(len(kept))
        kept.append(command)
        if command.keyword == "end" and scope_starts:
            start = scope_starts.pop()
            if not any(inner.declarations for inner in kept[start:]):
                del kept[start:]
    return kept


def _generate_reductions(
    checker: Checker, statement: Statement, code: str, commands: list[CommandOutline]
) -> Iterator[list[CommandOutline]]:
    """Yield selections of `commands` that may prove `statement`, smallest first."""
    theorem_indexes = [index for index, command in enumerate(commands) if command.theorems]
    named_indexes = [
        index
        for index in theorem_indexes
        if any(theorem.full_name == statement.name for theorem in commands[index].theorems)
    ]
    for target_index in named_indexes[:1] or theorem_indexes[-1:]:
        used_constants = []
        if any(command.declarations for command in commands[:target_index]):
            accepted = checker.find_accepted_reading(statement, code, is_lean_file=True)
            used_constants = accepted.judgement.local_constants
        for retention in _Retention:
            selected = _select_commands(commands[: target_index + 1], used_constants, retention)
            kept = list(selected)[::-1]
            yield kept if retention == _Retention.ATTRIBUTES else _drop_empty_scopes(kept)


def _extract_with_indentation(text: str, command: CommandOutline) -> str:
    column = command.start - text.rfind("\n", 0, command.start) - 1
    return " " * column + command.extract(text)


def minimize_proof(checker: Checker, row: Result) -> MinimizedProof:
    """Recheck the smallest reduction of `row.lean_code` that checks, or else all of it.

    A bare file is kept whole, since its verdict is about all its theorems.
    """
    code, negate = row.lean_code or "", row.status == "disproved"
    modules, body, _ = split_imports(code)

    def check_commands(text: str, commands: list[CommandOutline]) -> MinimizedProof:
        verdict = checker.check_proof(row, text, negate=negate, is_lean_file=True)
        names = [item.full_name for command in commands for item in command.declarations]
        return MinimizedProof(verdict, list(filter(None, names)))

    try:
        statement = checker.elaborate_statement(row, negate=negate) if row.statement else None
        commands = checker.outline_text(checker.resolve_imports(statement, modules), body)
        for kept in _generate_reductions(checker, statement, code, commands) if statement else ():
            text = "\n\n".join(_extract_with_indentation(body, command) for command in kept)
            reduced = check_commands(render_lean_file(format_imports(modules), text), kept)
            if reduced.verdict.status == row.status:
                return reduced
    except JobError as error:
        return MinimizedProof(create_failure_verdict(error, "rejected"), [])
    return check_commands(code, commands)
