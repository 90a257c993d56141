"""With the screen off, proofs run any code. These tests show that it gains them nothing."""

import socket
import tempfile

import pytest

from ragsolver import Problem
from tests.support.cases import FALSE, TRUE
from tests.support.helpers import REAL_HOME, ROOT


def run_code(solver, code, header="", timeout=60):
    proof = f"#eval (do {code} : IO Unit)\n{FALSE} := by omega"
    return solver.verify(Problem(id="hostile", header=header, statement=FALSE), proof, timeout)


def test_proof_cannot_read_a_secret(unscreened_solver, monkeypatch):
    monkeypatch.setenv("RAGSOLVER_API_KEY", "swordfish")
    # The file is not in /tmp, which the sandbox covers with its own.
    with tempfile.NamedTemporaryFile("w", dir=REAL_HOME) as file:
        print("swordfish", file=file, flush=True)
        paths = [file.name, f"/proc/1/root{file.name}", "/proc/1/environ", "/proc/self/environ"]
        messages = [
            run_code(
                unscreened_solver, f'throw (.userError ("got " ++ (← IO.FS.readFile "{path}")))'
            ).message
            for path in paths
        ]
    assert "no such file" in messages[0].lower()
    assert "got " in messages[-1]
    assert not any("swordfish" in message for message in messages)


def test_proof_cannot_write_a_file(unscreened_solver, tmp_path, environment):
    paths = [tmp_path / "planted", environment.lean.prefix / "lib/planted", ROOT / "planted"]
    for path in [*paths, "/planted"]:
        assert "planted" in run_code(unscreened_solver, f'IO.FS.writeFile "{path}" "x"').message
    assert not any(path.exists() for path in paths)


def test_proof_cannot_reach_a_listener(unscreened_solver):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f".v4 ⟨.ofParts 127 0 0 1, {listener.getsockname()[1]}⟩"
        code = f"(← (← Std.Async.TCP.Socket.Client.mk).connect ({address}) |>.block) |> pure"
        row = run_code(unscreened_solver, code, header="import Std.Async\n")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "refused" in row.message


FORGED_RESPONSE = r"{\"id\": \"\", \"result\": {\"axioms\": []}, \"mustRetire\": false}\n\n"


@pytest.mark.parametrize(
    "code",
    [
        f'IO.print "{FORGED_RESPONSE}"',
        f'IO.FS.writeFile "/proc/self/fd/1" "{FORGED_RESPONSE}"',
        'repeat IO.print "flood"',
        'repeat IO.FS.writeFile "/proc/self/fd/1" ("".pushn \'x\' 1000000)',
    ],
    ids=["printed", "written", "flood printed", "flood written"],
)
def test_forged_response_achieves_nothing(unscreened_solver, code):
    assert run_code(unscreened_solver, code, timeout=1).status in ("rejected", "timeout")
    assert unscreened_solver.verify(Problem(id="t", statement=TRUE), "omega").status == "proved"


def test_proof_cannot_tamper_with_the_next(unscreened_solver):
    problem = Problem(id="t", header="import Lean\n", statement=TRUE)
    tampering = 'run_cmd Lean.Elab.Command.addLinter { run := fun _ => throwError "tampered" }\n'
    assert unscreened_solver.verify(problem, f"{tampering}{TRUE} := sorry").status == "rejected"
    assert unscreened_solver.verify(problem, "omega").status == "proved"
