"""Finds figures among a page's images and vector paths, and excludes frames and rules."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pymupdf

from .messages import Box, Row, merge_boxes
from .text import WORD

_MIN_SIDE_POINTS = 20
_MAX_LABEL_DISTANCE = 12
_SENTENCE = re.compile(rf"{WORD.pattern}|\w[.;,]$")
_NUMBERED = re.compile(r"\w{1,4}[.):](\s|$)")


@dataclass
class _Shape:
    box: Box
    # Only horizontal and vertical strokes, as in tables and boxed answers.
    is_rectilinear: bool


def compute_area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _intersect_boxes(a: Box, b: Box) -> Box:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def _are_adjacent(a: Box, b: Box, max_x_gap: float, max_y_gap: float) -> bool:
    left, top, right, bottom = _intersect_boxes(a, b)
    return left - right <= max_x_gap and top - bottom <= max_y_gap


def _contains_row(box: Box, row: Row, margin: float = 2) -> bool:
    return (
        box[0] - margin <= row.box[0]
        and row.box[2] <= box[2] + margin
        and box[1] - margin <= row.baseline - row.size / 3 <= box[3] + margin
    )


def _extract_shapes(page: pymupdf.Page) -> Iterator[_Shape]:
    clips: list[tuple[int, Box]] = [(-1, tuple(page.rect))]
    for path in page.get_cdrawings(extended=True):
        while clips[-1][0] >= path["level"]:
            clips.pop()
        if path["type"] == "clip":
            clips.append((path["level"], _intersect_boxes(clips[-1][1], path["scissor"])))
        elif path["type"] != "group" and not (path["type"] == "f" and _is_white(path.get("fill"))):
            box = _intersect_boxes(clips[-1][1], path["rect"])
            is_rectilinear = all(
                kind == "re"
                or (kind == "l" and min(abs(a - b) for a, b in zip(*points, strict=True)) < 0.1)
                for kind, *points in path["items"]
            )
            if box[0] <= box[2] and box[1] <= box[3]:
                yield _Shape(box, is_rectilinear)


def _is_white(colour: tuple[float, ...] | None) -> bool:
    return min(colour or (0,)) > 0.99


def _cluster_shapes(shapes: Iterable[_Shape], max_x_gap: float, max_y_gap: float) -> list[_Shape]:
    clusters: list[_Shape] = []
    for shape in shapes:
        while neighbors := [
            other for other in clusters if _are_adjacent(shape.box, other.box, max_x_gap, max_y_gap)
        ]:
            for other in neighbors:
                clusters.remove(other)
                shape = _Shape(
                    merge_boxes(shape.box, other.box), shape.is_rectilinear and other.is_rectilinear
                )
        clusters.append(shape)
    return clusters


def _is_frame(box: Box, word_rows: list[Row]) -> bool:
    """Return whether `box` encloses a line of prose, or is wide with left-aligned text."""
    width, inner_rows = box[2] - box[0], [row for row in word_rows if _contains_row(box, row)]
    left_aligned_count = sum(1 for row in inner_rows if row.box[0] - box[0] < 20)
    is_strip = width > 3 * (box[3] - box[1])
    return (width > 250 and left_aligned_count >= (1 if is_strip else 2)) or any(
        width > 100 and row.box[2] - row.box[0] > 0.4 * width and len(WORD.findall(row.text)) >= 4
        for row in inner_rows
    )


def _extract_frames(shapes: Iterable[_Shape], rows: list[Row]) -> Iterator[_Shape]:
    """Set each row's outermost `frame`, and yield the shapes that are not frames."""
    word_rows = [row for row in rows if WORD.search(row.text)]
    for shape in shapes:
        if not _is_frame(shape.box, word_rows):
            yield shape
            continue
        for row in rows:
            if _contains_row(shape.box, row) and (
                not row.frame or compute_area(row.frame) < compute_area(shape.box)
            ):
                row.frame = shape.box


def _is_figure(shape: _Shape, rows: list[Row]) -> bool:
    left, top, right, bottom = shape.box
    inner_rows = [row for row in rows if _contains_row(shape.box, row)]
    text_area = sum(compute_area(_intersect_boxes(shape.box, row.box)) for row in inner_rows)
    is_banner = any(WORD.search(row.text) and bottom - top < 3.5 * row.size for row in inner_rows)
    # A boxed fraction is about as high as three lines.
    is_boxed_text = shape.is_rectilinear and any(
        compute_area(_intersect_boxes(shape.box, row.box)) for row in rows
    )
    is_large = right - left >= _MIN_SIDE_POINTS and bottom - top >= _MIN_SIDE_POINTS * (
        2 if is_boxed_text else 1
    )
    return (
        is_large
        and not is_banner
        and text_area < (0.3 if shape.is_rectilinear else 0.6) * compute_area(shape.box)
    )


def add_figure_rows(page: pymupdf.Page, images: list[Box], rows: list[Row]) -> list[Row]:
    """Return `rows` with one more for each figure, and without the figures' labels."""
    page_box = tuple(page.rect)
    shapes = [
        *_extract_shapes(page),
        *(_Shape(_intersect_boxes(box, page_box), False) for box in images),
    ]
    # A shape that fills the page is its background, or the scan under recognized text.
    shapes = [shape for shape in shapes if compute_area(shape.box) < 0.8 * compute_area(page_box)]
    parts = _extract_frames(_cluster_shapes(_extract_frames(shapes, rows), 3, 3), rows)
    figure_rows = []
    for shape in _cluster_shapes((part for part in parts if _is_figure(part, rows)), 8, 3):
        box, remaining_rows = shape.box, []
        for row in rows:
            is_label = (
                _contains_row(shape.box, row, _MAX_LABEL_DISTANCE + row.size)
                and _are_adjacent(shape.box, row.box, _MAX_LABEL_DISTANCE, _MAX_LABEL_DISTANCE / 2)
                and (_contains_row(shape.box, row) or not _SENTENCE.search(row.text))
                and not _NUMBERED.match(row.text)
            )
            if is_label:
                box = merge_boxes(box, row.box)
            # The cells of a table are worth searching.
            if not is_label or (shape.is_rectilinear and _contains_row(shape.box, row)):
                remaining_rows.append(row)
        rows = remaining_rows
        figure_rows.append(Row(page.number + 1, box, baseline=(box[1] + box[3]) / 2))
    return rows + figure_rows
