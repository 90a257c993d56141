"""Published proofs as substitutes for a prover's samples."""

import argparse
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks import AddCommand, use_temporary_cache
from ragsolver import Solver
from ragsolver.inputs import loader
from ragsolver.models.messages import Sample
from ragsolver.runs import run_directory
from ragsolver.support.key_value_store import KeyValueStore


def benchmark_replay(args: argparse.Namespace) -> int:
    """Replay published proofs as the one sample of each problem, under `prover` and `local`.

    They go into a sample cache of their own. No model runs, so this is no model's solve rate.
    """
    with Solver(args.project) as solver:
        benchmark = loader.Benchmark(args.problems, solver.outline_problem_file)
        entries = list(loader.load_proofs(args.proofs, benchmark))
    proofs = {entry.problem.id: entry.proof for entry in entries if not entry.input_error}
    problem_ids = sorted(proofs)[:: args.every]
    with use_temporary_cache("tools", "workers", "native", "indexes") as home:

        def run_eval(out: Path, *configurations: str) -> int:
            command = [sys.executable, "-m", "ragsolver", "eval", args.problems, "--out", out]
            command += [
                "--replay",
                "--samples",
                "1",
                "--timeout",
                args.timeout,
                "--only",
                *problem_ids,
            ]
            command += [f"--config={name}" for name in configurations]
            command += ["--project", args.project] if args.project else []
            return subprocess.run(command).returncode

        # A replay on an empty cache records the key of each sample that it lacks.
        if code := run_eval(probe_directory := home / "empty", "prover"):
            return code
        with closing(KeyValueStore(home / "samples.sqlite")) as cache:
            for name in problem_ids:
                sample = Sample(text=f"```lean4\n{proofs[name]}\n```", finish="stop")
                events = run_directory.read_events(
                    run_directory.get_trace_path(probe_directory, name, "prover")
                )
                cache.put(
                    (e["key"], sample.model_dump_json().encode()) for e in events if "key" in e
                )
        return run_eval(args.out, *args.config or ["prover", "local"])


def add_commands(command: AddCommand) -> None:
    add = command("replay", benchmark_replay)
    add("proofs", nargs="+", type=Path)
    add("--problems", type=Path, required=True)
    add("--out", type=Path, required=True)
    add("--project", type=Path)
    add("--timeout", default="60")
    add("--config", action="append", help="others, instead of those two")
    add("--every", type=int, default=1, metavar="N", help="take each Nth problem, by name")
