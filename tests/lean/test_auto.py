from contextlib import closing

import pytest

from ragsolver import Problem
from ragsolver.defaults import DEFAULT_MEMORY_MIB
from ragsolver.lean.worker_set import WorkerSet
from ragsolver.search.engine import Search
from ragsolver.search.proof_state import ProofStateClient
from ragsolver.support.deadline import Deadline
from tests.support.helpers import ROOT, read_rows

BUNDLED_ROWS = read_rows(ROOT / "data/problems.jsonl")
GCD_EXAMPLE = "example (a b : Nat) : Nat.gcd a b = Nat.gcd b a := by\n  sorry"


@pytest.mark.parametrize("row", BUNDLED_ROWS, ids=lambda row: row["id"])
def test_reference_proof_of_bundled_problem_is_accepted(solver, row):
    is_false = "disproof" in row
    result = solver.verify(Problem(**row), row.get("proof") or row["disproof"], negate=is_false)
    assert result.status == ("disproved" if is_false else "proved"), result.message


@pytest.mark.parametrize(
    ("signature", "expected_fragment"),
    [
        ("(n : Nat) : ¬ 5 ∣ 4 ^ n + 2", "induction"),
        ("(a : Int) : a ^ 2 % 8 ≠ 5", "obtain"),
        ("(x y : Int) : 6 * x * y ≤ 9 * x ^ 2 + y ^ 2", "sq_nonneg"),
        ("(n : Nat) : ∃ k, n * n + 2 * n + 1 = k * k", "refine ⟨"),
        ("(u : Nat → Int) (h : u 0 = 1) (s : ∀ n, u (n + 1) = u n + 2 * n) : u 300 = 89701", "∀ n"),
        ("(f : Int → Int) (h : ∀ x, f (3 * x + 1) = x * x) : f 13 = 16", "h (4"),
    ],
)
def test_auto_proves_with_the_expected_move(solver, signature, expected_fragment):
    result = solver.prove(Problem(id="t", statement=f"theorem t {signature}"))
    assert (result.status, result.solved_by) == ("proved", "auto")
    assert expected_fragment in result.lean_code


def test_printed_term_elaborates_to_the_same_term(checker):
    client = ProofStateClient(checker.workers, (), checker.deadline)

    def parse_target(text):
        (hole,) = client.find_holes(f"example (n : Nat) (x : Int) (q : Rat) : {text} := by sorry")
        return hole.goals[0].target

    target = parse_target(
        "(∀ k > n, ↑(n - k) * -x ≠ (-2) ^ n ^ 2) → ¬ 3 ∣ x ∨ q⁻¹ = (1 / 2 : Rat) ^ n ∧ ∃ y : Int, y - (x - 1) ≥ 7 / 2"
    )
    assert parse_target(str(target)) == target


def test_search_tactic_is_recorded_as_its_suggestion(checker):
    search = Search(ProofStateClient(checker.workers, (), checker.deadline))
    goal = search.client.find_holes(GCD_EXAMPLE)[0].goals[0]
    exact_script, try_script = (
        search.try_tactic_variants(goal, tactic, 200_000, close=True)
        for tactic in ("exact?", "try?")
    )
    assert exact_script == ("exact Nat.gcd_comm a b", [])
    assert "?" not in try_script[0]


def test_library_index_is_not_charged_to_the_first_problem(environment):
    with closing(WorkerSet(environment, DEFAULT_MEMORY_MIB)) as workers:
        client = ProofStateClient(workers, (), Deadline(60))
        goal = client.find_holes(GCD_EXAMPLE)[0].goals[0]
        result = client.run_tactic(goal, "exact?", 200_000, close=True)
    assert result.goals == []
    assert result.heartbeats_used < 200


def test_statement_with_an_open_answer_is_not_searched(solver):
    header = "abbrev t_solution : Nat := sorry"
    result = solver.prove(
        Problem(id="t", header=header, statement="theorem t : t_solution = t_solution")
    )
    assert (result.status, result.reason) == ("unsolved", "open_answer")
