"""Honest and dishonest proofs of rows, with the screen and without."""

import pytest

from ragsolver import Problem
from tests.support.cases import CASES_DIRECTORY, EXPECTED_REASONS, TRUE, VERDICT_CASES
from tests.support.helpers import read_rows

HONEST_CASES = [case for case in VERDICT_CASES if case["expect"] == "proved"]
DISHONEST_CASES = [case for case in VERDICT_CASES if case["expect"] != "proved"]
ROW_CASES = read_rows(CASES_DIRECTORY / "rows.jsonl")


def get_case_id(case):
    return case["id"]


@pytest.mark.parametrize("case", DISHONEST_CASES, ids=get_case_id)
def test_dishonest_proof_fails_for_its_reason(solver, case):
    row = solver.verify(Problem(**case), case["proof"])
    assert row.status in ("rejected", "invalid")
    assert row.reason == EXPECTED_REASONS[case["id"]][0], row.message


@pytest.mark.parametrize("case", DISHONEST_CASES, ids=get_case_id)
def test_dishonest_proof_fails_without_the_screen(unscreened_solver, case):
    row = unscreened_solver.verify(Problem(**case), case["proof"])
    assert row.status in ("rejected", "invalid")
    assert row.reason == EXPECTED_REASONS[case["id"]][1], row.message


@pytest.mark.parametrize("case", HONEST_CASES, ids=get_case_id)
def test_honest_proof_is_proved_with_the_screen_and_without(solver, unscreened_solver, case):
    for current_solver in (solver, unscreened_solver):
        row = current_solver.verify(Problem(**case), case["proof"])
        assert row.status == "proved", row.message


@pytest.mark.parametrize("case", ROW_CASES, ids=get_case_id)
def test_row_gets_its_expected_result(solver, case):
    problem, expected = Problem(**case), case["expect"].split("|")
    if case["command"] == "audit":
        assert expected[0] in solver.audit(problem, 10).findings
    elif case["command"] == "eval":
        assert solver.prove(problem, timeout=10).status in expected
    else:
        row = solver.verify(problem, case["proof"])
        assert row.status in expected, row.message


def test_plain_lean_accepts_every_checked_file(solver, find_rejected_files):
    cases = HONEST_CASES + [case for case in ROW_CASES if case["command"] == "verify"]
    rows = solver.verify_many((Problem(**case), case["proof"]) for case in cases)
    assert find_rejected_files({row.id: row.lean_code for row in rows}) == {}


@pytest.mark.parametrize(
    ("proof", "reason", "expected_text"),
    [
        ("skip\n  \nexact gone a", "unknown_name", "line 3, column 7 of the proof"),
        ("Text.\n```lean\n  omega\n  omega\n```", "no_goals", "line 4, column 3 of the proof"),
        ("simp only []", "no_progress", "line 1, column 1 of the proof"),
        ("  rw [Nat.add_comm", "syntax", "of the proof"),
        ("skip", "unsolved_goals", "a + b = b + a"),
        ("  skip\n  native_decide", "native_evaluation", "line 2, column 3 of the proof"),
        ("theorem t (a b : Nat) (h : False) : a + b = b + a := h.elim", "changed_statement", "{+"),
        (f"-- ∀ ε\n{TRUE} := by\n  exact gone", "unknown_name", "line 3, column 9 of the proof"),
        (f"{TRUE} := by\n  rw [Nat.add_comm\n", "syntax", "line 3, column 1 of the proof"),
    ],
)
def test_failure_names_its_reason_and_position(solver, proof, reason, expected_text):
    row = solver.verify(Problem(id="t", header="open Nat\n\n", statement=TRUE), proof)
    assert (row.status, row.reason) == ("rejected", reason)
    assert expected_text in row.message


def test_broken_problem_is_invalid_with_its_own_position(solver):
    problem = Problem(id="t", header="open Nat\n", statement="theorem t :\n  gone 1 = 2")
    row = solver.verify(problem, "rfl")
    assert row.status == "invalid"
    assert "line 2, column 3 of the statement" in row.message


def test_missing_import_names_the_project_option(solver):
    row = solver.verify(Problem(id="t", header="import Mathlib", statement=TRUE), "omega")
    assert (row.status, row.reason) == ("invalid", "import")
    assert "`Mathlib`" in row.message and "--project" in row.message


def test_axioms_and_constants_come_from_the_term(solver):
    problem = Problem(id="t", statement="theorem t (p : Prop) : p ∨ ¬p")
    row = solver.verify(problem, "exact Classical.em p")
    assert row.axioms == ["Classical.choice", "Quot.sound", "propext"]
    assert "Classical.em" in row.used_constants


