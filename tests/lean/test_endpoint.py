"""Retries and accounting, through `baseline_a`, which makes one query."""

import pytest

from ragsolver import Problem, Settings
from ragsolver.errors import UsageError
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from tests.support.endpoint import DROP, HANG, USAGE, Reply
from tests.support.stages import prove_problem, select_endpoint

PROBLEM = Problem(id="t", statement="theorem t (a b : Nat) : a + b = b + a")
PROOF = {"tactics": "omega"}
TRUNCATED = Reply('{"tactics": "ome', finish="length")


@pytest.fixture
def models(tmp_path):
    return ModelRegistry(Settings(cache_directory=tmp_path))


@pytest.fixture
def prove(solver, models, endpoint):
    def prove_with_endpoint(problem=PROBLEM, timeout=60, send_private=False, **fields):
        selection = select_endpoint(endpoint, backoff=0.001, price=(1000, 2000), **fields)
        return prove_problem(
            solver, models, "baseline_a", problem, selection, timeout, send_private
        )

    return prove_with_endpoint


SCRIPTS = {
    "success": ([PROOF], "proved", 1, 1),
    "transient errors": ([429, 503, DROP, PROOF], "proved", 4, 1),
    "server error": ([500], "error", 4, 0),
    "bad request": ([400], "error", 1, 0),
    "read timeout": ([HANG, PROOF], "unsolved", 1, 0),
    "truncated text": ([TRUNCATED, PROOF], "proved", 2, 2),
    "invalid text": ([Reply("no JSON")], "unsolved", 2, 2),
    "invalid body": ([Reply(body="<html>"), PROOF], "proved", 2, 1),
    "fenced text": ([Reply('<think>{no}</think>```json\n{"tactics": "omega"}\n```')], "proved", 1, 1),
}  # fmt: skip


@pytest.mark.parametrize("name", SCRIPTS)
def test_requests_are_retried_by_error_class_and_all_are_counted(prove, endpoint, name):
    replies, status, request_count, billed_count = SCRIPTS[name]
    endpoint.script = {"Tactics": list(replies)}
    result = prove(read_timeout=0.5 if HANG in replies else 60)
    row, calls = result.row, result.get_events("model_call")
    assert row.status == status
    assert len(endpoint.requests) == row.llm_calls == len(calls) == request_count
    assert row.tokens == sum(call["tokens"] for call in calls) == 110 * billed_count
    assert (
        row.cost_usd
        == sum(call["cost_usd"] for call in calls)
        == pytest.approx(0.12 * billed_count)
    )


def test_request_has_a_schema_and_its_retry_has_twice_the_tokens(prove, endpoint, monkeypatch):
    endpoint.script = {
        "Tactics": [TRUNCATED, Reply('{"tactics": "omega"}', usage=USAGE | {"cost": 7})]
    }
    monkeypatch.setenv("OPENAI_API_KEY", "other")
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    row = prove().row
    first, second = endpoint.requests
    assert (first["max_tokens"], second["max_tokens"], first["temperature"]) == (4096, 8192, 0.2)
    assert first["response_format"]["json_schema"]["schema"]["required"] == ["tactics"]
    assert not {"org", "Bearer other"} & set(first["headers"].values())
    assert row.cost_usd == pytest.approx(7.12)


def test_exhausted_quota_falls_back_to_the_next_model(prove, endpoint):
    endpoint.script = {"Tactics": [Reply("insufficient_quota", 429), PROOF]}
    assert [prove(model=["first", "second"]).row.status for _ in range(2)] == ["proved"] * 2
    assert [request["model"] for request in endpoint.requests] == ["first", "second", "second"]


def test_private_problem_is_sent_only_with_send_private(prove, endpoint):
    endpoint.script = {"Tactics": [PROOF]}
    problem = PROBLEM.model_copy(update={"redistributable": False})
    assert prove(problem).row.reason == "private"
    assert not endpoint.requests
    assert prove(problem, send_private=True).row.status == "proved"


def test_call_that_the_deadline_cancels_is_counted(prove, endpoint):
    endpoint.script = {"Tactics": [HANG]}
    row = prove(timeout=1).row
    assert (row.status, row.llm_calls) == ("timeout", 1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "needs a general model"),
        ({"endpoint": "localhost:1", "model": "m"}, "must be a URL"),
        ({"endpoint": "http://127.0.0.1:1"}, "needs --model"),
        ({"endpoint": "http://127.0.0.1:1", "model": "m"}, "needs --price"),
    ],
)
def test_invalid_model_selection_is_rejected_before_any_call(solver, models, fields, message):
    models.max_cost = 1
    with pytest.raises(UsageError, match=message):
        prove_problem(solver, models, "baseline_a", PROBLEM, ModelSelection(**fields))
