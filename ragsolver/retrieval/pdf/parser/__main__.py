"""Reads one line of JSON and then a PDF from stdin, and writes lines to stdout.

With `regions` in the request, each line is a PNG in base 64. Otherwise the first is the metadata
and each further one a page.
"""

import json
import re
import sys
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import asdict
from typing import NoReturn

import pymupdf

from . import columns, figures, text
from .messages import READY_LINE, REJECTED_EXIT_CODE, Box, Metadata, Page

_DPI = 150
_MAX_PIXELS = 2000
_CORRUPTION_WARNING = re.compile("(zlib|syntax|read) error")


def _reject_file(cause: str) -> NoReturn:
    print(f"\n{cause}", file=sys.stderr)
    sys.exit(REJECTED_EXIT_CODE)


def _remove_rotation(page: pymupdf.Page) -> pymupdf.Page:
    if page.rotation:
        page.remove_rotation()
    return page


def _parse_page(page: pymupdf.Page) -> Page:
    rows = text.extract_rows(page)
    images = [tuple(image["bbox"]) for image in page.get_image_info()]
    box, number = tuple(page.rect), page.number + 1
    page_text = "".join(row.text for row in rows)
    is_unmapped = page_text.count("\ufffd") > len(page_text) / 2
    is_covered = sum(map(figures.compute_area, images)) > figures.compute_area(box) / 2
    is_scanned = is_unmapped or (is_covered and len(page_text) < 100)
    rows = (
        []
        if is_scanned
        else columns.sort_reading_order(figures.add_figure_rows(page, images, rows), box)
    )
    # MuPDF continues past a corrupt stream, and only logs it.
    is_damaged = bool(_CORRUPTION_WARNING.search(pymupdf.TOOLS.mupdf_warnings()))
    return Page(number, box, rows, is_scanned, is_damaged)


def _parse_document(document: pymupdf.Document) -> Iterator[bytes]:
    fields = (document.metadata.get(key) or "" for key in ("title", "author", "creationDate"))
    title, author, created = map(text.clean_text, fields)
    yield json.dumps(asdict(Metadata(title, author, created, bool(document.is_repaired)))).encode()
    for page in document:
        yield json.dumps(asdict(_parse_page(_remove_rotation(page)))).encode()


def _render_regions(document: pymupdf.Document, regions: list[tuple[int, Box]]) -> Iterator[bytes]:
    current_number = 0
    for number, box in regions:
        if number != current_number:
            current_number, display_list = (
                number,
                _remove_rotation(document[number - 1]).get_displaylist(),
            )
        clip = (pymupdf.Rect(box) + (-2, -2, 2, 2)) & display_list.rect
        zoom = min(_DPI / 72, _MAX_PIXELS / max(clip.width, clip.height, 1))
        image = display_list.get_pixmap(matrix=pymupdf.Matrix(zoom, zoom), clip=clip, alpha=False)
        yield b64encode(image.tobytes("png"))


def main() -> None:
    stdout = sys.stdout.buffer
    stdout.write(READY_LINE)
    stdout.flush()
    pymupdf.set_messages(stream=sys.stderr)
    pymupdf.TOOLS.mupdf_display_errors(False)
    request = json.loads(sys.stdin.buffer.readline())
    try:
        document = pymupdf.open(stream=sys.stdin.buffer.read(), filetype="pdf")
        if document.needs_pass:
            _reject_file("is encrypted; save a copy without the password, as with `qpdf --decrypt`")
        if not document.is_pdf or not document.page_count:
            _reject_file("is broken: it has no pages")
        if document.page_count > request["pages"]:
            _reject_file(
                f"has {document.page_count} pages, over the limit of {request['pages']}; split it"
            )
        regions = request["regions"]
        for line in (
            _parse_document(document) if regions is None else _render_regions(document, regions)
        ):
            stdout.write(line + b"\n")
        stdout.flush()
    except (MemoryError, RuntimeError, ValueError, pymupdf.mupdf.FzErrorBase) as error:
        if isinstance(error, MemoryError) or "alloc" in f"{error} {error.__cause__}":
            _reject_file(f"needs more memory than the limit of {request['memory_mib']} MiB")
        _reject_file(f"is broken: {error.__cause__ or error}")


if __name__ == "__main__":
    main()
