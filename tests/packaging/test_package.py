"""The package outside its checkout, and the files in deploy/."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from ragsolver.settings import Settings
from ragsolver.support import installation
from tests.support.helpers import ROOT, read_rows, write_rows

ROW = {"id": "t", "statement": "theorem t (a b : Nat) : a + b = b + a", "proof": "omega"}


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_installed_wheel_works_from_any_directory(tmp_path):
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run_command(sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv")
    pip = sys.executable, "-m", "pip", "--python", venv / "bin/python"
    run_command(*pip, "install", "--no-deps", next(tmp_path.glob("*.whl")))
    # The dependencies come from this environment. A `.pth` path excludes its editable install.
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(
        sysconfig.get_path("purelib")
    )
    location = run_command(
        venv / "bin/python", "-c", "import ragsolver; print(ragsolver)", cwd=tmp_path
    )
    assert str(venv) in location
    assert next(venv.glob("lib/*/site-packages/ragsolver/py.typed"))
    write_rows(tmp_path / "rows.jsonl", [ROW])
    for command in ("eval", "verify"):
        run_command(venv / "bin/ragsolver", command, "rows.jsonl", "--out", command, cwd=tmp_path)
        assert read_rows(tmp_path / command / "results.jsonl")[0]["status"] == "proved"


def test_help_loads_no_library():
    timings = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ragsolver", "--help"], capture_output=True
    )
    assert b"verify" in timings.stdout and b"pydantic" not in timings.stderr


def test_workflow_passes_actionlint():
    linter = (
        installation.install_conda_packages(
            Settings.from_environment(), "actionlint", ["actionlint"]
        )
        / "bin/actionlint"
    )
    assert run_command(linter, ROOT / "deploy/github-actions.yml") == ""


def test_slurm_template_gives_shards_that_merge(tmp_path):
    input_path = write_rows(tmp_path / "rows.jsonl", [ROW | {"id": f"p{n}"} for n in range(6)])
    command = Path(sys.executable).with_name("ragsolver")
    for index in "01":
        task = {"SLURM_ARRAY_TASK_ID": index, "SLURM_ARRAY_TASK_COUNT": "2", "RAGSOLVER": command}
        script = "sh", ROOT / "deploy/slurm.sbatch", tmp_path / "shards"
        run_command(*script, "verify", input_path, env=os.environ | task)
    run_command(command, "merge", *tmp_path.glob("shards/*"), "--out", tmp_path / "run")
    assert len(read_rows(tmp_path / "run/results.jsonl")) == 6


@pytest.mark.parametrize(
    ("version", "isolation_flag"),
    [("podman version 4.3", "unmask=/proc/*"), ("Docker version 28", "systempaths=unconfined")],
)
def test_launcher_restricts_the_container_and_mounts_the_named_paths(
    tmp_path, version, isolation_flag
):
    engine, work = tmp_path / "engine", tmp_path / "work"
    engine.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo {version} || printf "%s\\n" "$@"\n')
    engine.chmod(0o755)
    work.mkdir()
    input_path = write_rows(tmp_path / "my rows.jsonl", [ROW])
    variables = {"RAGSOLVER_ENGINE": engine, "RAGSOLVER_HOME": tmp_path, "RAGSOLVER_API_KEY": "k-9"}
    command = ROOT / "bin/container", "verify", input_path, "--out", "run"
    flags = run_command(*command, cwd=work, env=os.environ | variables).splitlines()
    assert {
        isolation_flag,
        "--read-only",
        f"{input_path}:{input_path}:ro",
        f"{work}:{work}:rw",
    } <= set(flags)
    assert [flags[flags.index(flag) + 1] for flag in ("--network", "--cap-drop")] == ["none", "ALL"]
    assert not flags[flags.index("--user") + 1].startswith("0:") and "k-9" not in str(flags)
