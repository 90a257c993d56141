import argparse
from collections.abc import Callable
from typing import Any

from benchmarks import (
    CommandFunction,
    api,
    commands,
    judges,
    models,
    replay,
    retrieval,
    soak,
    verify,
    workloads,
)
from ragsolver.errors import FatalError

parser = argparse.ArgumentParser(prog="bin/benchmark")
subparsers = parser.add_subparsers(required=True, metavar="COMMAND")


def add_command(name: str, run: CommandFunction) -> Callable[..., Any]:
    summary = (run.__doc__ or "").partition("\n")[0]
    command = subparsers.add_parser(name, help=summary, description=run.__doc__)
    command.set_defaults(run=run)
    return command.add_argument


for module in (verify, api, workloads, commands, judges, soak, models, replay, retrieval):
    module.add_commands(add_command)
args = parser.parse_args()
try:
    raise SystemExit(int(args.run(args) or 0))
except FatalError as error:
    parser.exit(error.exit_code, f"{error}\n")
