"""Pairs problems with solutions by number, also when numbers restart in every section."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from os.path import commonprefix

from rapidfuzz import fuzz

from ragsolver.retrieval.pdf.entries import LabeledEntry
from ragsolver.retrieval.pdf.labels import LabelParser, normalize_item, split_item
from ragsolver.retrieval.pdf.parser.messages import Row


@dataclass(eq=False)
class ProblemPair:
    item: str
    section: tuple[str, ...]
    problem: list[Row]
    solution: list[Row]


# Entries numbered in one sequence, by their items.
_Sequence = dict[str, LabeledEntry]


def _split_sequences(entries: Iterable[LabeledEntry]) -> list[_Sequence]:
    sequences: list[_Sequence] = []
    previous_position = ("", 0)
    for entry in entries:
        item, position = normalize_item(entry.label.item), split_item(entry.label.item)
        if (
            not sequences
            or item in sequences[-1]
            or (position[0] == previous_position[0] and position[1] < previous_position[1])
        ):
            sequences.append({})
        sequences[-1][item], previous_position = entry, position
    return sequences


def _get_text_prefix(rows: list[Row]) -> str:
    return "".join(filter(str.isalnum, "".join(row.text for row in rows[:20])))[:200].lower()


def _restates_problem(entry: LabeledEntry, problem: list[Row]) -> bool:
    return (
        bool(entry.solution)
        and fuzz.ratio(_get_text_prefix(entry.body), _get_text_prefix(problem)) > 80
    )


def _get_section_title(sequence: _Sequence, labels: LabelParser) -> str:
    """Return the innermost heading's topic: `algebra` for `4.2 Solutions: Algebra`."""
    for heading in reversed(next(iter(sequence.values())).section):
        words = labels.problems.sub("", labels.solutions.sub("", heading.lstrip("§0123456789. ")))
        if title := " ".join(re.findall(r"\w{4,}|\d+|\b[A-Z]+\b", words)).lower():
            return title
    return ""


def _index_by_unique_title(sequences: list[_Sequence], labels: LabelParser) -> dict[str, _Sequence]:
    sequences_by_title: dict[str, list[_Sequence]] = {}
    for sequence in sequences:
        sequences_by_title.setdefault(_get_section_title(sequence, labels), []).append(sequence)
    return {title: group[0] for title, group in sequences_by_title.items() if len(group) == 1}


def _match_solutions(
    problems: list[_Sequence], solutions: list[_Sequence], labels: LabelParser
) -> dict[LabeledEntry, LabeledEntry]:
    """Map each solution to its problem. Sections are matched by title, or else in order."""
    sequences_by_title = _index_by_unique_title(problems, labels)
    matches: dict[LabeledEntry, LabeledEntry] = {}
    # Indexing from the end skips a numbered preface; `%` allows for an answer key.
    for index, sequence in enumerate(solutions, len(problems) - len(solutions)):
        target = (
            sequences_by_title.get(_get_section_title(sequence, labels))
            or problems[index % len(problems)]
        )
        # A sequence that states its own problems does not solve an earlier list of rules.
        has_statements = 2 * sum(
            1 for entry in sequence.values() if entry.body and entry.solution
        ) > len(sequence)
        for item, solution in sequence.items():
            problem = target.get(item)
            if problem and (
                not has_statements
                or problem.label.kind != "number"
                or _restates_problem(solution, problem.body)
            ):
                matches[solution] = problem
    return matches


def pair_entries(entries: list[LabeledEntry], labels: LabelParser) -> list[ProblemPair]:
    pairs: dict[LabeledEntry, ProblemPair] = {}
    problems: list[_Sequence] = []
    # A problem that still lacks a solution, by the start of its statement.
    unsolved_by_prefix: dict[str, ProblemPair] = {}
    for is_in_solutions, group in groupby(entries, lambda entry: entry.is_in_solutions):
        sequences = _split_sequences(group)
        matches = (
            _match_solutions(problems, sequences, labels) if is_in_solutions and problems else {}
        )
        problems = problems if is_in_solutions else sequences
        for entry in (entry for sequence in sequences for entry in sequence.values()):
            prefix, solution = _get_text_prefix(entry.body), entry.solution or []
            repeated_pair = unsolved_by_prefix.pop(prefix, None) if solution and prefix else None
            if pair := repeated_pair or (pairs.get(matches[entry]) if entry in matches else None):
                is_restated = _restates_problem(entry, pair.problem)
                pair.solution += solution if is_restated else entry.body + solution
            elif is_in_solutions and (not solution or entry.label.kind in ("solution", "answer")):
                pairs[entry] = ProblemPair(
                    entry.label.item, entry.section, [], entry.body + solution
                )
            else:
                pairs[entry] = ProblemPair(entry.label.item, entry.section, entry.body, solution)
                if not solution:
                    unsolved_by_prefix[prefix] = pairs[entry]
    return _strip_common_sections(
        [pair for pair in _drop_preface(pairs) if pair.problem or pair.solution]
    )


def _drop_preface(pairs: dict[LabeledEntry, ProblemPair]) -> list[ProblemPair]:
    """Drop the numbered lists, such as rules, that precede the first certain problem."""
    sequences = _split_sequences(pairs)
    problem_indexes = (
        index
        for index, sequence in enumerate(sequences)
        if any(entry.label.kind != "number" or pairs[entry].solution for entry in sequence.values())
    )
    return [
        pairs[entry]
        for sequence in sequences[next(problem_indexes, 0) :]
        for entry in sequence.values()
    ]


def _strip_common_sections(pairs: list[ProblemPair]) -> list[ProblemPair]:
    """Strip the headings that all pairs share, such as the title, but keep at least one."""
    common_length = len(commonprefix([pair.section for pair in pairs]))
    return [
        replace(pair, section=pair.section[common_length:] or pair.section[-1:]) for pair in pairs
    ]
