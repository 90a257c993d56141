"""Finds the problems of `--problems` that a proof is for. An ambiguity is reported."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ragsolver.records import Entry, Problem, Verdict
from ragsolver.syntax import scanner

LeanPath = tuple[str, ...]
"""The components of a `.lean` file's path, without the suffix. It is empty for a row."""

_MAX_LISTED_IDS = 5


class _IndexedProblem(NamedTuple):
    problem: Problem
    theorem_name: str
    signature: str


def _normalize_text(text: str) -> str:
    return f" {scanner.normalize_source(scanner.split_imports(text).body)} "


def _narrow_candidates(
    candidates: list[_IndexedProblem], entry: Entry, signatures: set[str]
) -> list[_IndexedProblem]:
    """Keep those of `candidates` that agree with the proof, by one test after another."""

    def is_header_repeated(candidate: _IndexedProblem) -> bool:
        header = _normalize_text(candidate.problem.load_header().header)
        return header in text if header.strip() else not has_definitions

    if len(candidates) == 1:
        return candidates
    text = _normalize_text(f"{entry.problem.header}\n{entry.problem.statement}\n{entry.proof}")
    has_definitions = " def " in text
    for is_match in (
        lambda candidate: entry.problem.split and candidate.problem.split == entry.problem.split,
        lambda candidate: candidate.signature in signatures,
        is_header_repeated,
    ):
        if len(candidates) > 1:
            candidates = list(filter(is_match, candidates)) or candidates
    return candidates


class ProblemIndex:
    """The problems of a set, by id, by theorem name and by the end of their file's path."""

    def __init__(self, problems: Iterable[tuple[Problem, LeanPath]]) -> None:
        self._by_id: dict[str, list[_IndexedProblem]] = defaultdict(list)
        self._by_theorem: dict[str, list[_IndexedProblem]] = defaultdict(list)
        self._by_signature: dict[tuple[str, str], list[_IndexedProblem]] = defaultdict(list)
        self._by_file: dict[LeanPath, dict[str, list[_IndexedProblem]]] = {}
        self._files_by_suffix: dict[LeanPath, set[LeanPath]] = defaultdict(set)
        self._withheld_names: set[str] = set()
        for problem, path in problems:
            theorems = scanner.scan_theorems(problem.statement)
            # The statement of a problem in a `mutual` block is the whole block.
            named = [t for t in theorems if problem.id.rpartition("/")[2] == t.name] or theorems
            name, signature = (named[-1].name, named[-1].signature) if named else ("", "")
            indexed = _IndexedProblem(problem, name, signature)
            for problem_id in {problem.id, re.sub(r"#\d+$", "", problem.id)}:
                self._by_id[problem_id].append(indexed)
            if name:
                self._by_theorem[name].append(indexed)
                self._by_signature[name, signature].append(indexed)
            if name and not problem.redistributable:
                self._withheld_names.add(name)
            if path:
                self._by_file.setdefault(path, defaultdict(list))[name].append(indexed)
            for index in range(len(path)):
                self._files_by_suffix[path[index:]].add(path)

    def _find_file(self, path: LeanPath) -> dict[str, list[_IndexedProblem]]:
        """Return the problems of the one file whose path shares the longest suffix with `path`."""
        matches = (self._files_by_suffix.get(path[index:]) for index in range(len(path)))
        files = next(filter(None, matches), ())
        return self._by_file[next(iter(files))] if len(files) == 1 else {}

    def _find_groups(self, entry: Entry, path: LeanPath) -> list[list[_IndexedProblem]]:
        """Return, for each problem that `entry` is a proof of, the candidates that remain."""
        ids = ["/".join(path[index:]) for index in range(len(path))] or [entry.problem.id]
        named = next(filter(None, map(self._by_id.get, ids)), [])
        if len(named) == 1 and not path:
            return [named]
        theorems = scanner.scan_theorems(f"{entry.problem.statement}\n{entry.proof}")
        groups, own_file = [], self._find_file(path)
        if named:
            groups.append(_narrow_candidates(named, entry, {t.signature for t in theorems}))
        directory_matches = self._by_id.get(path[-2], []) if path else []
        covered_names = {candidate.theorem_name for candidate in named}
        for theorem in theorems if path or not named else ():
            if not theorem.name or theorem.name in covered_names:
                continue
            candidates = (
                own_file.get(theorem.name)
                or [other for other in directory_matches if other.theorem_name == theorem.name]
                or self._by_signature.get((theorem.name, theorem.signature))
                # A helper lemma may have the name of a problem in another file.
                or (None if own_file else self._by_theorem.get(theorem.name))
            )
            if candidates:
                groups.append(_narrow_candidates(candidates, entry, {theorem.signature}))
        return groups or (list(own_file.values()) if len(own_file) == 1 else [])

    def pair_proof(self, entry: Entry, path: LeanPath) -> Iterator[Entry]:
        """Yield `entry` once for each problem that it is a proof of, or as an invalid entry."""
        source, groups = entry.problem.source, self._find_groups(entry, path)
        matches: dict[str, _IndexedProblem] = {}
        ambiguous_ids: dict[str, None] = {}
        for group in groups:
            # A set may list one problem in several splits.
            first_key = group[0].problem.get_content_key()
            if len(group) == 1 or (
                not group[0].problem.id_from_path
                and all(other.problem.get_content_key() == first_key for other in group)
            ):
                matches |= {candidate.problem.id: candidate for candidate in group}
            else:
                ambiguous_ids |= dict.fromkeys(candidate.problem.id for candidate in group)
        withheld_names = dict.fromkeys(entry.withheld_neighbors)
        for theorem in scanner.scan_theorems(entry.proof or "") if self._withheld_names else ():
            if theorem.name in self._withheld_names:
                withheld_names[theorem.name] = None
        for problem, theorem_name, _ in matches.values():
            update = {
                "problem": problem.model_copy(update={"source": source}),
                "withheld_neighbors": [name for name in withheld_names if name != theorem_name],
            }
            yield entry.model_copy(update=update)
        if ambiguous_ids:
            message = (
                f"{source}: the proof fits {len(ambiguous_ids)} problems of --problems, such as "
                f"{', '.join(list(ambiguous_ids)[:_MAX_LISTED_IDS])}; repeat the statement of "
                "one, or use its id or the path of its file"
            )
            verdict = Verdict(status="invalid", reason="ambiguous_problem", message=message)
            problem = entry.problem.model_copy(update={"id": source, "id_from_path": True})
            yield entry.model_copy(update={"problem": problem, "input_error": verdict})
        elif not matches:
            message = "no problem in --problems has this id, or a theorem that the proof states"
            verdict = Verdict(status="invalid", reason="no_problem", message=message)
            yield entry.model_copy(update={"input_error": verdict})
