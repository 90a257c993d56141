"""Converts a PDF to a stored document."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from ragsolver.errors import UsageError
from ragsolver.retrieval.pdf import cards, entries, margins, metadata, pairs, scans, store
from ragsolver.retrieval.pdf.annotate import Annotator
from ragsolver.retrieval.pdf.config import load_pdf_config
from ragsolver.retrieval.pdf.labels import LabelParser
from ragsolver.retrieval.pdf.sandbox import SandboxedPdf
from ragsolver.settings import Settings

_logger = logging.getLogger(__name__)


def ingest_pdf(
    settings: Settings,
    path: Path,
    *,
    key: str | None = None,
    title: str | None = None,
    authors: str | None = None,
    year: int | None = None,
    license: str | None = None,
    redistributable: bool = False,
    replace: bool = False,
    annotator: Annotator | None = None,
) -> tuple[Path, store.Document]:
    """Store the cards of the PDF at `path`, and return the document with its directory."""
    config = load_pdf_config()
    pdf = SandboxedPdf(settings, path, config.limits)
    key = metadata.create_slug(key or path.stem) or pdf.sha256[:12]
    if not replace:
        store.require_unused_key(settings, key)

    fields, pages = pdf.parse_pages()
    if damaged_numbers := [page.number for page in pages if page.damaged]:
        _logger.info(
            "%s is damaged: %d pages, from page %d, may lack text",
            path,
            len(damaged_numbers),
            damaged_numbers[0],
        )
    elif fields.repaired:
        _logger.info(f"{path} is damaged and was read as far as it could be repaired")
    body_size = entries.estimate_body_size(pages)
    scans.transcribe_scans(settings, pdf, pages, body_size, annotator, config.prompts.page)
    label_parser = LabelParser(config.words, body_size)
    rows = [*margins.remove_margin_rows(pages, label_parser)]
    problem_pairs = pairs.pair_entries(entries.segment_entries(rows, label_parser), label_parser)
    if not problem_pairs:
        raise UsageError(
            f"{path} has no problem that can be recognized: no line begins with a label such as "
            "`Problem 1`, `Problema 1`, `A1.` or `1.`"
        )

    title = title or metadata.infer_title(fields, pages, body_size) or path.stem
    with TemporaryDirectory() as figure_directory:
        document = store.Document(
            key=key,
            title=title,
            authors=fields.author[:300] if authors is None else authors,
            year=year or metadata.infer_year(title, fields),
            license=license,
            redistributable=redistributable,
            sha256=pdf.sha256,
            cards=cards.build_cards(
                settings, pdf, problem_pairs, Path(figure_directory), annotator, config.prompts
            ),
        )
        return store.save_document(
            settings, document, Path(figure_directory), replace=replace
        ), document
