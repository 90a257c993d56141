"""prove each problem under each configuration"""

import argparse
import sys

from ragsolver.cli import shared
from ragsolver.defaults import DEFAULT_SEED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_batch_arguments(parser, "PROBLEMS", timeout=None)
    add = parser.add_argument
    add("--config", action="append", metavar="NAME|FILE", help="may be repeated (default: auto)")
    add(
        "--min-proved",
        type=shared.create_range_parser(int, 0, 10**12),
        default=0,
        metavar="N",
        help="exit 1 if a configuration proves fewer problems",
    )
    add(
        "--seed",
        type=shared.create_range_parser(int, 0, 2**31),
        default=DEFAULT_SEED,
        metavar="N",
        help=f"default: {DEFAULT_SEED}",
    )
    add(
        "--samples",
        type=shared.create_range_parser(int, 1, 4096),
        metavar="N",
        help="of the prover (default: 8)",
    )
    add("--no-early-exit", action="store_true", help="check every sample, as pass@k needs")
    add("--replay", action="store_true", help="use only cached samples, and load no local model")


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.commands import create_eval_batch
    from ragsolver.strategies.configuration import load_configurations

    prover_options = {"samples": args.samples} if args.samples else {}
    if args.no_early_exit:
        prover_options["early_exit"] = False
    configurations = load_configurations(args.config or ["auto"], **prover_options)
    args.timeout = args.timeout or max(value.timeout for value in configurations.values())
    with shared.create_solver(args) as solver:
        batch = create_eval_batch(solver, shared.load_problem_set(solver, args), configurations)
        summary = shared.run_batch(solver, batch, args)
    proved_count = min(len(counts.proved_ids) for counts in summary.configs.values())
    if is_below_minimum := proved_count < args.min_proved:
        message = f"ragsolver: {proved_count} proved, below --min-proved {args.min_proved}"
        print(message, file=sys.stderr)
    return is_below_minimum or summary.has_input_errors or "error" in summary.statuses
