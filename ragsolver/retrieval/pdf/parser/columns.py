"""Sorts a page's rows into reading order, in one column or two."""

from itertools import groupby

from . import text
from .messages import Box, Row


def _find_gutter(rows: list[Row], page: Box) -> float | None:
    """Return the x between two columns: little text crosses it, and prose starts to its right."""

    def count_crossing_characters(x: float) -> int:
        return sum(len(row.text) for row in rows if row.box[0] < x < row.box[2])

    width = page[2]
    x = min(
        (width * (0.5 + step / 200) for step in sorted(range(-20, 21), key=abs)),
        key=count_crossing_characters,
    )
    prose_rows = [row for row in rows if len(row.text) >= 15]
    if (
        3 * count_crossing_characters(x) < sum(len(row.text) for row in rows)
        and any(row.box[2] <= x for row in prose_rows)
        and any(x <= row.box[0] < x + width / 8 for row in prose_rows)
    ):
        return x
    return None


def _is_stacked(previous: Row, row: Row) -> bool:
    """Return whether `row` is a stacked part of a formula that starts in `previous`."""
    is_near = abs(row.baseline - previous.baseline) < 2.5 * row.size
    return is_near and row.box[0] > previous.box[0] and not text.WORD.search(row.text)


def sort_reading_order(rows: list[Row], page: Box) -> list[Row]:
    gutter = _find_gutter(rows, page)

    def get_column(row: Row) -> int:
        """Return 0 for the full width, 1 for the left column and 2 for the right."""
        if gutter is None or row.box[0] < gutter < row.box[2]:
            return 0
        return 1 if row.box[2] <= gutter else 2

    # Sorting by height would scatter a displayed formula, so its parts keep the file's order.
    groups: list[list[Row]] = []
    for row in text.join_rows(rows, lambda a, b: get_column(a) == get_column(b)):
        previous = groups[-1][-1] if groups else None
        if previous and get_column(previous) == get_column(row) and _is_stacked(previous, row):
            groups[-1].append(row)
        else:
            groups.append([row])
    rows = [row for group in sorted(groups, key=lambda group: group[0].baseline) for row in group]
    sorted_rows = [
        row
        for _, band in groupby(rows, lambda row: get_column(row) == 0)
        for row in sorted(band, key=get_column)
    ]
    left_edges: dict[int, float] = {}
    for row in sorted(sorted_rows, key=lambda row: (not row.text, row.box[0])):
        row.indent = row.box[0] - left_edges.setdefault(get_column(row), row.box[0])
    for block, (_, block_rows) in enumerate(groupby(sorted_rows, get_column)):
        for row in block_rows:
            row.block = block
    return sorted_rows
