"""Every command on inputs of several sizes."""

import argparse
import subprocess
import sys
from contextlib import chdir
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import batched
from pathlib import Path
from threading import Thread

import orjson
import pymupdf

from benchmarks import AddCommand, measure_time_and_memory, use_temporary_cache
from benchmarks.workloads import generate_small_theorems


def _write_inputs(size: int, port: int) -> None:
    rows, outdated_rows, document = [], [], pymupdf.open()
    for number, (name, statement, proof) in enumerate(generate_small_theorems(size, 0)):
        rows.append({"id": name, "statement": statement, "proof": proof, "redistributable": True})
        outdated_rows.append(
            rows[-1] | {"proof": "by\n  exact Nat.gone_lemma"} if number % 2 else rows[-1]
        )
    for name, file_rows in ("rows", rows), ("aged", outdated_rows):
        Path(f"{name}.jsonl").write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in file_rows))
    for numbers in batched(range(1, size + 1), 5, strict=False):
        lines = (f"Problem {n}. Is {7 * n} even?\n\nSolution. Halve {7 * n}.\n" for n in numbers)
        document.new_page().insert_text((72, 140), "\n".join(lines))
    document.save("book.pdf")
    source = f'[rows]\nurl = "http://127.0.0.1:{port}/rows.jsonl"\nlicense = ""\ncredit = ""\n'
    Path("sources.toml").write_text(source)


def _build_command_lines(size: int) -> dict[str, str]:
    """Order the commands so that each finds the output that it reads."""
    return {
        "verify": f"verify rows.jsonl --no-cache --out verify{size}",
        "verify, cached": f"verify rows.jsonl --out cached{size}",
        "eval": f"eval rows.jsonl --no-cache --out eval{size}",
        "eval, resumed": f"eval rows.jsonl --no-cache --out eval{size}",
        "audit": f"audit rows.jsonl --timeout 5 --no-cache --out audit{size}",
        "repair": f"repair aged.jsonl --no-cache --out repair{size}",
        "merge": f"merge shard0-{size} shard1-{size} --out merged{size}",
        "report": f"report eval{size}",
        "publish": f"publish eval{size} --out export{size}",
        "data": f"data rows --sources sources.toml --out data{size}",
        "ingest": "ingest book.pdf --replace",
        "index --proofs": "index --lexical --proofs rows.jsonl",
        "search": "search --mode exemplar length of a list",
        "contamination": "contamination rows.jsonl",
    }


def _run_command(line: str) -> None:
    command = [sys.executable, "-m", "ragsolver", *line.split()]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        sys.exit(
            f"{line}: exit code {process.returncode}\n{process.stdout}{process.stderr[-2000:]}"
        )


def _time_command(name: str, line: str) -> None:
    _, seconds, peak = measure_time_and_memory(partial(_run_command, line))
    print(f"{name:<24}{seconds:8.1f} s {peak:6} MiB", flush=True)


def time_commands(args: argparse.Namespace) -> None:
    """Time every command on small problems of core Lean, at each size.

    Half of the proofs for `repair` name a lemma that does not exist. `audit` has 5 s a problem,
    since its effort follows its limit. `data` reads a local server.
    """
    server = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
    Thread(target=server.serve_forever, daemon=True).start()
    with use_temporary_cache("tools", "workers") as directory, chdir(directory):
        _run_command("setup core")
        for line in "setup core", "doctor", "index --lexical":
            _time_command(line, line)
        for size in sorted(args.sizes):
            _write_inputs(size, server.server_port)
            for shard in 0, 1:
                _run_command(f"verify rows.jsonl --shard {shard}/2 --out shard{shard}-{size}")
            for name, line in _build_command_lines(size).items():
                _time_command(f"{name}, {size}", line)


def add_commands(command: AddCommand) -> None:
    add = command("commands", time_commands)
    add("sizes", nargs="+", type=int, metavar="ROWS")
