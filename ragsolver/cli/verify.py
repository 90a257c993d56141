"""recheck proofs"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ragsolver.cli import shared
from ragsolver.defaults import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from ragsolver.inputs.loader import ProofSet
    from ragsolver.runs.runner import Batch


def add_arguments(parser: argparse.ArgumentParser, timeout: float = DEFAULT_TIMEOUT) -> None:
    shared.add_batch_arguments(parser, "PROOFS", timeout)
    parser.add_argument(
        "--problems", type=Path, metavar="FILE", help="hold each proof to this set's statement"
    )


def run_proof_batch(args: argparse.Namespace, create_batch: Callable[[ProofSet], Batch]) -> int:
    from ragsolver.inputs import checksums
    from ragsolver.inputs.loader import Benchmark, ProofSet
    from ragsolver.records import SETTLED
    from ragsolver.runs.summary import escape_unprintable

    for path in args.inputs:
        if checksums.verify_export(path):
            print(escape_unprintable(f"{path}: every file matches SHA256SUMS"))
    options = shared.create_input_options(args)
    with shared.create_solver(args) as solver:
        benchmark = args.problems and Benchmark(args.problems, solver.outline_problem_file, options)
        batch = create_batch(ProofSet(args.inputs, benchmark, options))
        summary = shared.run_batch(solver, batch, args)
    if batch.inputs.notes.skipped_rows["withheld"] and not batch.inputs.notes.entry_count:
        print(checksums.ALL_PROOFS_WITHHELD)
    return not summary.statuses.issubset(SETTLED) or summary.has_input_errors


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.commands import create_verify_batch

    return run_proof_batch(args, create_verify_batch)
