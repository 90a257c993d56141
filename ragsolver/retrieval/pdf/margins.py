"""Removes running headers, footers, page numbers and logos."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator

from ragsolver.retrieval.pdf.labels import LabelParser
from ragsolver.retrieval.pdf.parser.messages import Page, Row

_MARGIN_FRACTION = 0.15
_PAGE_NUMBER = re.compile(r"^\W*(\d{1,4})\b|\b(\d{1,4})\W*$")


def _get_margin_rows(page: Page) -> list[Row]:
    """Return the rows of the top line and the bottom line, if those lie in a margin."""
    baselines = [row.baseline for row in page.rows if row.text]
    top = min(min(baselines, default=0) + 3, _MARGIN_FRACTION * page.box[3])
    bottom = max(max(baselines, default=0) - 3, (1 - _MARGIN_FRACTION) * page.box[3])
    return [row for row in page.rows if not top < row.baseline < bottom]


def _compute_fingerprints(row: Row) -> Iterator[Hashable]:
    """Yield the values that a running row repeats on other pages: its text, or its page offset."""
    height = round(row.baseline / 4)
    yield height, re.sub(r"\d+", "0", row.text), round(row.size)
    for match in _PAGE_NUMBER.finditer(row.text):
        yield height, int(match[1] or match[2]) - row.page


def remove_margin_rows(pages: list[Page], label_parser: LabelParser) -> Iterator[Row]:
    """Yield the rows of `pages` in order, without the running ones."""
    margin_rows = [
        row
        for page in pages
        for row in _get_margin_rows(page)
        if row.size < 1.1 * label_parser.body_size and not label_parser.parse_label(row)
    ]
    counts = Counter(
        fingerprint for row in margin_rows for fingerprint in set(_compute_fingerprints(row))
    )
    min_count = 2 if len(pages) <= 4 else 3
    removed_ids = {
        id(row)
        for row in margin_rows
        if row.text == str(row.page)
        or any(counts[fingerprint] >= min_count for fingerprint in _compute_fingerprints(row))
    }
    return (row for page in pages for row in page.rows if id(row) not in removed_ids)
