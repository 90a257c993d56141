"""Extracts a page's text as rows. Accents are composed, and `^` and `_` mark scripts."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import pymupdf

from .messages import Row, merge_boxes

# TeX's older fonts print an accent as a character of its own, before its letter.
_ACCENTS = {"´": "\u0301", "`": "\u0300", "˜": "\u0303", "¨": "\u0308", "ˆ": "\u0302"}
_ACCENTED = re.compile(f"([{''.join(_ACCENTS)}]) ?([aeiounAEIOUNı])")
# TeX's bitmap fonts give positions in its Cork encoding, which is Latin-1 but for these.
_CORK_ENCODING = str.maketrans(
    dict(zip("\x10\x11\x13\x14\x15\x16½¾", "“”«»–—¡¿", strict=True))
    | {"\x1b": "ff", "\x1c": "fi", "\x1d": "fl", "\x1e": "ffi", "\x1f": "ffl"}
)
# Control codes, and the pieces from which tall brackets are built.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\uf8e5-\uf8fe]")
WORD = re.compile(r"[^\W\d_A-Z]{3,}")
_BOLD_FONT = re.compile(r"bold|black|demi|-medi|^(cm|sf|ec)(ss)?(bx|sx|b\d)", re.IGNORECASE)
_MATH_FONT = re.compile(r"math|symbol|cmmi|cmsy|cmex|msam|msbm", re.IGNORECASE)
_MATH_SIGN = re.compile("[=<>^_\u0370-\u03ff\u2200-\u22ff]")


def clean_text(text: str) -> str:
    text = _ACCENTED.sub(lambda match: match[2].replace("ı", "i") + _ACCENTS[match[1]], text)
    text = text.replace("\u0338 =", " ≠").replace("\u0338=", "≠")
    return " ".join(unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).split())


def _is_bold(span: dict[str, Any]) -> bool:
    return bool(span["flags"] & pymupdf.TEXT_FONT_BOLD or _BOLD_FONT.search(span["font"]))


def _parse_line(page: int, line: dict[str, Any]) -> Row | None:
    visible_spans = [span for span in line["spans"] if span["text"].strip()]
    if not visible_spans or line["dir"][0] < 0.9:
        return None
    word_spans = [
        span for span in visible_spans if any(map(str.isalnum, span["text"]))
    ] or visible_spans
    max_size = max(span["size"] for span in word_spans)
    main_span = max(word_spans, key=lambda span: (span["size"] > 0.8 * max_size, len(span["text"])))
    size, baseline = main_span["size"], main_span["origin"][1]
    parts: list[tuple[str, str]] = []
    for span in line["spans"]:
        vertical_offset = span["origin"][1] - baseline
        is_script = (
            span["size"] < 0.85 * size
            and abs(vertical_offset) > 0.1 * size
            and span["text"].strip()
        )
        marker = ("_" if vertical_offset > 0 else "^") if is_script else ""
        prefix = parts.pop()[1] if parts and parts[-1][0] == marker else ""
        parts.append((marker, prefix + span["text"]))
    text = clean_text("".join(_format_script(marker, part) for marker, part in parts))
    if not text:
        return None
    return Row(
        page,
        line["bbox"],
        text,
        baseline,
        size,
        bold=_is_bold(word_spans[0]),
        all_bold=all(map(_is_bold, word_spans)),
        italic=bool(word_spans[0]["flags"] & pymupdf.TEXT_FONT_ITALIC),
        formula=bool(_MATH_SIGN.search(text))
        or any(_MATH_FONT.search(s["font"]) for s in visible_spans),
    )


def _format_script(marker: str, text: str) -> str:
    stripped = text.strip()
    return (
        text.replace(stripped, marker + (f"{{{stripped}}}" if len(stripped) > 1 else stripped))
        if marker
        else text
    )


def join_rows(fragments: list[Row], can_join: Callable[[Row, Row], bool]) -> list[Row]:
    """Append each fragment to the previous row, if it continues that line and `can_join`."""
    rows: list[Row] = []
    for fragment in fragments:
        row = rows[-1] if rows else None
        if (
            row
            and row.text
            and fragment.text
            and abs(fragment.baseline - row.baseline) < 0.9 * max(row.size, fragment.size)
            and fragment.box[0] > row.box[0]
            and can_join(row, fragment)
        ):
            if len(fragment.text) > len(row.text):
                row.baseline, row.size = fragment.baseline, fragment.size
            row.box, row.text = merge_boxes(row.box, fragment.box), f"{row.text} {fragment.text}"
            row.all_bold &= fragment.all_bold
            row.formula |= fragment.formula
        else:
            rows.append(fragment)
    return rows


def extract_rows(page: pymupdf.Page) -> list[Row]:
    """Return the rows in the file's order, which keeps the parts of a formula together."""
    blocks = page.get_text("dict", flags=pymupdf.TEXT_MEDIABOX_CLIP)["blocks"]
    lines = [line for block in blocks for line in block["lines"]]
    bitmap_fonts = {name for _, _, kind, name, *_ in page.get_fonts() if kind == "Type3"}
    for span in (span for line in lines for span in line["spans"] if span["font"] in bitmap_fonts):
        span["text"] = span["text"].translate(_CORK_ENCODING)
    fragments = [_parse_line(page.number + 1, line) for line in lines]
    # No gap this narrow is the gutter between two columns.
    return join_rows([*filter(None, fragments)], lambda a, b: b.box[0] - a.box[2] < 0.8 * a.size)
