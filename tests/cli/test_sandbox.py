"""What the commands do when the sandbox is missing, broken or unscreened."""

import orjson

from tests.support.cases import FALSE, TRUE
from tests.support.helpers import NO_SCREEN, run_cli, write_rows


def run_verify(directory, row, variables):
    input_path = write_rows(directory / "rows.jsonl", [row])
    return run_cli("verify", input_path, out=directory / "out", env=variables)


def test_run_exits_3_and_names_the_remedy_without_bubblewrap(tmp_path):
    row = {"statement": TRUE, "proof": "omega"}
    result = run_verify(tmp_path, row, {"RAGSOLVER_BWRAP": "/bin/false"})
    assert result.code == 3
    assert "user namespaces" in result.stderr and "RAGSOLVER_BWRAP" in result.stderr
    assert not result.out.exists()


def test_unscreened_run_is_recorded_and_leaks_no_variable(tmp_path):
    code = 'throw (.userError ("got " ++ (← IO.FS.readFile "/proc/self/environ")))'
    row = {"statement": FALSE, "proof": f"#eval (do {code} : IO Unit)\n{FALSE} := by omega"}
    result = run_verify(tmp_path, row, NO_SCREEN | {"RAGSOLVER_API_KEY": "swordfish"})
    assert result.code == 1
    assert "got " in result.rows[0]["message"]
    assert orjson.loads((result.out / "run.json").read_bytes())["screen"] is False
    assert not any(b"swordfish" in path.read_bytes() for path in result.out.rglob("*.json*"))


def test_doctor_checks_each_isolation_property():
    result = run_cli("doctor")
    assert result.code == 0
    assert result.stdout.count("ok    sandbox   a proof") == 4
    assert run_cli("doctor", env={"RAGSOLVER_BWRAP": "/bin/false"}).code == 3


def test_doctor_detects_a_bubblewrap_that_isolates_nothing(tmp_path):
    fake_bubblewrap = tmp_path / "bwrap"
    fake_bubblewrap.write_text(
        '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nshift\nexec "$@"\n'
    )
    fake_bubblewrap.chmod(0o755)
    result = run_cli("doctor", env={"RAGSOLVER_BWRAP": str(fake_bubblewrap)})
    assert result.code == 3
    assert "cannot show that a proof sees no file outside" in result.stdout
    assert "cannot show that a proof has no network" in result.stdout
