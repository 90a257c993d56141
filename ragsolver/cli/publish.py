"""make a sanitized, rechecked export of a run"""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ragsolver.cli import shared

if TYPE_CHECKING:
    from ragsolver.runs.export.publish import Export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_directory", type=Path, metavar="DIR")
    add("--out", type=Path, required=True, metavar="DIR", help="a new directory")
    add("--redistributable", action="store_true", help="you may pass on every problem's text")
    add(
        "--own-proofs",
        action="store_true",
        help="you may pass on every proof, however it is marked and whatever was retrieved for it",
    )
    add("--dry-run", action="store_true", help="list what would be left out, and write nothing")
    add("--indexes", action="store_true", help="add the indexes and the ingested documents")
    add("--samples", action="store_true", help="add the local models' samples")
    shared.add_project_argument(parser)


def _print_omissions(export: Export, args: argparse.Namespace) -> None:
    from ragsolver.runs.export.permissions import UNMARKED_PROBLEM
    from ragsolver.runs.summary import escape_unprintable

    for problem_id in export.withheld_problem_ids:
        print(f"without text and proof: {escape_unprintable(problem_id)}")
    for row, cause in export.withheld_proofs:
        if cause != UNMARKED_PROBLEM:
            print(f"without proof: {escape_unprintable(row.id)} (sample {row.sample}): {cause}")
    print("without messages, source files, locators and model output: every row and trace")
    if args.indexes or args.samples:
        print("left out of indexes and samples: whatever is not marked as redistributable")


def run(args: argparse.Namespace) -> int:
    from ragsolver.inputs.checksums import ALL_PROOFS_WITHHELD
    from ragsolver.runs.export import publish
    from ragsolver.solver import Solver

    source_run = publish.load_publishable_run(args.run_directory)
    if not args.dry_run:
        publish.check_output_directory(source_run, args.out)
    memory_mib, settings = source_run.manifest.options["memory"], shared.create_settings()
    with Solver(args.project, cache=False, memory=memory_mib, settings=settings) as solver:
        export = publish.build_export(
            solver,
            source_run,
            redistributable=args.redistributable,
            own_proofs=args.own_proofs,
            indexes=args.indexes,
            samples=args.samples,
        )
    if args.dry_run:
        _print_omissions(export, args)
    else:
        publish.write_export(export, args.out)
    print(
        f"{export.row_count} rows and {export.proof_count} proofs "
        f"{'would be' if args.dry_run else 'are'} in {args.out}; "
        f"{len(export.withheld_problem_ids)} problems without text and proof"
    )
    for cause, proof_count in Counter(cause for _, cause in export.withheld_proofs).items():
        print(f"  {proof_count} proofs withheld: {cause}")
    if export.withheld_proofs and not export.proof_count:
        print(ALL_PROOFS_WITHHELD)
    return 0
