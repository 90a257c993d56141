"""The command line. A command imports what it needs when it runs, so that `--help` is quick."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ragsolver import __version__
from ragsolver.errors import FatalError, SetupError, UsageError

_COMMANDS = (
    "setup",
    "doctor",
    "eval",
    "verify",
    "audit",
    "repair",
    "ingest",
    "index",
    "search",
    "contamination",
    "data",
    "report",
    "merge",
    "publish",
)


def _escape_message(text: str, *, keep_lines: bool = False) -> str:
    """Messages quote ids and file names, which must not reach a terminal as control codes."""
    from ragsolver.runs.summary import escape_unprintable

    return "\n".join(map(escape_unprintable, text.split("\n") if keep_lines else [text]))


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _escape_message(super().format(record), keep_lines=True)


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ragsolver", description="Proves Lean 4 problems and rechecks proofs, in a sandbox."
    )
    parser.add_argument("--version", action="version", version=f"ragsolver {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _run_command(arguments: Sequence[str] | None) -> int:
    try:
        args = _create_parser().parse_args(arguments)
        return int(args.run(args))
    finally:
        print(end="", flush=True)  # Raises the error of a closed pipe while it can be handled.


def main(arguments: Sequence[str] | None = None) -> int:
    # CI and schedulers stop a job with SIGTERM, and a shell's `&` would leave SIGINT ignored.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Lean's symbols must not stop a command whose terminal cannot show them.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("ragsolver"), logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter())
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        return _run_command(arguments)
    except FatalError as error:
        # Only a `SetupError` quotes a tool's output, which has several lines.
        message = _escape_message(str(error), keep_lines=not isinstance(error, UsageError))
        logger.error("ragsolver: %s", message)
        return error.exit_code
    except KeyboardInterrupt:
        logger.error("ragsolver: stopped; the same command resumes")
        return 128 + signal.SIGINT
    except OSError as error:
        # Python flushes stdout again on exit, and would report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        logger.error("ragsolver: %s", error)
        return SetupError.exit_code
    finally:
        logger.removeHandler(handler)
