"""Decides which problems, proofs and ids of a run an export may contain."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePosixPath

from ragsolver.records import Result
from ragsolver.runs.run_directory import Run, get_trace_path, read_events
from ragsolver.syntax.scanner import mask_comments_and_strings, scan_theorems

UNMARKED_PROBLEM = "the problem is not marked as redistributable; pass --redistributable if it is"
_OVERRIDE_HINT = "pass --own-proofs if you may publish it"
_PRIVATE_PROOF = f"the proof is marked as not redistributable; {_OVERRIDE_HINT}"
_PRIVATE_SOURCE = f"a private proof or document was retrieved for it; {_OVERRIDE_HINT}"
_UNRECORDED_MARK = f"this run did not record the proof's own mark; rerun it, or {_OVERRIDE_HINT}"
_PRIVATE_NEIGHBOR = "its file needs, or may contain, text of a problem that is withheld"

_WORD = re.compile(r"[\w'!?]+")
_BOILERPLATE = re.compile(r"(import|open|set_option|section|end|noncomputable section)\b|/--?$|-/$")
_THEOREM_LINE = re.compile(r"(@\[.*?\] *)?((private|protected) +)?(theorem|lemma)\b|@\[.*\]$")


@dataclass
class _ProblemText:
    """The text of one or more problems, in the forms in which a proof is compared with it."""

    words: set[str] = field(default_factory=set)
    lines: set[str] = field(default_factory=set)
    theorem_names: set[str] = field(default_factory=set)

    def add_row(self, row: Result) -> None:
        code = f"{row.header}\n{row.statement}"
        self.words.update(_WORD.findall(mask_comments_and_strings(code)))
        self.lines |= _get_command_lines(f"{code}\n{row.informal}")
        self.theorem_names.update(theorem.name for theorem in scan_theorems(row.statement))


def _get_command_lines(text: str) -> set[str]:
    """Return the unindented lines of `text`, apart from imports, options and the like."""
    lines = (" ".join(line.split()) for line in text.splitlines() if line[:1].strip())
    return {line for line in lines if not _BOILERPLATE.match(line)}


def _get_last_components(names: Collection[str]) -> set[str]:
    return {name.rpartition(".")[2] for name in names}


def _has_path_id(row: Result) -> bool:
    if "id_from_path" in row.model_fields_set:
        return row.id_from_path
    # Earlier versions did not record it. Their ids from paths are `FILE:LINE` or a file's stem.
    name, source = re.sub(r"#\d+$", "", row.id), PurePosixPath(row.source.rpartition(":")[0])
    is_theorem_name = any(theorem.name == name for theorem in scan_theorems(row.statement))
    return bool(re.search(r"\.\w+:\d+$", name)) or (name == source.stem and not is_theorem_name)


def assign_public_ids(run: Run) -> dict[str, str]:
    """Map each id to itself, or to `problem-N` if it contains a file name.

    A hash of the name would let a reader confirm a guess.
    """
    public_ids = {problem.id: problem.id for problem in run.selection.problems}
    unused_ids = (name for index in count(1) if (name := f"problem-{index}") not in public_ids)
    path_ids = {row.id for row in run.rows if _has_path_id(row)}
    for problem in run.selection.problems:
        if problem.id_from_path or problem.id in path_ids:
            public_ids[problem.id] = next(unused_ids)
    return public_ids


class Permissions:
    """`redistributable` and `own_proofs` are the flags of `publish`."""

    def __init__(self, run: Run, *, redistributable: bool, own_proofs: bool) -> None:
        self._run, self._redistributable, self._own_proofs = run, redistributable, own_proofs
        self._withheld_text_by_source: dict[str, _ProblemText] = defaultdict(_ProblemText)
        sources_with_proofs = {r.source for r in run.rows if r.lean_code and self.allows_problem(r)}
        for row in run.rows:
            if row.source in sources_with_proofs and not self.allows_problem(row):
                self._withheld_text_by_source[row.source].add_row(row)

    def allows_problem(self, row: Result) -> bool:
        return self._redistributable or bool(row.redistributable)

    def has_withheld_neighbors(self, row: Result) -> bool:
        """Whether the file of the row's proof also states a problem that is withheld."""
        is_marked = bool(row.withheld_neighbors) and not self._redistributable
        return is_marked or row.source in self._withheld_text_by_source

    def find_private_citations(self, row: Result) -> set[str]:
        """Return the ids of the retrieved chunks that are not redistributable."""
        if self._run.manifest.command != "eval":
            return set()
        path = get_trace_path(self._run.directory, row.id, row.config)
        if not path.exists():
            return {citation.partition(" ")[0] for citation in row.citations}
        return {name for event in read_events(path) for name in event.get("withheld") or ()}

    def explain_withheld_proof(self, row: Result) -> str | None:
        """Return why no text of the row's proof or candidates may be exported, or None."""
        if not self.allows_problem(row):
            return UNMARKED_PROBLEM
        if self._own_proofs:
            return None
        # A proof can copy a retrieved proof or card, but only names a declaration (`M`).
        if any(not name.startswith("M") for name in self.find_private_citations(row)):
            return _PRIVATE_SOURCE
        has_problem_set = "problems" in self._run.manifest.inputs
        # One row that gave both problem and proof has one mark, which --redistributable overrides.
        is_same_mark = row.redistributable is False and not has_problem_set
        if row.proof_redistributable is False and not is_same_mark:
            return _PRIVATE_PROOF
        if has_problem_set and "proof_redistributable" not in row.model_fields_set:
            return _UNRECORDED_MARK
        return None

    def explain_withheld_code(self, row: Result, code: str, declarations: list[str]) -> str | None:
        """Return why the minimized `code`, with `declarations`, may not be exported, or None."""
        if not self.has_withheld_neighbors(row):
            return None
        own_text = _ProblemText()
        own_text.add_row(row)
        withheld_text = self._withheld_text_by_source.get(row.source, _ProblemText())
        names = _get_last_components([*declarations, *(t.name for t in scan_theorems(code))])
        extra_lines = _get_command_lines(code) - own_text.lines
        neighbor_names = _get_last_components(row.withheld_neighbors)
        if (
            names & neighbor_names
            or (names - own_text.words) & withheld_text.words
            or extra_lines & withheld_text.lines
        ):
            return _PRIVATE_NEIGHBOR
        # The header of a neighbor that has no row is unknown, so any definition may be from it.
        is_header_unknown = neighbor_names - _get_last_components(withheld_text.theorem_names)
        if is_header_unknown and not all(map(_THEOREM_LINE.match, extra_lines)):
            return _PRIVATE_NEIGHBOR
        return None
