"""Transcribes pages that contain only an image of their text."""

import logging

from ragsolver.errors import UsageError
from ragsolver.retrieval.pdf.annotate import Annotator, Transcription
from ragsolver.retrieval.pdf.parser.messages import Page, Row
from ragsolver.retrieval.pdf.sandbox import SandboxedPdf
from ragsolver.settings import Settings
from ragsolver.support.progress import create_progress_bar

_logger = logging.getLogger(__name__)


def _create_rows(page: Page, text: str, body_size: float) -> list[Row]:
    # In the middle of the page, no row is mistaken for a running header.
    middle = page.box[3] / 2
    return [
        Row(
            page.number,
            page.box,
            words,
            middle,
            body_size * (1.5 if line[0] == "#" else 1),
            bold=None,
        )
        for line in text.splitlines()
        if (words := " ".join(line.lstrip("#").replace("**", "").split()))
    ]


def transcribe_scans(
    settings: Settings,
    pdf: SandboxedPdf,
    pages: list[Page],
    body_size: float,
    annotator: Annotator | None,
    prompt: str,
) -> None:
    """Set the rows of the scanned `pages`, with the font size `body_size`."""
    has_text = any(row.text for page in pages for row in page.rows)
    scans = {page.number: page for page in pages if page.scanned or not has_text}
    if annotator and annotator.supports_images:
        images = pdf.render_regions([(page.number, page.box) for page in scans.values()])
        for (number, _), png in create_progress_bar(
            settings, "scans", iterable=images, total=len(scans), leave=False
        ):
            if answer := annotator.request_annotation(
                f"text for page {number}", Transcription, prompt, png
            ):
                scans[number].rows = _create_rows(scans[number], answer.text, body_size)
    elif not has_text:
        raise UsageError(
            f"{pdf.path} is image-only: it has no text to extract. Use a model that sees images, "
            "or add a text layer, as with `ocrmypdf`"
        )
    elif scans:
        _logger.info(
            f"{len(scans)} of {len(pages)} pages are image-only and left out, from page "
            f"{min(scans)}; a model that sees images can transcribe them"
        )
