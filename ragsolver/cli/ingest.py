"""store the problems, solutions and figures of a PDF for search"""

import argparse
from contextlib import closing
from pathlib import Path

from ragsolver.cli import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pdf", type=Path, metavar="PDF", help="in English or Spanish; it is parsed in the sandbox")
    add("--key", metavar="NAME", help="the name to store it under (default: the file's name)")
    add("--title", help="default: from the file")
    add("--authors", help="default: from the file")
    add(
        "--year",
        type=shared.create_range_parser(int, 1, 9999),
        help="default: from the title or the file's date",
    )
    add("--license", help="the terms under which you hold it")
    add("--redistributable", action="store_true", help="its text may be passed on")
    add("--replace", action="store_true", help="overwrite the document stored under that name")
    add("--vision", action="store_true", help="the endpoint's model can see images")
    shared.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ragsolver.models.registry import ModelRegistry
    from ragsolver.retrieval.pdf.annotate import create_annotator
    from ragsolver.retrieval.pdf.ingest import ingest_pdf

    names = "key", "title", "authors", "year", "license", "redistributable", "replace"
    options = {name: getattr(args, name) for name in names}
    may_send = args.redistributable or args.send_private
    with closing(ModelRegistry(shared.create_settings(), max_cost=args.max_cost)) as models:
        annotator = create_annotator(
            models, shared.create_model_selection(args), args.vision, may_send
        )
        directory, document = ingest_pdf(models.settings, args.pdf, annotator=annotator, **options)
    cards = document.cards
    paired_count = sum(1 for card in cards if card.problem and card.solution)
    figure_count = sum(len(card.figures) for card in cards)
    print(f"{document.key}: {len(cards)} cards, {paired_count} paired, {figure_count} figures")
    print(f"stored: {directory}")
    return 0