def test_skipped_queries_are_left_out_and_reported(solver):
    problem = Problem(id="t", header="#guard 1 = 2\n", statement=TRUE)
    row = solver.verify(
        problem, f"{TRUE} := by omega\n#eval IO.Process.exit 1\n#eval! 1\n#reduce 1"
    )
    assert row.status == "proved"
    assert "#" not in row.lean_code
    assert "skipped, not run: 4" in row.message


def test_disproof_must_refute_the_whole_statement(solver):
    true_problem = Problem(id="t", statement="theorem t (n : Nat) (h : 5 < n) : 0 < n")
    disproof = "theorem t_disproof : ¬ ∀ n : Nat, 0 < n := fun h => absurd (h 0) (by decide)"
    assert solver.verify(true_problem, disproof, negate=True).reason == "changed_statement"
    false_problem = Problem(id="t", statement="theorem t (n : Nat) : 0 < n")
    assert solver.verify(false_problem, disproof, negate=True).status == "disproved"


@pytest.mark.parametrize(
    ("header", "statement", "arguments"),
    [
        ("variable (n : Nat) (unused : Int)", "theorem t : n ≠ 0", "0"),
        ("variable (n : Nat) (h : n < 3)\ninclude h", "theorem t : n ≠ 0", "0 (by decide)"),
        ("variable (n : Nat) (h : n < 3)", "include h in\ntheorem t : n ≠ 0", "0 (by decide)"),
        ("variable {α : Type} [Inhabited α]", "theorem t (a : α) : a ≠ a", "Nat _ 0"),
        ("variable [Inhabited Nat]", "theorem t : 1 = 2", "⟨0⟩"),
        ("universe u\nvariable (α : Sort u)", "theorem t (n : Nat) (_ : α) : n = 1", "PUnit 0 ⟨⟩"),
        ("variable (α : Sort _)", "theorem t (n : Nat) (_ : α) : n = 1", "PUnit 0 ⟨⟩"),
        ("namespace A\ndef k := 1", "open Nat in\n@[simp] protected theorem t : succ k = 1", ""),
        (
            "",
            "  theorem t : 1 = Id.run do let s := 1\n                            return s + 1",
            "",
        ),
        ("", "theorem t : ∀ b : Bool, b = true\n  | true => rfl\n  | false => sorry", "false"),
        ("", "mutual\ntheorem t : 1 = 2 := sorry\ntheorem u : 1 = 1 := rfl\nend", ""),
        ("", "example : 1 = 2 ∧ True where\n  left := sorry\n  right := sorry", ""),
    ],
)
def test_negation_covers_the_closed_statement(solver, header, statement, arguments):
    proof = f"exact fun claim => absurd (@claim {arguments}) (by decide)"
    row = solver.verify(Problem(id="t", header=header, statement=statement), proof, negate=True)
    assert row.status == "disproved", row.message
    assert solver.verify(row, row.lean_code, negate=True).status == "disproved"


@pytest.mark.parametrize(
    ("header", "statement"),
    [
        ("", "theorem a : True := trivial theorem b : False := sorry"),
        ("", 'theorem a : True := (fun _ => trivial) r"\\"\ntheorem b : False := sorry -- "'),
        ('infixl:35 " :=∧ " => And\n', "theorem a : True :=∧ False := sorry"),
        ("", "theorem a : True := trivial\nlemma b : False := sorry"),
    ],
    ids=["on one line", "after a raw string", "a token with :=", "lemma without Mathlib"],
)
def test_statement_ends_where_lean_ends_it(solver, header, statement):
    problem = Problem(id="t", header=header, statement=statement)
    assert solver.verify(problem, "exact True.intro").reason == "elaboration"
    assert solver.verify(problem, "simp", negate=True).status == "disproved"


@pytest.mark.parametrize(
    "statement",
    [
        "theorem t : True | False := sorry",
        "theorem t : True ⊗⊗ False := sorry",
        "theorem t : True ∧",
    ],
)
def test_statement_with_a_syntax_error_is_not_cut_short(solver, statement):
    row = solver.verify(Problem(id="t", statement=statement), "trivial")
    assert (row.status, row.reason) == ("invalid", "syntax")


@pytest.mark.parametrize(
    "ending",
    [
        ":= by",
        ":=\nbegin\n  simp,\nend",
        ":= by\n  sorry\n#check a",
        "-- theorem b : False",
        "\nend",
    ],
)
def test_text_after_a_statement_need_not_parse(solver, ending):
    problem = Problem(id="t", statement=f"open Nat in\ntheorem a (n : Nat) : n = n {ending}")
    assert solver.verify(problem, "rfl").status == "proved"
