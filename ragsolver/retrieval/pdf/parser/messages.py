"""The parser's output records. Lengths are in points, from a page's top left."""

from dataclasses import dataclass

Box = tuple[float, float, float, float]

READY_LINE = b"ready\n"
# The parser rejects the file, and the last line of stderr gives the cause.
REJECTED_EXIT_CODE = 2


def merge_boxes(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


@dataclass(slots=True)
class Row:
    """A line of text, or a figure if `text` is empty."""

    page: int
    box: Box
    text: str = ""
    baseline: float = 0
    size: float = 0
    # Whether it begins in bold; None for a model's transcription, which shows no fonts.
    bold: bool | None = False
    all_bold: bool = False
    italic: bool = False
    formula: bool = False
    frame: Box | None = None
    # The index, in reading order, of the column or full-width region that contains it.
    block: int = 0
    indent: float = 0


@dataclass(slots=True)
class Page:
    number: int
    box: Box
    rows: list[Row]
    scanned: bool
    damaged: bool


@dataclass(slots=True)
class Metadata:
    title: str
    author: str
    created: str
    repaired: bool
