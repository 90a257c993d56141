"""Segmentation, storage and annotation, with the parser in this process."""

import logging
import os
from contextlib import contextmanager
from functools import partial

import pymupdf
import pytest

from ragsolver import Settings
from ragsolver.errors import SetupError, UsageError
from ragsolver.retrieval.pdf import store
from ragsolver.retrieval.pdf.annotate import Annotator, Description, Summary, Transcription
from ragsolver.retrieval.pdf.ingest import ingest_pdf
from ragsolver.retrieval.pdf.parser import __main__ as parser
from ragsolver.retrieval.pdf.parser.text import clean_text
from ragsolver.retrieval.pdf.sandbox import SandboxedPdf
from tests.support.pdfs import INLINE, PROSE, create_pdf, draw_triangle, insert_scan, write_line


@pytest.fixture
def settings(tmp_path):
    return Settings(cache_directory=tmp_path / "home")


@pytest.fixture
def ingest(settings, monkeypatch, caplog):
    @contextmanager
    def run_parser(pdf, regions):
        document = pymupdf.open(pdf.path)
        yield (
            parser._render_regions(document, regions)
            if regions
            else parser._parse_document(document)
        )

    monkeypatch.setattr(SandboxedPdf, "_run_parser", run_parser)
    caplog.set_level(logging.INFO)
    pymupdf.TOOLS.reset_mupdf_warnings()
    return partial(ingest_pdf, settings)


@pytest.fixture
def create_annotator(settings):
    return partial(Annotator, cache_directory=settings.cache_directory)


@pytest.fixture
def save_pdf(tmp_path):
    def save(document, name="book.pdf", **options):
        document.save(tmp_path / name, **options)
        return tmp_path / name

    return save


@pytest.fixture
def ingest_cards(ingest, save_pdf):
    return lambda document, **options: ingest(save_pdf(document), **options)[1].cards


def get_texts(cards):
    return [(card.item, card.problem, card.solution) for card in cards]


