"""join the shards of a run"""

import argparse
from pathlib import Path

from ragsolver.cli import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.merge import merge_shards

    return "error" in shared.print_summary(merge_shards(args.shards, args.out)).statuses
