"""The prover's stages, on samples that are put into the cache and replayed with no model."""

from functools import partial

import pytest

from ragsolver import Problem, Settings
from ragsolver.retrieval.proofs import load_proof_chunks
from ragsolver.strategies.stages import prover
from tests.support.corpora import build_lexical_table
from tests.support.helpers import write_rows
from tests.support.stages import replay_samples, select_endpoint

STATEMENT = "theorem t (a b : Nat) (h : a ≤ b) : a * b ≤ b * b"
PROBLEM = Problem(id="t", statement=STATEMENT, informal="Products are monotone.")
PROOF = "exact Nat.mul_le_mul_right b h"
OUTDATED_PROOF = "exact Nat.mul_le_mul_right' b h"


def format_sample(tactics, statement=STATEMENT):
    return f"A plan.\n```lean4\n{statement} := by\n  {tactics}\n```"


@pytest.fixture
def settings(tmp_path):
    return Settings(cache_directory=tmp_path / "home")


@pytest.fixture
def replay(solver, settings):
    return partial(replay_samples, solver, settings, config="prover", problem=PROBLEM)


SAMPLES = {
    "plain": format_sample(PROOF),
    "thinking": f"<think>{format_sample('omega')}</think>{format_sample(PROOF)}",
    "fences": f"{format_sample('sorry')}\n{format_sample(PROOF)}\n```text\nDone\n```",
    "truncated": format_sample(PROOF).removesuffix("```"),
    "helper": format_sample("exact helper h", f"theorem helper {{a b : Nat}} (h : a ≤ b) : a * b ≤ b * b := by\n  {PROOF}\n\n{STATEMENT}"),
    "restated": format_sample(PROOF, "import Mathlib\ntheorem other (a b : Nat) (h : a = b) : True"),
    "tactics": f"```lean\nby\n    {PROOF}\n```",
}  # fmt: skip


@pytest.mark.parametrize("name", SAMPLES)
def test_proof_is_extracted_from_every_sample_format(replay, plain_lean, name):
    row = replay(lambda _: SAMPLES[name]).row
    assert (row.status, row.attempt) == ("proved", 1)
    assert name != "helper" or plain_lean(row.lean_code)


def test_reasoning_that_reaches_the_token_limit_is_not_checked(replay):
    result = replay(lambda _: "<think>First, theorem t", finish="length")
    assert (result.row.status, result.row.tokens) == ("unsolved", 80)
    assert result.get_events("check") == []


def test_correction_prompt_marks_errors_and_suggests_existing_names(replay):
    prompts = []

    def generate_text(prompt):
        prompts.append(prompt)
        return format_sample(PROOF if "is not correct" in prompt else OUTDATED_PROOF)

    row = replay(generate_text).row
    assert (row.status, row.attempt, row.llm_calls) == ("proved", 9, 9)
    assert f"/-- Products are monotone.-/\n{STATEMENT} := by sorry```" in prompts[0]
    assert f"<error>{OUTDATED_PROOF}</error>" in prompts[-1]
    assert ": Nat.mul_le_mul_right," in prompts[-1]


def test_repair_runs_before_further_samples_only_if_configured(replay, configuration):
    config = configuration('like = "prover"\n[prover]\nrepair = true')
    baseline = replay(lambda _: format_sample(OUTDATED_PROOF)).row
    repaired = replay(lambda _: None, config=config).row
    assert (baseline.status, baseline.solved_by, baseline.llm_calls) == ("unsolved", None, 9)
    assert (repaired.status, repaired.solved_by, repaired.llm_calls) == ("proved", "repair", 1)


def test_prover_closes_a_hole_as_a_lemma_with_inaccessible_names_exposed(
    replay, plain_lean, configuration, monkeypatch
):
    # Model-free repair cannot find the witness, and would use its whole budget first.
    monkeypatch.setattr(prover, "repair_sample", lambda *_: None)
    header = "inductive Hidden : Nat → Prop | mk (k n : Nat) : k * k = 1522756 + n - n → Hidden n\n"
    problem = Problem(id="t", header=header, statement="theorem t : ∀ n, n > 0 → Hidden n ∧ True")
    config = configuration(
        'stages = [{ name = "prover" }, { name = "repair", effort = 10 }]\n[prover]\ncorrections = 0'
    )

    def generate_text(prompt):
        tactics = "intros\nrefine ⟨?_, trivial⟩\nsimp"
        return f"```lean4\n{'exact .mk 1234 _ (by omega)' if 'goal_' in prompt else tactics}\n```"

    row = replay(generate_text, config=config, problem=problem, timeout=20).row
    assert (row.status, row.solved_by) == ("proved", "repair")
    assert "theorem goal_" in row.lean_code
    assert plain_lean(row.lean_code)


def test_dsp_adds_the_plan_to_the_prompt_and_reuses_cached_prover_samples(replay, endpoint):
    endpoint.script = {"Outline": [{"plan": "Multiply -/", "informal_proof": "So.", "queries": []}]}
    replay(lambda _: format_sample("omega"))

    def generate_text(prompt):
        assert "Plan: Multiply" in prompt
        return format_sample(PROOF)

    row = replay(generate_text, config="dsp", selection=select_endpoint(endpoint)).row
    assert (row.status, row.solved_by) == ("proved", "dsp")


def test_rag_proofs_tries_similar_proofs_but_never_a_duplicate(replay, settings, tmp_path):
    duplicates = [
        {"id": "t", "statement": STATEMENT, "proof": PROOF},
        {"id": "copy", "statement": "theorem c (x y : Nat) (k : x ≤ y) : x * y ≤ y * y", "proof": PROOF},
    ]  # fmt: skip
    similar = {"id": "near", "statement": "theorem n (a b : Nat) (h : a ≤ b) (extra : 0 < a + 17) : a * b ≤ b * b", "proof": PROOF}  # fmt: skip
    paths = [
        write_rows(tmp_path / "a.jsonl", duplicates),
        write_rows(tmp_path / "b.jsonl", [similar]),
    ]
    problem = PROBLEM.model_copy(update={"redistributable": True})

    build_lexical_table(settings, "proofs", load_proof_chunks(paths[:1]))
    assert replay(lambda _: None, config="rag_proofs", problem=problem).row.citations == []

    build_lexical_table(settings, "proofs", load_proof_chunks(paths))
    row = replay(lambda _: None, config="rag_proofs", problem=problem).row
    assert (row.status, row.solved_by, row.llm_calls) == ("proved", "rag_proofs", 0)
    assert row.citations == ["P1 used_in_sketch near (b.jsonl:1)"]
    # The proof is another source's text.
    assert (row.redistributable, row.proof_redistributable) == (False, False)
