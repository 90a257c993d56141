"""Segments a document's rows into entries: a label and the rows after it, under its headings."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ragsolver.retrieval.pdf.labels import Label, LabelParser, normalize_item, split_item
from ragsolver.retrieval.pdf.parser.messages import Page, Row

_logger = logging.getLogger(__name__)

_DOT_LEADERS = re.compile(r"(?:\. ?){6}\s*\d{1,4}$")
_WORD = re.compile(r"[^\W\d_]{3}")
# Labels are aligned on the right, so 10 starts this much further left than 9.
_INDENT_TOLERANCE = 8

_LabeledRow = tuple[Row, Label | None]


@dataclass(eq=False)
class LabeledEntry:
    label: Label
    first_row: Row
    section: tuple[str, ...]
    # Whether it is in a solutions section. It may still repeat its problem before `solution`.
    is_in_solutions: bool
    body: list[Row] = field(default_factory=list)
    solution: list[Row] | None = None
    # Whether the solution was started only by the end of a frame that may be a title bar.
    is_solution_inferred: bool = False

    def add_row(self, row: Row) -> None:
        (self.body if self.solution is None else self.solution).append(row)


def _get_modal_size(rows: Iterable[Row]) -> float:
    sizes: Counter[float] = Counter()
    for row in rows:
        sizes[round(row.size, 1)] += len(row.text)
    return max(sizes, key=sizes.__getitem__, default=0)


def estimate_body_size(pages: list[Page]) -> float:
    """Return the font size of body text. Pages of listings in small print may outnumber it."""
    text_pages = [page for page in pages if sum(len(row.text) for row in page.rows) > 500]
    sizes = sorted(_get_modal_size(page.rows) for page in text_pages)
    if sizes:
        return sizes[len(sizes) * 3 // 4]
    return _get_modal_size(row for page in pages for row in page.rows) or 10


def _parse_labels(rows: list[Row], labels: LabelParser) -> list[_LabeledRow]:
    """If a kind of label is usually bold, a plain one is a reference or a list item."""
    labeled_rows = [(row, labels.parse_label(row)) for row in rows]
    counts = Counter((label.kind, row.bold) for row, label in labeled_rows if label)
    bold_kinds = {
        kind for kind in ("problem", "number") if counts[kind, True] > counts[kind, False]
    }
    return [
        (row, None if label and label.kind in bold_kinds and row.bold is False else label)
        for row, label in labeled_rows
    ]


def _leaves_frame(entry: LabeledEntry, row: Row) -> bool:
    """Return whether `row` is the first after a framed statement, and so starts its solution."""
    if not (entry.first_row.frame and entry.body and row.text) or entry.label.kind != "problem":
        return False
    last = next((other for other in reversed(entry.body) if other.text), entry.first_row)
    return not row.frame or (row.page == last.page and row.frame != last.frame)


class _EntrySegmenter:
    def __init__(self, labels: LabelParser) -> None:
        self.labels, self.body_size = labels, labels.body_size
        # The pages of solutions that follow no problem.
        self.orphan_solution_pages: list[int] = []
        self.entries: list[LabeledEntry] = []
        self.current_entry: LabeledEntry | None = None
        self.headings: list[Row] = []
        self.previous_row: Row | None = None
        # The last item of a numbered list within the current entry.
        self.nested_item: tuple[int, Row] | None = None

    def process_row(self, row: Row, label: Label | None, next_row: _LabeledRow) -> None:
        if self._is_contents(row):
            return
        if self._is_heading(row, label, next_row):
            self._push_heading(row)
        elif self.headings and self.labels.ignored.search(self.headings[-1].text):
            pass
        elif label and self._starts_entry(row, label):
            self._start_entry(row, label)
        elif entry := self.current_entry:
            starts_solution = (label and label.kind == "solution") or self._is_plural_label(row)
            if starts_solution and entry.is_solution_inferred:
                # The first frame was only the title bar of the statement.
                entry.body, entry.solution = entry.body + (entry.solution or []), None
            if entry.solution is None and (starts_solution or _leaves_frame(entry, row)):
                is_title = all(other.box == entry.first_row.box for other in entry.body)
                entry.is_solution_inferred = not starts_solution and bool(row.frame or is_title)
                entry.solution = []
            entry.add_row(row)
        elif label and label.kind == "solution":
            self.orphan_solution_pages.append(row.page)
        if row.text:
            self.previous_row = row

    def _is_large(self, row: Row) -> bool:
        return row.size > (1.08 if row.bold else 1.3) * self.body_size

    def _is_contents(self, row: Row) -> bool:
        is_under_contents = self.headings and self.labels.contents.search(self.headings[-1].text)
        is_contents_line = (
            is_under_contents
            and not self.current_entry
            and row.text[-1:].isdigit()
            and not self._is_large(row)
        )
        return bool(is_contents_line or _DOT_LEADERS.search(row.text))

    def _follows_unsolved_problems(self) -> bool:
        """Return whether the last two problems have no solution, so that theirs may follow."""
        last_entries = self.entries[-2:]
        return len(last_entries) == 2 and all(
            entry.solution is None and not entry.is_in_solutions for entry in last_entries
        )

    def _is_plural_label(self, row: Row) -> bool:
        """Return whether `row` is `Solutions:` under a single problem."""
        is_plural = row.text.endswith(":") and self.labels.solutions.fullmatch(row.text[:-1])
        return bool(is_plural and self.current_entry and not self._follows_unsolved_problems())

    def _is_heading(self, row: Row, label: Label | None, next_row: _LabeledRow) -> bool:
        if len(row.text) > 100 or not _WORD.search(row.text) or self._is_plural_label(row):
            return False
        if label and (label.kind != "number" or split_item(label.item)[0].isalpha()):
            return False
        if self._is_large(row) or (label and row.size > 1.15 * self.body_size):
            # A smaller heading divides an entry that began with a larger one.
            return not (
                self.current_entry
                and self._get_entry_heading_size() > row.size + 0.5
                and not self._is_part_heading(row)
            )
        name = row.text.strip(" .:0123456789")
        if self.labels.solutions.fullmatch(name) or self.labels.problems.fullmatch(name):
            return name[0].isupper()
        is_prominent = (row.all_bold or row.size > 1.15 * self.body_size) and not (
            label or row.formula
        )
        is_short = len(row.text) < 60 and row.text[-1] not in ".:?"
        return is_prominent and is_short and self._may_start_entry(*next_row)

    def _may_start_entry(self, row: Row, label: Label | None) -> bool:
        if not label or label.kind != "number" or not self.current_entry:
            return label is not None and label.kind != "solution"
        return self.current_entry.label.kind == "number" and self._is_aligned(
            row, self.current_entry.first_row
        )

    def _get_entry_heading_size(self) -> float:
        """Return the font size of the heading that names the current entry."""
        assert self.current_entry
        is_named_by_heading = self.current_entry.first_row.frame and self.headings
        return max(
            self.current_entry.first_row.size, self.headings[-1].size if is_named_by_heading else 0
        )

    def _is_part_heading(self, row: Row) -> bool:
        return bool(self.labels.solutions.search(row.text) or self.labels.problems.search(row.text))

    def _push_heading(self, row: Row) -> None:
        self.current_entry = None
        stack, previous = self.headings, self.previous_row
        while stack and stack[-1].size < row.size - 0.5:
            stack.pop()
        if stack and stack[-1].size < row.size + 0.5:
            last = stack[-1]
            is_adjacent = previous and (previous.page, previous.box) == (last.page, last.box)
            if is_adjacent and self._is_next_line(row):
                row = replace(row, text=f"{stack.pop().text} {row.text}"[:300])
            elif not (is_adjacent and self.labels.solutions.search(last.text)):
                stack.pop()
        stack.append(row)
        del stack[:-8]

    def _is_next_line(self, row: Row) -> bool:
        """Return whether only normal line spacing separates `row` from the previous row."""
        last = self.previous_row
        is_same_page = last is not None and last.page == row.page
        return bool(last and is_same_page and 0 < row.baseline - last.baseline < 1.45 * row.size)

    def _is_in_solutions_part(self) -> bool:
        for heading in reversed(self.headings):
            if self._is_part_heading(heading):
                return self._is_solutions_heading(heading.text)
        return False

    def _is_solutions_heading(self, heading: str) -> bool:
        """True for `Solutions to the problems`, and false for `Problems and solutions`."""
        solutions, problems = self.labels.solutions, self.labels.problems
        match = solutions.search(heading)
        return bool(match and not problems.search(heading[: match.start()]))

    def _starts_entry(self, row: Row, label: Label) -> bool:
        entry = self.current_entry
        if label.kind == "number":
            return self._is_next_number(row, label)
        if label.kind == "answer":
            return True
        if label.kind == "problem":
            # `Problem 3` as a heading and then `Problem statement` begin one entry.
            if entry and not label.item and not entry.body and entry.solution is None:
                entry.first_row = replace(entry.first_row, frame=row.frame)
                return False
            # An example within a solution is part of it.
            return bool(label.item or row.bold or not entry)
        if not label.item:
            return False
        if not entry or entry.label.kind == "solution":
            return (
                not entry
                or split_item(label.item) > split_item(entry.label.item)
                or row.bold is True
            )
        return self._follows_unsolved_problems() and normalize_item(label.item) != normalize_item(
            entry.label.item
        )

    def _is_next_number(self, row: Row, label: Label) -> bool:
        """Return whether a bare number starts an entry, not a list item or a sentence's end."""
        series, number = split_item(label.item)
        entry = self.current_entry
        if not entry:
            last = split_item(self.entries[-1].label.item) if self.entries else ("", 0)
            is_successor = number == 1 or (series, number - 1) == last
            return bool(row.bold or is_successor or self._is_in_solutions_part())
        if entry.label.kind != "number":
            return False
        first_row = entry.first_row
        if row.bold and first_row.bold:
            return self._is_aligned(row, first_row, 3 * _INDENT_TOLERANCE)
        last_series, last_number = split_item(entry.label.item)
        step = number - last_number if series == last_series else number
        is_nested_item = (
            self.nested_item
            and number == self.nested_item[0] + 1
            and abs(row.box[0] - self.nested_item[1].box[0]) < abs(row.box[0] - first_row.box[0])
        )
        is_skip_after_gap = 1 < step <= 3 and series == last_series and not self._is_next_line(row)
        if (
            self._is_aligned(row, first_row)
            and not is_nested_item
            and not first_row.bold
            and (step == 1 or is_skip_after_gap)
        ):
            return True
        self.nested_item = number, row
        return False

    @staticmethod
    def _is_aligned(row: Row, first_row: Row, tolerance: float = _INDENT_TOLERANCE) -> bool:
        return (
            row.indent < first_row.indent + tolerance
            or abs(row.box[0] - first_row.box[0]) < tolerance
        )

    def _start_entry(self, row: Row, label: Label) -> None:
        section = tuple(h.text for h in self.headings if not self.labels.contents.search(h.text))
        if not label.item and self.headings and self.previous_row is self.headings[-1]:
            # The heading just above names it, as in `§2.1 IMO 2020/4`.
            names = re.findall(r"\S*\d[^\s,]*", self.headings[-1].text)
            label = replace(label, item=names[-1].strip("§.") if names else "")
        is_in_solutions = label.kind in ("solution", "answer") or self._is_in_solutions_part()
        self.current_entry = LabeledEntry(label, row, section, is_in_solutions)
        self.nested_item = None
        if label.rest:
            self.current_entry.add_row(replace(row, text=label.rest))
        self.entries.append(self.current_entry)


def segment_entries(rows: list[Row], labels: LabelParser) -> list[LabeledEntry]:
    segmenter, labeled_rows = _EntrySegmenter(labels), _parse_labels(rows, labels)
    for (row, label), next_row in zip(
        labeled_rows, labeled_rows[1:] + labeled_rows[-1:], strict=True
    ):
        segmenter.process_row(row, label, next_row)
    if pages := segmenter.orphan_solution_pages:
        _logger.info(
            "Solutions that follow no problem are left out: %d, from page %d", len(pages), pages[0]
        )
    return segmenter.entries
