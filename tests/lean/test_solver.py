"""The public Python API."""

import asyncio
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count, islice

import psutil
import pytest

import ragsolver
from ragsolver import JobCancelledError, Problem, Settings, SetupError, Solver, UsageError
from tests.support.helpers import ROOT

PROBLEM = Problem(id="a", statement="theorem a (n : Nat) : n < n + 1")
LOOPING_PROOF = "set_option maxHeartbeats 0 in\ntheorem a (n : Nat) : n < n + 1 := by sleep 600000"


def create_pair(number):
    """Return a problem and a proof that checks only if `number` is even."""
    return Problem(id=str(number), statement=f"theorem t : {number} % 2 = 0"), "decide"


def get_expected_status(number):
    return "rejected" if number % 2 else "proved"


def list_worker_pids():
    return {
        child.pid for child in psutil.Process().children(recursive=True) if child.name() == "repl"
    }


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_every_exported_name_exists():
    assert all(getattr(ragsolver, name) for name in ragsolver.__all__)
    assert not hasattr(ragsolver, "Checker")


def test_each_method_returns_a_row_and_prints_and_writes_nothing(
    solver, capfd, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert solver.verify(PROBLEM, "omega", timeout=10).status == "proved"
    assert solver.prove(PROBLEM, config="auto", timeout=60).solved_by == "auto"
    assert solver.repair(PROBLEM, "exact Nat.lt_succ_self' n").solved_by == "repair"
    assert solver.audit(Problem(id="f", statement="theorem f (n : Nat) : n < 3")).findings == [
        "false"
    ]
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_verify_many_streams_results_in_input_order(solver):
    rows = islice(solver.verify_many(map(create_pair, count())), 100)
    assert [(row.id, row.status) for row in rows] == [
        (str(n), get_expected_status(n)) for n in range(100)
    ]


def test_threads_share_one_solver(solver):
    with ThreadPoolExecutor(8) as executor:
        rows = list(executor.map(lambda number: solver.verify(*create_pair(number)), range(64)))
    assert [row.status for row in rows] == list(map(get_expected_status, range(64)))


def test_workers_outlive_the_thread_that_first_called_and_die_on_close():
    other_pids = list_worker_pids()
    with Solver(workers=4, cache=False) as solver:
        with ThreadPoolExecutor(1) as executor:
            executor.submit(solver.verify, *create_pair(0)).result()
        pids = list_worker_pids() - other_pids
        assert [solver.verify(*create_pair(n)).status for n in (2, 4)] == ["proved"] * 2
        assert len(pids) == 3
        assert list_worker_pids() - other_pids == pids
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        assert solver.verify(*create_pair(6)).status == "proved"
        running = solver.submit_verify(PROBLEM, LOOPING_PROOF, 600)
        wait_until(running.running)
    with pytest.raises(JobCancelledError):
        running.wait_for_result()
    wait_until(lambda: list_worker_pids() <= other_pids)
    with pytest.raises(UsageError, match="closed"):
        solver.verify(PROBLEM, "omega")


def test_awaitable_methods_run_inside_an_event_loop(solver):
    async def call_methods():
        rows = await asyncio.gather(
            solver.verify_async(PROBLEM, "omega"),
            solver.prove_async(PROBLEM),
            solver.repair_async(PROBLEM, "rfl"),
            solver.audit_async(PROBLEM, 2),
        )
        rows += [row async for row in solver.verify_many_async(map(create_pair, range(2)))]
        return [*rows, solver.verify(PROBLEM, "omega")]

    statuses = [row.status for row in asyncio.run(call_methods())]
    assert statuses[:3] == ["proved"] * 3
    assert statuses[3] in ("unsolved", "timeout")
    assert statuses[4:] == ["proved", "rejected", "proved"]


def test_cancelled_calls_free_their_workers(solver):
    async def cancel_calls():
        calls = [solver.verify_async(PROBLEM, LOOPING_PROOF, 600) for _ in range(3)]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*calls), 0.5)
        return await asyncio.wait_for(solver.verify_async(PROBLEM, "omega"), 120)

    assert asyncio.run(cancel_calls()).status == "proved"


def test_problem_without_a_statement_cannot_be_proved_or_audited(solver):
    for row in (solver.prove(Problem(id="x")), solver.audit(Problem(id="x"))):
        assert (row.status, row.reason) == ("invalid", "no_statement")


def test_text_that_is_not_unicode_or_is_too_long_gives_an_invalid_row(solver):
    assert solver.verify(PROBLEM, "omega -- \ud800").reason == "malformed_row"
    assert solver.verify(PROBLEM, "omega" + " " * 5 * 2**20).reason == "malformed_row"


def test_invalid_arguments_raise_usage_error(solver, tmp_path):
    with pytest.raises(UsageError, match="timeout"):
        solver.verify(PROBLEM, "omega", timeout=0)
    with pytest.raises(UsageError, match="gone"):
        solver.prove(PROBLEM, config="gone")
    with pytest.raises(UsageError, match="workers"):
        Solver(workers=0)
    with pytest.raises(UsageError, match="Lake project"), Solver(tmp_path) as other_solver:
        other_solver.verify(PROBLEM, "omega")


def test_explicit_settings_take_precedence_over_the_environment(solver, monkeypatch):
    monkeypatch.setenv("RAGSOLVER_LEAN", "/nonexistent")
    settings = Settings(cache_directory=solver.settings.cache_directory, bubblewrap="/bin/false")
    with pytest.raises(SetupError, match="bubblewrap"), Solver(settings=settings) as other_solver:
        other_solver.verify(PROBLEM, "omega")


def test_example_of_the_manual_runs(solver, monkeypatch, capsys):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    monkeypatch.setattr(ragsolver, "Solver", lambda **_: nullcontext(solver), raising=False)
    exec(example, {})
    assert capsys.readouterr().out.endswith("proved None\nrejected elaboration\n")
