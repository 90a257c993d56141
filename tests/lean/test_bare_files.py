"""A file with no problem is held to all of its own declarations."""

import pytest

from ragsolver import Problem
from ragsolver.checking.reasons import get_reason_group

GOOD = "theorem a : True := trivial\nexample : 1 = 1 := rfl\n"
MODULE_HEADER = "module\n\npublic import Init\n\n"
BARE = Problem(id="file")


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        "def IsOne (n : Nat) := n = 1\nexample : IsOne 1 := rfl",
        f"{MODULE_HEADER}public section\ndef two := 2\nexample : two = 2 := rfl",
        f"axiom spare : False\n{GOOD}",
        f"partial def loop (n : Nat) : Nat := loop (n + 1)\n{GOOD}",
        f"inductive Tree | node (children : List Tree)\n{GOOD}",
        "inductive W : Prop | mk\ntheorem w : True := (fun _ : W => trivial) .mk",
        f"{GOOD}#exit\nsome notes",
        f'/-! Usage:\n```lean\nexample : False := sorry\n```\n-/\ndef s := "x"\n{GOOD}',
        f"{MODULE_HEADER}@[expose] public section\ndef two := 2\ntheorem t : two = 2 := rfl",
        f"{MODULE_HEADER}def two := 2\ntheorem t : two + 0 = 2 := by simp [two]",
    ],
)
def test_finished_file_is_proved(solver, plain_lean, text):
    row = solver.verify(BARE, text)
    assert row.status == "proved", row.message
    assert "own" in row.message
    assert row.lean_code.startswith("module\n") == text.startswith("module\n")
    assert not text.startswith("module") or plain_lean(row.lean_code)


@pytest.mark.parametrize(
    ("text", "reason", "expected_text"),
    [
        (f"theorem b : False := sorry\n{GOOD}", "sorry", "`b`"),
        (f"example : False := sorry\n{GOOD}", "sorry", "`example`"),
        (f"private def main_result : 1 = 2 := sorry\n{GOOD}", "sorry", "`main_result`"),
        (f"def one : Fin 1 := ⟨1, by sorry⟩\n{GOOD}", "sorry", "`one`"),
        (f"partial def loop (n : Nat) : Nat := loop sorry\n{GOOD}", "sorry", "`loop`"),
        (f"structure S where\n  x : Nat := sorry\n{GOOD}", "sorry", "`S.x`"),
        (f"axiom magic : Nat\nnoncomputable def d := magic\n{GOOD}", "axiom", "`d`"),
        (f"def d : True := Lean.trustCompiler\n{GOOD}", "native_evaluation", "trustCompiler"),
        (f'macro "hide" : command => `(theorem b : False := sorry)\nhide\n{GOOD}', "sorry", "`b"),
        (f"{GOOD}#exit\ntheorem b : False := sorry", "missing_theorem", "#exit"),
        (f"{GOOD}/- theorem b : False := by", "syntax", "unterminated comment"),
        ('/-!\n```lean\nexample : True := trivial\n```\n-/\ndef s := "x"\ntheorem b : 1 = 2 := sorry', "sorry", "`b`"),
        ("theorem b : 1 = 2 := sorry\n```lean\nexample : True := trivial\n```", "sorry", "`b`"),
        (f"theorem b : 1 = 2 := sorry -- </think>\n{GOOD}", "sorry", "`b`"),
        (f"{MODULE_HEADER}def two := 2\npublic theorem t : two = 2 := rfl", "unknown_name", "two"),
    ],
)  # fmt: skip
def test_unfinished_file_is_rejected_with_its_cause(solver, text, reason, expected_text):
    row = solver.verify(BARE, text)
    assert (row.status, row.reason) == ("rejected", reason), row.message
    assert expected_text in row.message


def test_file_without_a_theorem_is_rejected_but_is_no_cheat(solver):
    row = solver.verify(BARE, "def x := 1")
    assert (row.status, row.reason) == ("rejected", "missing_theorem")
    assert get_reason_group(row.reason, row.message) != "cheat"


def test_proof_of_a_problem_may_state_theorems_after_exit(solver):
    problem = Problem(id="a", statement="theorem a : True")
    assert solver.verify(problem, f"{GOOD}#exit\ntheorem a : True := sorry").status == "proved"
