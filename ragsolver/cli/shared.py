"""The flags and the summary that several commands have."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ragsolver.defaults import DEFAULT_MEMORY_MIB, DEFAULT_TIMEOUT, MAX_TIMEOUT

if TYPE_CHECKING:
    from ragsolver.inputs.loader import InputNotes, InputOptions, ProblemSet
    from ragsolver.models.selection import ModelSelection
    from ragsolver.runs.run_directory import Run
    from ragsolver.runs.runner import Batch
    from ragsolver.runs.summary import RunSummary
    from ragsolver.settings import Settings
    from ragsolver.solver import Solver


def create_range_parser[N: (int, float)](
    number_type: type[N], low: N, high: N
) -> Callable[[str], N]:
    def parse_number(text: str) -> N:
        if not low <= (value := number_type(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return value

    return parse_number


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text} is not I/N with I from 0 to N-1, such as 0/4")
    return int(match[1]), int(match[2])


def _parse_field(text: str) -> tuple[str, str]:
    from ragsolver.inputs.files import decode_name
    from ragsolver.inputs.rows import COLUMNS

    name, _, column = decode_name(text).partition("=")
    if name not in COLUMNS or not column:
        raise argparse.ArgumentTypeError(
            f"{text} is not NAME=COLUMN with NAME among {', '.join(COLUMNS)}"
        )
    return name, column


def add_project_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--project",
        type=Path,
        default=os.environ.get("RAGSOLVER_PROJECT") or None,
        metavar="PATH",
        help="a built Lake project such as Mathlib (default: RAGSOLVER_PROJECT, else core Lean)",
    )


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("models").add_argument
    for role in ("prover", "embedder", "reranker"):
        add(f"--{role}", metavar="FILE|NAME", help="a GGUF file, or a name on the hub")
    add("--endpoint", metavar="URL", help="OpenAI-compatible; the key is in RAGSOLVER_API_KEY")
    add(
        "--model",
        action="append",
        metavar="FILE|NAME",
        help="the general model; repeat for a chain",
    )
    add(
        "--price",
        nargs=2,
        type=create_range_parser(float, 0, 10**6),
        metavar=("IN", "OUT"),
        help="USD for a million tokens",
    )
    add(
        "--max-cost",
        type=create_range_parser(float, 0, 10**9),
        metavar="USD",
        help="stop before this is passed",
    )
    add("--send-private", action="store_true", help="send text that is not redistributable too")


def create_settings() -> Settings:
    """Read the environment. Progress bars are drawn only if stderr is a terminal."""
    from ragsolver.settings import Settings

    return Settings.from_environment(show_progress=bool(sys.stderr and sys.stderr.isatty()))


def create_model_selection(args: argparse.Namespace) -> ModelSelection:
    from ragsolver.models.selection import ModelSelection

    return ModelSelection(
        **{
            name: value
            for name in ModelSelection.model_fields
            if (value := getattr(args, name, None))
        }
    )


def add_batch_arguments(
    parser: argparse.ArgumentParser, input_name: str, timeout: float | None = DEFAULT_TIMEOUT
) -> None:
    add = parser.add_argument
    default_text = f"{timeout:g}" if timeout else "by configuration"
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar=input_name,
        help="JSONL, JSON, CSV, Parquet, .lean, a directory or an archive",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the run; an existing one resumes")
    add_project_argument(parser)
    add(
        "--workers",
        type=create_range_parser(int, 1, 1024),
        metavar="N",
        help="default: by cores and memory",
    )
    add(
        "--timeout",
        type=create_range_parser(float, 0.01, MAX_TIMEOUT),
        default=timeout,
        metavar="SECONDS",
        help=f"wall time for one problem or proof (default: {default_text})",
    )
    add(
        "--memory",
        type=create_range_parser(int, 1, 2**24),
        default=DEFAULT_MEMORY_MIB,
        metavar="MIB",
        help="for each worker process (default: %(default)s)",
    )
    add(
        "--field",
        type=_parse_field,
        action="append",
        default=[],
        metavar="NAME=COLUMN",
        help="read a field, such as id, header, statement or proof, from this column",
    )
    add("--split", metavar="NAME", help="only rows of this split")
    add("--only", nargs="+", action="extend", metavar="ID", help="only these ids")
    add(
        "--limit",
        type=create_range_parser(int, 1, 10**12),
        metavar="N",
        help="only the first N problems",
    )
    add("--shard", type=_parse_shard, metavar="I/N", help="one of N parts, by id; I counts from 0")
    add(
        "--no-cache", action="store_true", help="neither read nor write cached verdicts and samples"
    )
    add_model_arguments(parser)


def create_solver(args: argparse.Namespace) -> Solver:
    """Create the solver from those of its flags that the command has."""
    from ragsolver.solver import Solver

    names = "project", "workers", "memory", "seed", "replay", "max_cost", "send_private"
    return Solver(
        **{name: getattr(args, name) for name in names if hasattr(args, name)},
        cache=not getattr(args, "no_cache", False),
        settings=create_settings(),
        models=create_model_selection(args),
    )


def create_input_options(args: argparse.Namespace) -> InputOptions:
    from ragsolver.inputs.loader import InputOptions

    return InputOptions(tuple(dict(args.field).items()), args.out, getattr(args, "problems", None))


def load_problem_set(solver: Solver, args: argparse.Namespace) -> ProblemSet:
    from ragsolver.inputs.loader import ProblemSet

    return ProblemSet(args.inputs, solver.outline_problem_file, create_input_options(args))


def print_summary(run: Run, notes: InputNotes | None = None) -> RunSummary:
    from ragsolver.runs.summary import RunSummary

    summary = RunSummary(run, notes)
    print(*summary.format_lines(), sep="\n")
    return summary


def run_batch(solver: Solver, batch: Batch, args: argparse.Namespace) -> RunSummary:
    """Run `batch`, and print the summary of the rows that `args` select."""
    from ragsolver.inputs.files import decode_name
    from ragsolver.runs import runner

    split, only = decode_name(args.split or ""), list(map(decode_name, args.only or ()))
    options = runner.RunOptions(args.out, args.timeout, split, only, args.limit, args.shard)
    result = runner.run_batch(solver, batch, options)
    return print_summary(result.run, result.notes)
