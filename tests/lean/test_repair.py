import pytest

from ragsolver import Problem
from ragsolver.repair import edits, engine
from ragsolver.search.proof_state import ProofStateClient
from ragsolver.strategies.context import ProblemContext
from ragsolver.trace import Trace

STATEMENT = "theorem t (a b : Nat) (h : a ≤ b) : a * b ≤ b * b ∧ a < b + 1"
PROBLEM, BARE_FILE = Problem(id="t", statement=STATEMENT), Problem(id="bare")
KEPT = "have kept : a < b + 1 := Nat.lt_succ_of_le h"
FINAL = "exact ⟨Nat.mul_le_mul_right b h, kept⟩"
# A failing proof, a fragment that its repair must contain, and one that it must not.
FAILING_PROOFS = {
    "renamed": (f"{KEPT}\nexact ⟨Nat.mul_le_mul_right' b h, kept⟩", FINAL, "right'"),
    "no_progress": (f"{KEPT}\nsimp only [Nat.add_comm 7]\n{FINAL}", FINAL, "simp"),
    "too_long": (f"{KEPT}\n{FINAL}\nomega\nrfl", FINAL, "omega"),
    "inner_step": (f"have kept : a < b + 1 := by\n  have x : a ≤ b := by rfl\n  omega\n{FINAL}", "have x", "rfl"),
    "unfinished": (f"have kept : a < b + 1 := by\n  skip\n{FINAL}", FINAL, "sorry"),
    "hole": (f"have kept : a < b + 1 := by sorry\n{FINAL}", FINAL, "sorry"),
    "no_such_tactic": (f"have kept : a < b + 1 := by\n  linarith [h]\n{FINAL}", FINAL, "linarith"),
    "false_have": (f"have no : b < a := by\n  omega\n{KEPT}\n{FINAL}", KEPT, "have no"),
    "unused_step": (f"have kept : a < b + 1 := by\n  obtain no : a = a := by\n    exact h\n  clear no\n  omega\n{FINAL}", "omega", "exact h"),
    "long_list": (f"{KEPT}\nconstructor <;> simp only [Nat.lt_succ_of_le\n  h] <;> exact Nat.mul_le_mul_right b h", "(try simp only [", "omega"),
    "bullet": ("constructor\n· exact Nat.mul_le_mul_right b h\n· decide", "mul_le_mul_right b h", "decide"),
}  # fmt: skip
# Files with `{}` for a failing proof, which is all that a repair may change.
FILE_TEMPLATES = {
    "indented": "namespace N\n  theorem t (n : Nat) : n < n + 1 := by\n    {}\n  def d := 1\nend N\n",
    "mutual": "mutual\n  theorem t (n : Nat) : n < n + 1 := by\n    {}\n  theorem s : True := trivial\nend\n",
    "module": "module\npublic import Init.Core\n\npublic theorem t (n : Nat) : n < n + 1 := by\n  {}\n",
    "module_section": "module\n\n@[expose] public section\n\ntheorem t (n : Nat) : n < n + 1 := by\n  {}\n",
}  # fmt: skip


@pytest.mark.parametrize("name", FAILING_PROOFS)
def test_failing_step_is_repaired_and_the_rest_is_kept(solver, name):
    proof, kept, removed = FAILING_PROOFS[name]
    result = solver.repair(PROBLEM, proof)
    assert (result.status, result.solved_by) == ("proved", "repair")
    assert kept in result.lean_code
    assert removed not in result.lean_code


@pytest.mark.parametrize("tactic", ["rfl", "no_such_tactic [n]"])
@pytest.mark.parametrize("name", FILE_TEMPLATES)
def test_only_the_proof_of_a_bare_file_changes(solver, name, tactic):
    result = solver.repair(BARE_FILE, FILE_TEMPLATES[name].format(tactic))
    assert result.lean_code == FILE_TEMPLATES[name].format("omega")


@pytest.mark.parametrize(
    ("header", "statement"),
    [
        ("theorem draft : 1 = 2 := by sorry", STATEMENT),
        ("section", f"  {STATEMENT}"),
        ("", f"mutual\n{STATEMENT} := sorry\ntheorem s : True := by trivial\nend"),
    ],
    ids=["unfinished_header", "indented", "mutual"],
)
def test_repair_keeps_the_context_of_the_problem(solver, header, statement):
    problem = Problem(id="t", header=header, statement=statement)
    result = solver.repair(problem, FAILING_PROOFS["hole"][0])
    assert (result.status, result.solved_by) == ("proved", "repair")
    assert header in result.lean_code
    assert FINAL in result.lean_code


def test_valid_proof_is_not_repaired(solver):
    result = solver.repair(PROBLEM, f"{KEPT}\n{FINAL}")
    assert (result.status, result.solved_by) == ("proved", None)


def test_statements_of_a_bare_file_are_kept(solver):
    text = "lemma h : 2 = 2 := missing\n\ntheorem t : 2 = 2 ∧ True := by\n  exact h\n"
    assert "theorem t : 2 = 2 ∧ True := by" in solver.repair(BARE_FILE, text).lean_code


@pytest.mark.parametrize(
    ("statement", "proof"),
    [
        ("", "theorem t (n : Nat) : n < 5 := by\n  omega\n"),
        ("theorem t : 1 = 2", "theorem t : 1 = 1 := by simp; rfl"),
        ("", "theorem a : True := missing theorem b : False := sorry\n"),
        ("", "theorem a : True := trivial\n#exit\ntheorem b : False := sorry\n"),
    ],
    ids=["false", "changed_statement", "one_line", "exit"],
)
def test_false_theorem_is_neither_changed_nor_dropped(solver, statement, proof):
    assert solver.repair(Problem(id="t", statement=statement), proof).status == "rejected"


def test_step_limit_is_independent_of_earlier_requests(checker):
    statement = "theorem slow (a b : Nat) (h : a % 7 = 3) (k : b = 14 * a + a) : b % 7 = 3"
    text = f"{statement} := by\n  omega\n"
    client = ProofStateClient(checker.workers, (), checker.deadline)

    def count_holes(heartbeats):
        return len(client.find_holes(text, 0, heartbeats))

    assert count_holes(5) == 1
    assert checker.check_proof(Problem(id="slow", statement=statement), text).status == "proved"
    assert [count_holes(5), count_holes(200_000), count_holes(5)] == [1, 0, 1]


@pytest.mark.parametrize("search_succeeds", [True, False])
def test_slow_step_is_replaced_or_else_rewritten_once(checker, monkeypatch, search_succeeds):
    problem = Problem(id="slow", statement="theorem slow : ∀ a < 20, ∀ b < 20, a * b < 400")
    client = ProofStateClient(checker.workers, (), checker.deadline)
    (hole,) = client.find_holes(f"{problem.statement} := by\n  sorry")
    heartbeats = client.run_tactic(hole.goals[0], "decide", 200_000, close=True).heartbeats_used
    monkeypatch.setattr(edits, "get_step_heartbeats", lambda deadline: heartbeats // 3)
    if not search_succeeds:
        monkeypatch.setattr(engine._ProofRepair, "_close_hole", lambda *args: None)
    context = ProblemContext(checker, problem, checker.elaborate_statement(problem), Trace())
    proof = "have t : 1 < 2 := by\n  simp only [Nat.add_comm 7]\n  omega\nskip <;> decide"

    _, repaired = next(context.generate_repairs(proof))

    assert "have t" in repaired
    assert checker.check_proof(problem, repaired).status == "proved"
    if search_succeeds:
        assert "skip" not in repaired
    else:
        assert repaired.endswith("  (try skip) <;> (try decide)\n")
