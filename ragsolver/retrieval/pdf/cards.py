"""Builds a card from each pair: its text, its cropped figures and a model's annotations."""

import re
from dataclasses import dataclass
from functools import reduce
from hashlib import sha256
from itertools import groupby
from pathlib import Path

from ragsolver.retrieval.pdf.annotate import (
    MAX_PROMPT_CHARACTERS,
    Annotator,
    Description,
    Summary,
    Transcription,
)
from ragsolver.retrieval.pdf.config import AnnotationPrompts
from ragsolver.retrieval.pdf.pairs import ProblemPair
from ragsolver.retrieval.pdf.parser.messages import Row, merge_boxes
from ragsolver.retrieval.pdf.sandbox import Region, SandboxedPdf
from ragsolver.retrieval.pdf.store import Card, Figure
from ragsolver.settings import Settings
from ragsolver.support.progress import create_progress_bar

_LINE_END_HYPHEN = re.compile(r"(?<=[a-záéíóúñ]{2})-\n(?=[a-záéíóúñ]{2})")


def _split_passages(rows: list[Row]) -> list[list[Row]]:
    """Group the text rows by page and column."""
    text_rows = (row for row in rows if row.text)
    return [[*passage] for _, passage in groupby(text_rows, lambda row: (row.page, row.block))]


def _get_region(rows: list[Row]) -> Region:
    return rows[0].page, reduce(merge_boxes, (row.box for row in rows))


def _has_formula(passage: list[Row]) -> bool:
    return any(row.formula for row in passage)


def _list_page_numbers(rows: list[Row]) -> list[int]:
    return sorted({row.page for row in rows})


@dataclass
class _CardBuilder:
    annotator: Annotator | None
    prompts: AnnotationPrompts
    images: dict[Region, Path]

    def build_text(self, rows: list[Row]) -> str:
        return _LINE_END_HYPHEN.sub(
            "", "\n".join(map(self._transcribe_passage, _split_passages(rows)))
        )

    def _transcribe_passage(self, rows: list[Row]) -> str:
        text = "\n".join(row.text for row in rows)
        if not self.annotator or not _has_formula(rows) or len(text) > MAX_PROMPT_CHARACTERS:
            return text
        png = (
            self.images[_get_region(rows)].read_bytes() if self.annotator.supports_images else None
        )
        subject = f"formulas for a passage of page {rows[0].page}"
        answer = self.annotator.request_annotation(
            subject, Transcription, self.prompts.formulas, png, text=text
        )
        return (answer and answer.text.strip()) or text

    def build_figure(self, row: Row, problem: str) -> Figure:
        path, answer = self.images[_get_region([row])], None
        if self.annotator and self.annotator.supports_images:
            subject = f"description of a figure on page {row.page}"
            answer = self.annotator.request_annotation(
                subject, Description, self.prompts.figure, path.read_bytes(), problem=problem
            )
        return Figure(path=path.name, page=row.page, **(answer.model_dump() if answer else {}))

    def build_card(self, pair: ProblemPair) -> Card:
        problem, solution = self.build_text(pair.problem), self.build_text(pair.solution)
        rows = pair.problem + pair.solution
        subject = f"summary of problem {pair.item} on page {rows[0].page}"
        summary = self.annotator and self.annotator.request_annotation(
            subject, Summary, self.prompts.card, None, problem=problem, solution=solution
        )
        return Card(
            item=pair.item,
            section=" / ".join(pair.section),
            pages=_list_page_numbers(pair.problem or pair.solution),
            problem=problem,
            solution=solution,
            solution_pages=_list_page_numbers(pair.solution),
            figures=[self.build_figure(row, problem) for row in rows if not row.text],
            **(summary.model_dump() if summary else {}),
        )


def build_cards(
    settings: Settings,
    pdf: SandboxedPdf,
    pairs: list[ProblemPair],
    directory: Path,
    annotator: Annotator | None,
    prompts: AnnotationPrompts,
) -> list[Card]:
    """Return the cards, and write their figures to `directory`."""
    parts = [part for pair in pairs for part in (pair.problem, pair.solution)]
    regions = {_get_region([row]) for part in parts for row in part if not row.text}
    if annotator and annotator.supports_images:
        regions |= {
            _get_region(p) for part in parts for p in _split_passages(part) if _has_formula(p)
        }
    images = {}
    for region, png in pdf.render_regions(sorted(regions)):
        images[region] = directory / f"{sha256(png).hexdigest()[:24]}.png"
        images[region].write_bytes(png)
    builder = _CardBuilder(annotator, prompts, images)
    progress = create_progress_bar(settings, "cards", iterable=pairs, leave=False)
    return list(map(builder.build_card, progress))
