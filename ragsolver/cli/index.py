"""index the library's declarations, and add proofs to the corpus"""

import argparse
from pathlib import Path

from ragsolver.cli import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_project_argument(parser)
    add(
        "--proofs",
        nargs="+",
        action="extend",
        type=Path,
        metavar="PATH",
        help="runs, or sets of proofs",
    )
    add("--import", dest="export", type=Path, metavar="EXPORT", help="its indexes and samples")
    add("--descriptions", type=Path, metavar="FILE", help="JSONL with `name` and `description`")
    add("--lexical", action="store_true", help="use no embedder, even if one is installed")
    shared.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.index import build_indexes

    with shared.create_solver(args) as solver:
        for name, table in build_indexes(
            solver,
            embedder=args.embedder,
            lexical=args.lexical,
            descriptions_path=args.descriptions,
            proof_paths=args.proofs or [],
            export_directory=args.export,
        ):
            embedder = table.manifest.embedder
            channels = f"lexical, and dense by {embedder}" if embedder else "lexical"
            print(f"{name}: {table.manifest.rows} rows; {channels}")
    return 0
