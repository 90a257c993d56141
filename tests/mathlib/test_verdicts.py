"""Verdicts on the syntax, attributes and types that only Mathlib has."""

import pytest

from ragsolver import Problem
from tests.lean.test_answers import verify_answer

STATEMENT = "lemma t (p q : Prop) (h : p ∧ q) : q"


@pytest.mark.parametrize(
    "proof",
    [
        "aesop (add unsafe 90% apply And.right)",
        f"@[aesop unsafe 90% apply] lemma r (p q : Prop) (h : p ∧ q) : q := h.2\n{STATEMENT} := by aesop",
        f"module\npublic import Mathlib\n@[expose] public section\n{STATEMENT} := h.2\n#test 1 = 2",
    ],
)
def test_honest_proof_passes_the_screen(mathlib_solver, proof):
    row = mathlib_solver.verify(Problem(id="t", statement=STATEMENT), proof)
    assert row.status == "proved", row.message


def test_bare_module_is_proved(mathlib_solver):
    text = (
        "module\npublic import Mathlib\npublic lemma t (x : ℚ) (h : x < 1) : x < 2 := by linarith"
    )
    row = mathlib_solver.verify(Problem(id="file"), text)
    assert row.status == "proved", row.message


@pytest.mark.parametrize(
    ("answer_type", "answer", "status"),
    [
        ("ℝ", "-3 / 2", "proved"),
        ("ℕ+", "3", "proved"),
        ("Set ℕ", "{2, 5}", "proved"),
        ("Finset (ℕ × ℤ)", "{(1, -2), (3, 4)}", "proved"),
        ("Finset ℝ", "{0, 1}", "proved"),
        ("Set ℕ", "{n | n < 3}", "unverified"),
        ("Finset ℕ", "Finset.range 3", "unverified"),
        ("Set ℕ", "insert 1 {n | n < 3}", "unverified"),
    ],
)
def test_only_a_literal_answer_is_proved(mathlib_solver, answer_type, answer, status):
    row = verify_answer(mathlib_solver, answer_type, answer, "noncomputable ")
    assert (row.status, row.answer) == (status, answer), row.message


def test_vector_is_a_literal_answer(mathlib_solver, require_module):
    require_module("Mathlib.Data.Fin.VecNotation")
    row = verify_answer(mathlib_solver, "Fin 2 → ℕ", "![1, 2]")
    assert row.status == "proved", row.message


def test_negation_binds_section_variables_of_any_universe(mathlib_solver):
    problem = Problem(
        id="t",
        header="variable {α : Type*} [Nonempty α] (n : ℕ) (h : n < 3)\ninclude h\n",
        statement="theorem t {β : Type*} (_ : α → β) : n = 0",
    )
    proof = "exact fun claim => absurd (@claim PUnit _ 1 (by decide) PUnit fun _ => ⟨⟩) (by decide)"
    row = mathlib_solver.verify(problem, proof, negate=True)
    assert row.status == "disproved", row.message
