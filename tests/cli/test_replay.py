"""`eval --replay` on samples that are put into the cache, and their export."""

import orjson
import pytest

from ragsolver import Settings
from tests.support.helpers import run_cli
from tests.support.stages import cache_missing_samples

PROBLEM = {"id": "t", "statement": "theorem t (a b : Nat) (h : a ≤ b) : a * b ≤ b * b"}
PROOF = "```lean4\nexact Nat.mul_le_mul_right b h\n```"
WRONG_PROOF = "```lean4\nomega\n```"


@pytest.fixture
def replay(batch, temporary_home):
    """Replay twice: the first run lists the cache misses, which `generate_text` then fills."""

    def run(generate_text, rows, *flags):
        arguments = "eval", rows, "--replay", "--config", "prover", *flags
        cache_missing_samples(
            Settings(cache_directory=temporary_home), batch(*arguments).read_events(), generate_text
        )
        return batch(*arguments)

    return run


def test_pass_at_k_counts_every_sample_and_each_seed_has_its_own_samples(replay):
    texts = iter([WRONG_PROOF, PROOF, WRONG_PROOF, WRONG_PROOF])
    flags = "--samples", 4, "--no-early-exit"
    first = replay(lambda _: next(texts), [PROBLEM], *flags)
    second = replay(lambda _: WRONG_PROOF, [PROBLEM], *flags, "--seed", 14)
    assert [(r["samples"], r["samples_proved"]) for r in first.rows + second.rows] == [
        (4, 1),
        (4, 0),
    ]
    run_cli("report", first.out, second.out)
    report = orjson.loads((first.out / "report/report.json").read_bytes())
    assert report["series"][f"{first.out} prover"]["pass_at"] == {"1": 0.25, "2": 0.5, "4": 1}
    (repeats,) = report["repeats"]
    assert [repeats[name] for name in ("runs", "mean", "always", "ever")] == [2, 0.5, 0, 1]


def test_exported_samples_replay_in_another_home(replay, batch, indexed_home, tmp_path):
    rows = [
        PROBLEM | {"redistributable": True},
        {"id": "u", "statement": "theorem u : 8642 < 9753"},
    ]
    run = replay(lambda prompt: "```lean4\nomega -- 8642\n```" if "8642" in prompt else PROOF, rows)
    assert run_cli("publish", run.out, "--samples", "--out", tmp_path / "export").code == 0
    assert b"8642" not in (tmp_path / "export/samples.ndjson").read_bytes()
    for path in indexed_home.glob("samples.sqlite*"):
        path.unlink()
    assert run_cli("index", "--import", tmp_path / "export").code == 0
    replayed = batch("eval", rows, "--replay", "--config", "prover").by_id
    assert (replayed["t"]["status"], replayed["u"]["status"]) == ("proved", "unsolved")
