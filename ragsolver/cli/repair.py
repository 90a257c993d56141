"""make failing proofs check on this toolchain"""

import argparse

from ragsolver.cli import verify
from ragsolver.defaults import DEFAULT_REPAIR_TIMEOUT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # The first check has a quarter of this, so what `verify` accepts is left alone.
    verify.add_arguments(parser, timeout=DEFAULT_REPAIR_TIMEOUT)


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.commands import create_repair_batch

    return verify.run_proof_batch(args, lambda proofs: create_repair_batch(proofs, args.out))
