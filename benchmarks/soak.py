"""A long `verify` with injected faults."""

import argparse
import random
import re
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import psutil

from benchmarks import AddCommand, measure_private_mib
from benchmarks.workloads import generate_small_theorems
from ragsolver.runs import run_directory

_FAILING_PROOFS = {3: "by sorry", 5: "by exact Nat.gone", 7: "by native_decide", 9: "by ("}


def run_soak_test(args: argparse.Namespace) -> bool:
    """Verify mixed proofs while workers are killed, the disk fills, and the runner is killed.

    A limit on the size of files simulates the full disk.
    """
    rng, expected_statuses, memory_samples, kill_count = random.Random(args.seed), {}, [], 0
    with TemporaryDirectory() as temporary_directory:
        input_path, output_directory = (
            Path(temporary_directory, "proofs.jsonl"),
            Path(temporary_directory, "run"),
        )
        with input_path.open("wb") as stream:
            for index, (name, statement, proof) in enumerate(
                generate_small_theorems(args.count, args.seed)
            ):
                expected_statuses[name] = "rejected" if index % 10 in _FAILING_PROOFS else "proved"
                row = {
                    "id": name,
                    "statement": statement,
                    "proof": _FAILING_PROOFS.get(index % 10, proof),
                }
                stream.write(orjson.dumps(row) + b"\n")
        command = [
            sys.executable,
            "-m",
            "ragsolver",
            "verify",
            input_path,
            "--out",
            output_directory,
            "--no-cache",
        ]
        results_path, log_path = (
            output_directory / run_directory.RESULTS,
            Path(temporary_directory, "log"),
        )
        for fault in ("full disk", "kill", "end"):
            initial_size = results_path.stat().st_size if results_path.exists() else 0
            runner = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=log_path.open("wb"))
            if fault == "full disk":
                runner.rlimit(resource.RLIMIT_FSIZE, (150 * args.count,) * 2)
            while runner.poll() is None:
                time.sleep(0.5)
                with suppress(psutil.Error, IndexError, FileNotFoundError):
                    children = runner.children(recursive=True)
                    memory_samples.append(measure_private_mib([runner, *children]))
                    # Before the first rows, the only child is a check of the installation.
                    if results_path.stat().st_size > initial_size and rng.random() < 0.15:
                        rng.choice(children).kill()
                        kill_count += 1
                    if fault == "kill" and results_path.stat().st_size > 250 * args.count:
                        runner.kill()
            rows = list(run_directory.read_results(output_directory))
            print(f"{fault}: exit code {runner.returncode}, {len(rows)} rows", flush=True)
            print(*re.findall("ragsolver: .*", log_path.read_text("utf-8", "replace")))
    lost_ids, duplicate_count = (
        expected_statuses.keys() - {row.id for row in rows},
        len(rows) - len({r.id for r in rows}),
    )
    wrong_rows = [row for row in rows if row.status != expected_statuses[row.id]]
    window_size = max(1, len(memory_samples) // 5)
    peaks = [
        max(memory_samples[start : start + window_size])
        for start in range(0, len(memory_samples) - window_size + 1, window_size)
    ]
    print(
        f"{kill_count} workers killed; {len(lost_ids)} rows lost, "
        f"{duplicate_count} doubled, {len(wrong_rows)} wrong"
    )
    print(f"peak MiB in each fifth of the time: {peaks}")
    for row in wrong_rows[:10]:
        print(f"{row.id}: {row.status}: {row.message}")
    return bool(lost_ids or duplicate_count or wrong_rows)


def add_commands(command: AddCommand) -> None:
    add = command("soak", run_soak_test)
    add("count", type=int)
    add("--seed", type=int, default=0)