LAYOUTS = {
    "inline": (
        [*INLINE, "*Problem 2* (Peru). Count pears.", "*Answer:* 4", "*Solution:* Count them."],
        [("1", "Show that apples are even.", "Solution. Pair the apples."), ("2", "(Peru). Count pears.", "Answer: 4\nSolution: Count them.")],
    ),
    "several solutions of one problem": (
        ["*Problem 1.* Apples.", "*Solution 1.* Count.", "*Solution 2.* Weigh.", "*Problem 2.* Pears.", "*Solution 1.* Peel."],
        [("1", "Apples.", "Solution 1. Count.\nSolution 2. Weigh."), ("2", "Pears.", "Solution 1. Peel.")],
    ),
    "numbered solutions with no heading": (
        ["Problem 1. Apples.", "Problem 2. Pears.", "Solution 1. Count.", "Solution 2. Peel."],
        [("1", "Apples.", "Count."), ("2", "Pears.", "Peel.")],
    ),
    "solutions that name their problem, out of order": (
        ["*Problem 1.* Apples.", "*Problem 2.* Pears.", "*Solution to Problem 2.* Peel.", "*Solution to Problem 1.* Count."],
        [("1", "Apples.", "Count."), ("2", "Pears.", "Peel.")],
    ),
    "Spanish, with a solution missing": (
        ["*Problema 1.* ¿Cuántas peras?", "*Problema 2.* Halle el área.", "*Problema 3.* Un núme-", "ro primo.", "## Soluciones", "*1.* Son tres.", "*3.* Es dos."],
        [("1", "¿Cuántas peras?", "Son tres."), ("2", "Halle el área.", ""), ("3", "Un número primo.", "Es dos.")],
    ),
    "a shortlist that repeats its problems": (
        ["# Problems", "## Algebra", "*A1.* Find all apples.", "## Geometry", "*G1.* Draw a pear.", "# Solutions", "## Algebra", "*A1.* Find all apples.", "*Solution.* None.", "## Geometry", "*G1.* Draw a pear.", "*Solution 1.* Round."],
        [("A1", "Find all apples.", "Solution. None."), ("G1", "Draw a pear.", "Solution 1. Round.")],
    ),
    "a list within a numbered problem": (
        ["1. Apples, if", "    1. they are red,", "    2. they are ripe.", "Solution: Count.", "2. Pears.", "Solution: Peel."],
        [("1", "Apples, if\n1. they are red,\n2. they are ripe.", "Solution: Count."), ("2", "Pears.", "Solution: Peel.")],
    ),
    "a reference at the start of a line": (
        [*INLINE, "*Problem 2.* Pears, as in", "Problem 1. Count them up to", "3. Then stop."],
        [("1", "Show that apples are even.", "Solution. Pair the apples."), ("2", "Pears, as in\nProblem 1. Count them up to\n3. Then stop.", "")],
    ),
    "contents, rules and hints": (
        ["## Contents", "Problem 1 . . . . . . . . . . 2", "## Rules", "1. No talking.", "2. No books.", "## Problems", "1. Apples.", "2. Pears.", "## Hints", "1. Think.", "## Solutions", "1. Count.", "2. Peel."],
        [("1", "Apples.", "Count."), ("2", "Pears.", "Peel.")],
    ),
    "rules, then solutions that state their problems": (
        ["## Rules", "1. No talking.", "2. No books.", "## Solutions", "1. Apples.", "Solution: Count.", "2. Pears.", "Solution: Peel."],
        [("1", "Apples.", "Solution: Count."), ("2", "Pears.", "Solution: Peel.")],
    ),
    "a numbered heading in plain type": (
        ["Problema 1. Peras.", "Problema 2. Uvas.", "1.1.1. Soluciones", "1. Tres.", "2. Dos."],
        [("1", "Peras.", "Tres."), ("2", "Uvas.", "Dos.")],
    ),
    "solutions alone": (
        ["## Solution to 2010/J6", PROSE],
        [("2010/J6", "", PROSE)],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_is_segmented_and_paired(name, ingest_cards):
    lines, expected = LAYOUTS[name]
    assert get_texts(ingest_cards(create_pdf(lines))) == expected


@pytest.mark.parametrize("headings", [("Geometry", "Algebra"), ("First set", "Second set")])
def test_numbers_that_restart_are_paired_by_section_title_or_else_in_order(headings, ingest_cards):
    first, second = headings
    cards = ingest_cards(
        create_pdf(
            ["# Problems", "## Algebra", "1. Add apples.", "2. Add pears."],
            ["## Geometry", "1. Draw plums.", "2. Draw figs."],
            ["# Solutions", f"## {first}", "1. One.", "2. Two."],
            [f"## {second}", "1. Three.", "2. Four."],
        )
    )
    pages = [4, 4, 3, 3] if first == "Geometry" else [3, 3, 4, 4]
    assert [(card.section, card.item, card.pages) for card in cards] == [
        ("Algebra", "1", [1]),
        ("Algebra", "2", [1]),
        ("Geometry", "1", [2]),
        ("Geometry", "2", [2]),
    ]
    assert [card.solution_pages for card in cards] == [[page] for page in pages]


def test_running_heads_and_page_numbers_are_left_out_but_labels_at_the_top_are_not(ingest_cards):
    document = create_pdf(*[[f"Question {n}?", "*Solution.* Begun"] for n in "xyz"], ["and ended."])
    for page in document:
        write_line(page, 290, 800, str(page.number + 11))
        write_line(page, 72, 40 if page.number else 90, "Fruit Olympiad" if page.number else "")
        if page.number < 3:
            write_line(page, 72, 100, f"*Problem {page.number + 1}*")
    cards = ingest_cards(document)
    assert [card.solution for card in cards] == ["Solution. Begun"] * 2 + [
        "Solution. Begun\nand ended."
    ]
    assert cards[2].solution_pages == [3, 4]


def test_two_columns_are_read_one_after_the_other(ingest_cards):
    left = ["*Problem 1.* Show that apples are even.", "*Solution.* Pair the apples, and then"]
    right = ["note that none is left over.", "*Problem 2.* Show that pears are odd."]
    document = create_pdf(["# A title that runs across both columns of the page"])
    # The file holds them line by line across the page.
    for index, pair in enumerate(zip(left, right, strict=True)):
        for x, line in zip((72, 310), pair, strict=True):
            write_line(document[0], x, 200 + 14 * index, line)
    assert get_texts(ingest_cards(document)) == [
        ("1", "Show that apples are even.", "Solution. Pair the apples, and then\nnote that none is left over."),
        ("2", "Show that pears are odd.", ""),
    ]  # fmt: skip


def test_a_framed_statement_ends_with_its_frame_and_is_named_by_its_heading(ingest_cards):
    document = create_pdf(["## 1.1 Fruit 2020/4", "*Problem statement*", PROSE, "", "Count them."])
    document[0].draw_rect((66, 148, 400, 190))
    [card] = ingest_cards(document)
    assert (get_texts([card]), card.figures) == ([("2020/4", PROSE, "Count them.")], [])


def test_a_title_bar_is_not_the_whole_statement(ingest_cards):
    lines = ["*Problem* (2.5) Apples", "Show that apples are even.", "", "*Proof.* Pair them."]
    document = create_pdf(lines)
    for top in (127, 147):
        document[0].draw_rect((60, top, 520, top + 19), fill=(top / 150, 0.9, 0.9), overlay=False)
    (card,) = ingest_cards(document)
    assert (card.item, card.solution) == ("2.5", "Proof. Pair them.")
    assert card.problem.endswith("apples are even.")


def test_a_box_of_short_lines_is_text_and_no_figure(ingest_cards):
    document = create_pdf(
        [INLINE[0], "", "*Solution.*", "Hence x = 2.", "", "", "", "", "", "Done."]
    )
    document[0].draw_rect((60, 165, 520, 340), radius=0.05)
    (card,) = ingest_cards(document)
    assert (card.solution, card.figures) == ("Solution.\nHence x = 2.\nDone.", [])


def test_exponents_and_accents_are_preserved(ingest_cards):
    document = create_pdf(["*Problem 1.* Solve x"])
    document[0].insert_text((document[0].search_for("x")[0].x1, 136), "12", fontsize=7)
    assert ingest_cards(document)[0].problem == "Solve x^{12}"
    assert clean_text("Soluci´on del a˜no, as´ı") == "Solución del año, así"


def test_drawings_and_images_are_cropped_and_linked(save_pdf, ingest):
    gap = [""] * 5
    document = create_pdf(["*Problem 1.* Apples.", *gap, "*Problem 2.* Pears."], ["## Solutions", "*1.* Count.", "*2.* Peel."])  # fmt: skip
    draw_triangle(document[0], 200, 170)
    document[0].draw_line((72, 275), (500, 275))
    red = pymupdf.Pixmap(pymupdf.csRGB, (0, 0, 8, 8))
    red.set_rect(red.irect, (255, 0, 0))
    document[1].insert_image((200, 200, 260, 260), pixmap=red)
    directory, stored = ingest(save_pdf(document))
    [drawing], [image] = (card.figures for card in stored.cards)
    assert (stored.cards[0].problem, drawing.page, image.page) == ("Apples.", 1, 2)
    crop = pymupdf.Pixmap(directory / drawing.path)
    assert 95 < crop.width * 72 / 150 < 110, "the triangle and its labels"
    assert pymupdf.Pixmap(directory / image.path).pixel(60, 60) == (255, 0, 0)


def test_metadata_comes_from_the_file(ingest, save_pdf):
    document = create_pdf(["# Fruit Olympiad 1999", *INLINE])
    document.set_metadata({"title": "main.dvi", "author": "Ana", "creationDate": "D:20200101"})
    directory, stored = ingest(save_pdf(document, "Año Uno.pdf"))
    assert (directory.name, stored.title, stored.authors) == (
        "ano-uno",
        "Fruit Olympiad 1999",
        "Ana",
    )
    assert (stored.year, stored.license, stored.redistributable) == (1999, None, False)


def test_failed_replace_leaves_the_document_unchanged(save_pdf, monkeypatch, ingest, settings):
    first = create_pdf(INLINE)
    draw_triangle(first[0], 200, 200)
    directory, old_document = ingest(save_pdf(first))
    figure = directory / old_document.cards[0].figures[0].path
    with pytest.raises(UsageError, match="--replace"):
        ingest(save_pdf(create_pdf(INLINE)))
    with pytest.raises(UsageError, match="no problem"):
        ingest(save_pdf(create_pdf([PROSE])), replace=True)

    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    path = save_pdf(create_pdf(["*Problem 7.* Plums."]))
    with monkeypatch.context() as patch, pytest.raises(SetupError, match="No space"):
        patch.setattr(os, "fsync", raise_disk_full)
        ingest(path, replace=True)
    assert [*store.load_documents(settings)] == [(directory, old_document)] and figure.exists()

    _, new_document = ingest(path, replace=True)
    assert [*store.load_documents(settings)] == [(directory, new_document)]
    assert [path.name for path in directory.iterdir()] == [store.DOCUMENT_FILE_NAME]


def test_a_damaged_record_does_not_hide_the_others(save_pdf, caplog, ingest, settings):
    path = save_pdf(create_pdf(INLINE))
    (ingest(path, key="a")[0] / store.DOCUMENT_FILE_NAME).write_text("{")
    ingest(path, key="b")
    assert [document.key for _, document in store.load_documents(settings)] == ["b"]
    assert "--replace" in caplog.text


def test_repairable_file_is_read_and_logged(tmp_path, caplog, ingest):
    content = create_pdf(INLINE).tobytes()
    (tmp_path / "cut.pdf").write_bytes(content[: content.rindex(b"startxref")])
    assert len(ingest(tmp_path / "cut.pdf")[1].cards) == 1
    assert "is damaged" in caplog.text


def test_dropped_text_is_logged(ingest_cards, caplog):
    document = create_pdf(["Task one: apples.", "*Solution.* Count."], INLINE, INLINE)
    stream = document[2].get_contents()[0]
    document.update_stream(stream, b"garbage", compress=False)
    document.xref_set_key(stream, "Filter", "/FlateDecode")
    assert ingest_cards(document)[0].pages == [2]
    log_text = caplog.text
    assert "1 pages, from page 3, may lack text" in log_text
    assert "follow no problem are left out: 1, from page 1" in log_text


def test_a_label_in_larger_plain_type_needs_no_full_stop(ingest_cards):
    document = create_pdf(["", PROSE, "Solution: Count."])
    write_line(document[0], 72, 140, "Problem 4 for juniors", size=11)
    assert get_texts(ingest_cards(document)) == [("4", f"for juniors\n{PROSE}", "Solution: Count.")]


class FakeModel:
    """Responds by response type, and raises for `invalid_type`."""

    def __init__(self, invalid_type=None):
        self.calls, self.invalid_type = [], invalid_type

    def __call__(self, prompt, image, response_type):
        self.calls.append((response_type, image and image[1:4]))
        if response_type is self.invalid_type:
            raise ValueError("not JSON")
        if response_type is Description:
            return Description(description="A triangle.")
        if response_type is Summary:
            return Summary(summary="Solve it.", area="algebra", techniques=["halving"])
        page = "# Round 2\n**Problema 5.** Halle $y$.\nSolución: Es $3$."
        return Transcription(text="Solve $2x = 4$." if "2x = 4" in prompt else page)


@pytest.fixture
def illustrated_pdf(save_pdf):
    document = create_pdf(["*Problem 1.* Solve 2x = 4.", "*Solution.* Halve it."], [])
    draw_triangle(document[0], 200, 200)
    return save_pdf(insert_scan(document, 1))


def test_a_vision_model_transcribes_describes_and_summarizes_once(
    illustrated_pdf, ingest, create_annotator
):
    model = FakeModel()
    _, document = ingest(illustrated_pdf, annotator=create_annotator(model, "vision", True))
    first, second = document.cards
    assert get_texts(document.cards) == [
        ("1", "Solve $2x = 4$.", "Solution. Halve it."),
        ("5", "Halle $y$.", "Solución: Es $3$."),
    ]
    assert (second.section, second.pages) == ("Round 2", [2])
    assert first.figures[0].description == "A triangle."
    assert (first.summary, first.area, first.techniques) == ("Solve it.", "algebra", ["halving"])
    assert set(model.calls) == {(Transcription, b"PNG"), (Description, b"PNG"), (Summary, None)}

    same_model, other_model = FakeModel(), FakeModel()
    assert (
        ingest(
            illustrated_pdf, replace=True, annotator=create_annotator(same_model, "vision", True)
        )[1]
        == document
    )
    ingest(illustrated_pdf, replace=True, annotator=create_annotator(other_model, "other", True))
    assert (same_model.calls, other_model.calls) == ([], model.calls)


def test_a_text_model_gets_no_image(illustrated_pdf, caplog, ingest, create_annotator):
    model = FakeModel()
    [card] = ingest(illustrated_pdf, annotator=create_annotator(model, "text", False))[1].cards
    assert (card.problem, card.area, card.figures[0].description) == ("Solve $2x = 4$.", "algebra", "")  # fmt: skip
    assert model.calls == [(Transcription, None), (Summary, None)]
    assert "1 of 2 pages are image-only" in caplog.text


def test_invalid_response_is_skipped_and_not_cached(
    illustrated_pdf, caplog, ingest, create_annotator
):
    [card] = ingest(
        illustrated_pdf, annotator=create_annotator(FakeModel(Transcription), "vision", True)
    )[1].cards
    assert (card.problem, card.summary) == ("Solve 2x = 4.", "Solve it.")
    assert "No formulas for a passage of page 1" in caplog.text
    _, document = ingest(
        illustrated_pdf, replace=True, annotator=create_annotator(FakeModel(), "vision", True)
    )
    assert document.cards[0].problem == "Solve $2x = 4$."


def test_a_vision_model_reads_an_image_only_file(ingest_cards, create_annotator):
    cards = ingest_cards(
        insert_scan(create_pdf([])), annotator=create_annotator(FakeModel(), "vision", True)
    )
    assert get_texts(cards) == [("5", "Halle $y$.", "Solución: Es $3$.")]
