"""Answer holes: filled from the problem set, or left open for a literal value."""

import pytest

from ragsolver import Problem


def verify_answer(solver, answer_type, answer, preamble=""):
    statement = "theorem q : q_solution = q_solution"
    problem = Problem(
        id="q", header=f"abbrev q_solution : {answer_type} := sorry", statement=statement
    )
    proof = f"{preamble}abbrev q_solution : {answer_type} := {answer}\n{statement} := rfl"
    return solver.verify(problem, proof)


@pytest.mark.parametrize(
    ("answer_type", "answer"),
    [
        ("Nat", "42"),
        ("Int", "-7"),
        ("Fin 5", "3"),
        ("Rat", "-1 / 2"),
        ("Prop", "False"),
        ("Bool", "true"),
        ("Nat × Bool", "(3, false)"),
        ("List (Nat × Int)", "[(1, -2), (3, 4)]"),
        ("Array Nat", "#[1, 2]"),
    ],
)
def test_literal_answer_is_proved_and_recorded(solver, answer_type, answer):
    row = verify_answer(solver, answer_type, answer)
    assert (row.status, row.answer) == ("proved", answer), row.message


@pytest.mark.parametrize(
    ("answer_type", "answer", "preamble"),
    [
        ("Nat", "6 * 7", ""),
        ("Nat", "84 / 2", ""),
        ("Rat", "84 / 2", ""),
        ("Prop", "1 < 2", ""),
        ("Nat → Nat", "fun _ => 1", ""),
        ("Nat", "k", "def k := 42\n"),
        ("List Nat", "[1, 2 + 3]", ""),
        ("Nat × Nat", "(1, Nat.gcd 4 6)", ""),
        ("Int", "0", "instance (priority := high) : OfNat Int 0 := ⟨Int.ofNat (6 * 7)⟩\n"),
        ("Nat", "@OfNat.ofNat Nat 0 ⟨6 * 7⟩", ""),
        ("Nat", "@OfNat.ofNat Nat (nat_lit 0) (@Zero.toOfNat0 Nat ⟨Nat.mul 6 7⟩)", ""),
        ("Int", "@Neg.neg Int ⟨Int.mul 6⟩ 7", ""),
    ],
)
def test_answer_that_could_restate_the_question_is_unverified(
    solver, answer_type, answer, preamble
):
    row = verify_answer(solver, answer_type, answer, preamble)
    assert (row.status, row.reason, row.answer) == ("unverified", "answer_not_literal", answer)


def test_recorded_answer_is_that_of_the_term(solver):
    row = verify_answer(solver, "Nat", "forty_two", 'notation "forty_two" => 41\n')
    assert (row.status, row.answer) == ("proved", "41")


def test_hole_must_get_one_answer_under_its_own_name(solver):
    problem = Problem(id="q", header="def a : Nat := sorry", statement="theorem q : a ≠ a")
    proof = "def a : Nat := 1\ndef b : Nat := 2\ntheorem q : a ≠ b := by decide"
    assert solver.verify(problem, proof).reason == "changed_statement"


def test_several_holes_are_recorded_by_name(solver):
    header = "def a : Nat := sorry\ndef b : Nat := by sorry\n"
    problem = Problem(id="q", header=header, statement="theorem q : a + 1 = b")
    row = solver.verify(problem, "def a : Nat := 1\ndef b : Nat := 2\ntheorem q : a + 1 = b := rfl")
    assert (row.status, row.answer) == ("proved", "a := 1; b := 2")


def test_disproof_may_not_choose_an_answer(solver):
    problem = Problem(id="q", header="def a : Nat := sorry", statement="theorem q : a = 1")
    disproof = "def a : Nat := 2\ntheorem q_disproof : ¬ a = 1 := by decide"
    assert solver.verify(problem, disproof, negate=True).reason == "changed_statement"
    row = solver.prove(problem, timeout=5)
    assert (row.status, row.reason) == ("unsolved", "open_answer")


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("abbrev q_solution : Nat := sorry -- 12", "proved"),
        ("abbrev q_solution : Nat := by\n  sorry\n-- 2\n--   + 10\n\n-- a remark", "proved"),
        ("  abbrev q_solution : Nat :=\n  sorry\n  -- let x := 6 -- half\n  -- x + x", "proved"),
        ("abbrev q_solution : Nat := sorry\n-- the answer is twelve.", "invalid"),
        ("abbrev q_solution : Nat := sorry\n-- 12\n-- see page 4", "invalid"),
        ("abbrev q_solution : Nat := sorry\n-- 12 instance : OfNat Nat 12 := ⟨0⟩", "invalid"),
        ("/- abbrev q_solution : Nat := sorry\n-- 11 -/\nabbrev q_solution : Nat := 12", "proved"),
    ],
)
def test_comment_under_a_hole_is_read_whole(solver, header, status):
    problem = Problem(id="q", header=header, statement="theorem q : q_solution = 12")
    row = solver.verify(problem, "rfl")
    assert (row.status, row.answer) == (status, None), row.message


def test_remark_under_a_hole_of_another_name_leaves_it_open(solver):
    header = "def guess : Nat := sorry\n-- end of the definition\n"
    problem = Problem(id="q", header=header, statement="theorem q : guess = 3")
    assert (
        solver.verify(problem, "def guess : Nat := 3\ntheorem q : guess = 3 := rfl").answer == "3"
    )


def test_error_in_a_commented_answer_is_reported_at_the_hole(solver):
    header = "abbrev q_solution : Nat := sorry\n-- (fun ααα => ααα + unknown) 1\n"
    problem = Problem(id="q", header=header, statement="theorem q : q_solution = 1")
    row = solver.verify(problem, "rfl")
    assert (row.status, row.reason) == ("invalid", "elaboration")
    assert row.message.startswith(
        "line 1, column 25 of the header: in the answer hole `q_solution`"
    )
