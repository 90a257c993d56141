"""The API key, the cost limit and resuming, through `baseline_a`, which makes one query."""

import subprocess
import time

import pytest

from tests.support.endpoint import HANG, USAGE, Reply
from tests.support.helpers import COMMAND, run_cli, write_rows

PROBLEM = {"id": "t", "statement": "theorem t (a b : Nat) : a + b = b + a"}
PROOF = {"tactics": "omega"}
API_KEY = "key-0123456789"


@pytest.fixture
def flags(endpoint, configuration):
    path = configuration('like = "baseline_a"\n[models]\nbackoff = 0.01\n')
    return ["--config", path, *endpoint.flags, "--price", 1000, 2000]


def assert_rows_match_traces(run):
    calls = run.read_events("model_call")
    assert sum(row["llm_calls"] for row in run.rows) == len(calls)
    for field in ("tokens", "cost_usd"):
        assert sum(r[field] for r in run.rows) == pytest.approx(sum(c[field] for c in calls))


def test_api_key_is_sent_and_never_written(batch, endpoint, flags):
    echo = {"tactics": f"omega -- {API_KEY}"}
    endpoint.script = {"Tactics": [Reply(API_KEY, 500), echo, Reply(f"bad key {API_KEY}", 401)]}
    rows = [PROBLEM, PROBLEM | {"id": "u"}]
    run = batch("eval", rows, *flags, "--workers", 1, env={"RAGSOLVER_API_KEY": API_KEY})
    assert endpoint.requests[0]["headers"]["authorization"] == f"Bearer {API_KEY}"
    assert run.code == 3
    assert "RAGSOLVER_API_KEY" in run.stderr
    assert run.rows[0]["status"] == "proved"
    file_contents = "".join(path.read_text() for path in run.out.rglob("*.json*"))
    assert API_KEY not in file_contents + run.stderr + run.stdout


def test_cost_limit_holds_with_parallel_workers_and_after_a_resume(endpoint, flags, tmp_path):
    endpoint.script = {"Tactics": [Reply('{"tactics": "omega"}', usage=USAGE | {"cost": 8})]}
    path = write_rows(tmp_path / "rows.jsonl", [PROBLEM | {"id": f"p{n}"} for n in range(8)])
    for max_cost, call_count, exit_code in ((30, 3, 1), (30, 3, 1), (100, 8, 0)):
        run = run_cli(
            "eval", path, *flags, "--max-cost", max_cost, "--workers", 4, out=tmp_path / "o"
        )
        assert (len(endpoint.requests), run.code) == (call_count, exit_code)
        assert ("--max-cost" in run.stderr) == bool(exit_code)
        assert [row["status"] for row in run.rows] == ["proved"] * call_count
        assert_rows_match_traces(run)


def test_calls_before_a_kill_or_an_error_count_in_the_resumed_row(endpoint, flags, tmp_path):
    endpoint.script = {"Tactics": [Reply('{"tactics": "ome', finish="length"), HANG, 400, PROOF]}
    path, out = write_rows(tmp_path / "rows.jsonl", [PROBLEM]), tmp_path / "out"
    with subprocess.Popen(
        [*COMMAND, "eval", path, "--out", out, "--no-cache", *map(str, flags)]
    ) as process:
        while len(endpoint.requests) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert run_cli("eval", path, *flags, out=out).rows[0]["status"] == "error"
    run = run_cli("eval", path, *flags, out=out)
    (row,) = run.rows
    assert (row["status"], row["llm_calls"], row["tokens"]) == ("proved", 3, 220)
    assert_rows_match_traces(run)


def test_eval_exits_2_without_output_when_no_model_is_given(batch):
    run = batch("eval", [PROBLEM], "--config", "baseline_a")
    assert run.code == 2
    assert "needs a general model" in run.stderr
    assert not run.out.exists()
