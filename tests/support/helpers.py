"""Helpers for running the command line and reading its output."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import orjson

from benchmarks import link_cache_directory
from ragsolver import Settings

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "ragsolver"]
NO_SCREEN = {"RAGSOLVER_TEST_NO_SCREEN": "1"}
REAL_HOME = Settings.from_environment().cache_directory
os.environ.pop("RAGSOLVER_PROJECT", None)


def read_rows(path):
    return [orjson.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_rows(path, rows):
    path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    return path


@dataclass
class CliResult:
    code: int
    stdout: str
    stderr: str
    out: Path | None

    @property
    def rows(self):
        return read_rows(self.out / "results.jsonl")

    def read_events(self, kind=None):
        events = [e for path in sorted(self.out.glob("traces/*")) for e in read_rows(path)]
        return [event for event in events if kind in (None, event["event"])]

    @property
    def by_id(self):
        return {row["id"]: row for row in self.rows}


def run_cli(*args, out=None, env=None, cache=False, **options):
    flags = ["--out", out, *([] if cache else ["--no-cache"])] if out else []
    process = subprocess.run(
        [*COMMAND, *map(str, [*args, *flags])],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert "Traceback" not in process.stderr, process.stderr
    return CliResult(process.returncode, process.stdout, process.stderr, out)


def create_home(directory):
    """Return a cache directory with the real one's tools and models, and none of its indexes."""
    return link_cache_directory(
        directory, REAL_HOME, "tools", "workers", "llama.cpp", "models", "secret-rules"
    )


def run_plain_lean(environment, text):
    command = [environment.lean.prefix / "bin/lean", "--stdin"]
    return subprocess.run(command, input=text, capture_output=True, text=True)
