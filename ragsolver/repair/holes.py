"""Finds the proofs of a candidate that may be edited, and the holes in them."""

from functools import cached_property
from typing import NamedTuple

from ragsolver.checking.checker import Checker
from ragsolver.checking.statement import Statement
from ragsolver.lean.protocol import CommandOutline, DeclarationOutline
from ragsolver.lean.worker_set import Imports
from ragsolver.repair import edits
from ragsolver.search.engine import Search
from ragsolver.search.proof_state import Hole
from ragsolver.syntax.scanner import normalize_source


class Theorem(NamedTuple):
    command: CommandOutline
    outline: DeclarationOutline
    key: str
    """The normalized text, from the start of the declaration to the end of its proof."""


class HoleFinder:
    """A theorem is editable unless the problem supplies it, as in a header or `mutual` block."""

    def __init__(self, checker: Checker, statement: Statement | None, imports: Imports) -> None:
        self._checker, self._statement, self._imports = checker, statement, imports

    def _list_theorems(self, text: str) -> list[Theorem]:
        return [
            Theorem(command, outline, normalize_source(text[outline.start : outline.body.stop]))
            for command in self._checker.outline_text(self._imports, text)
            for outline in command.theorems
        ]

    @cached_property
    def _supplied_keys(self) -> set[str]:
        if not (statement := self._statement):
            return set()
        offset = len(statement.prefix.text)
        return {
            theorem.key
            for theorem in self._list_theorems(statement.attach_tactics("sorry"))
            if not theorem.outline.start < offset < theorem.outline.body.stop
        }

    def list_editable_theorems(self, text: str) -> list[Theorem]:
        return [t for t in self._list_theorems(text) if t.key not in self._supplied_keys]

    def find_holes(self, search: Search, text: str) -> list[Hole]:
        """Elaborate `text`, and return the holes in the proofs of its editable theorems."""
        if not self._supplied_keys:
            return edits.find_holes(search, text)
        bodies = [theorem.outline.body for theorem in self.list_editable_theorems(text)]
        return [
            hole
            for hole in edits.find_holes(search, text, bodies[0].start if bodies else 0)
            if any(body.start <= hole.path[0].steps[0][0] < body.stop for body in bodies)
        ]
