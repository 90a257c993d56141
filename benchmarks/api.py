"""The latency and the memory of warm calls of `Solver.verify`, and reading a problem set."""

import argparse
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

import psutil

from benchmarks import AddCommand, measure_private_mib, measure_time
from benchmarks.workloads import generate_small_theorems
from ragsolver import Problem, Solver
from ragsolver.checking.checker import Checker
from ragsolver.errors import JobError
from ragsolver.inputs import loader

_LATENCY_SAMPLE_COUNT = 600


def generate_theorems(workload: str) -> Iterator[tuple[str, str, str]]:
    if workload == "trivial":
        return (
            (f"t{n}", f"theorem t{n} (p{n} : Prop) (h : p{n}) : p{n}", "by exact h")
            for n in count()
        )
    theorems = generate_small_theorems(sys.maxsize, seed=0)
    return (theorem for theorem in theorems if workload == "mixed" or "omega" not in theorem[2])


def measure_calls(args: argparse.Namespace) -> None:
    """Time single warm calls on distinct small proofs, then watch memory over `verify_many`."""
    pairs = (
        (Problem(id=name, statement=statement), proof)
        for name, statement, proof in islice(generate_theorems(args.workload), args.count)
    )
    with Solver(workers=args.workers, cache=False) as solver:
        seconds = [
            measure_time(partial(solver.verify, *next(pairs)))[1]
            for _ in range(_LATENCY_SAMPLE_COUNT)
        ]
        median, high = (1000 * statistics.quantiles(seconds, n=20)[index] for index in (9, 18))
        print(f"one call: median {median:.1f} ms, 95th percentile {high:.1f} ms")
        process = psutil.Process()
        for number, row in enumerate(solver.verify_many(pairs), _LATENCY_SAMPLE_COUNT + 1):
            if row.status != "proved":
                raise SystemExit(f"{row.id} is {row.status}: {row.message}")
            if number % (args.count // 10) == 0:
                python_mib = measure_private_mib([process])
                worker_mib = measure_private_mib(process.children(recursive=True))
                print(f"{number:>8} calls: Python {python_mib} MiB, workers {worker_mib} MiB")


def read_problem(problem: Problem, checker: Checker) -> tuple[str, str]:
    try:
        has_open_hole = bool(checker.elaborate_statement(problem).open_holes)
    except JobError as error:
        return error.reason, error.message
    return "read, with an open answer hole" if has_open_hole else "read", ""


def count_readable_problems(args: argparse.Namespace) -> None:
    """Count the problems of a set whose statements elaborate, and list why the others do not."""
    counts = Counter[str]()
    with Solver(args.project, args.workers, cache=False) as solver:
        jobs = []
        for entry in loader.load_problems(args.problems, solver.outline_problem_file):
            if error := entry.input_error:
                counts[f"file: {error.reason}"] += 1
                print(f"{error.reason}: {error.message}")
            else:
                job = partial(read_problem, entry.problem)
                future = solver.submit_job(job, 60, entry.problem.get_header_key())
                jobs.append((entry.problem.source, future))
        for source, future in jobs:
            outcome, message = future.wait_for_result()
            counts[outcome] += 1
            if message:
                print(f"{outcome}: {source}: {' '.join(message.split())[:300]}")
    print(f"{counts.total()} problems: {dict(counts.most_common())}")


def add_commands(add_command: AddCommand) -> None:
    add_argument = add_command("calls", measure_calls)
    add_argument("count", type=int, help="at least 1,000")
    add_argument("--workload", choices=["mixed", "no-omega", "trivial"], default="mixed")
    add_argument("--workers", type=int, default=2)
    add_argument = add_command("read", count_readable_problems)
    add_argument("problems", nargs="+", type=Path)
    add_argument("--project", type=Path)
    add_argument("--workers", type=int, default=2)
