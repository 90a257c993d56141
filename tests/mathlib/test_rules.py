"""Each rule of `configs/moves.toml` as the first move of a proof that the checker accepts."""

import pytest

from ragsolver import Problem
from ragsolver.search.engine import Search
from ragsolver.search.proof_state import ProofStateClient
from ragsolver.search.rules import load_rule_set

HEADER = "def double (n : ℕ) : ℕ := n + n"
PREMISES = ["Nat.gcd_comm"]
SIGNATURES = {
    "omega": "(n : ℕ) : n < n + 1",
    "decide": ": Nat.gcd 12 18 = 6",
    "names": "(_ : ℕ) (n : ℕ) : n = n",
    "introduce": ": ∀ n : ℕ, 0 < n → n ≠ 0",
    "destructure": "(n : ℕ) (h : ∃ k, n = k + 1) : 0 < n",
    "substitute": "(x y : ℝ) (h : x = y + 1) : y < x",
    "pinned": "(n : ℕ) (h : 2 < n) (k : n < 4) : n * n = 9",
    "sets": "(x : ℝ) (h : x ∈ {y : ℝ | 1 < y}) : 0 < x",
    "unfold_facts": "(f : ℝ → ℝ) (h : ∀ x, f x = x + 1) : f 1 = 2",
    "split_target": "(n : ℕ) : n = n ∧ 0 ≤ n",
    "norm_num": ": (1 : ℝ) / 2 < 1",
    "linarith": "(x : ℝ) (h : 2 * x = 4) : x < 3",
    "ring": "(x : ℝ) : (x + 1) ^ 2 = x ^ 2 + 2 * x + 1",
    "positivity": "(x : ℝ) : 0 < x ^ 2 + 1",
    "offsets": "(f : ℕ → ℝ) (n : ℕ) (h : f (n + 2) = 1) : 0 < f (n + 1 + 1)",
    "previous": "(f : ℕ → ℕ) (n : ℕ) (h : ∀ m < n + 2, f m = 1) : f n + f (n + 1) = 2",
    "sums": "(n : ℕ) : ∑ k ∈ Finset.range (n + 1), k = n + ∑ k ∈ Finset.range n, k",
    "split_powers": "(x : ℝ) (n : ℕ) (h : x ^ n = 2) : x ^ (n + 1) = 2 * x",
    "take_logarithms": "(x : ℝ) (h : (2 : ℝ) ^ x = 8) : x = 3",
    "expand_logarithms": "(x : ℝ) (h : 0 < x) : Real.log (x * x) = 2 * Real.log x",
    "logarithms": ": Real.log 8 = 3 * Real.log 2",
    "floor": "{K : Type} [Field K] [LinearOrder K] [IsStrictOrderedRing K] [FloorRing K] (x : K) (h : 2 < x) (k : x < 3) : ⌊x⌋ = 2",
    "common_divisors": "(n : ℕ) : Nat.gcd (2 * n + 1) (3 * n + 2) = 1",
    "exponents": "(n : ℕ) (h : 2 ^ n = 32) : n < 9",
    "facts": "(n : ℕ) : 1 ≤ Nat.factorial n",
    "grind": "(n : ℕ) : double n = 2 * n",
    "simp_all": "(n : ℕ) (h : n = 1) : double n = 2",
    "squares": "(x y : ℝ) : 6 * x * y ≤ 9 * x ^ 2 + y ^ 2",
    "decide_range": "(n : ℕ) (h : n < 50) : n * n % 50 ≠ 7",
    "nlinarith": "(x : ℝ) (h : 1 < x) : x < x * x",
    "combination": "(x y : ℝ) (h : x + y = 3) : x ^ 2 - y ^ 2 = 3 * (x - y)",
    "higher_squares": "(x : ℝ) (h : 0 < x) (k : x ^ 2 < x) : x < 1",
    "highest_squares": "(x : ℝ) : 4 * x ≤ x ^ 4 + 3",
    "bound": "(x y : ℝ) (h : 0 ≤ x) (k : x ≤ y) : x ^ 3 ≤ y ^ 3",
    "aesop": "(p q : Prop) (h : p ∧ q) : q ∨ p",
    "long_grind": "(n : ℕ) : double n % 2 = 0",
    "long_decide": ": 2 ^ 2000 % 7 = 4",
    "premises_simplify": "(a b : ℕ) : Nat.gcd a b = Nat.gcd b a",
    "premises_grind": "(a b : ℕ) : Nat.gcd a b = Nat.gcd b a",
    "premises_apply": "(a b : ℕ) : Nat.gcd a b = Nat.gcd b a",
    "library_search": "(a b : ℕ) : Nat.lcm a b = Nat.lcm b a",
    "suggestions": "(l : List ℕ) : l ++ [] = l",
    "constants": "(x : ℝ) (h : x < √9) : x < 3",
    "unfold_definitions": "(n : ℕ) : n ≤ double n",
    "simplify": "(x : ℝ) (h : x + 0 < 2 * 3) : x < 7",
    "denominators": "(x : ℝ) (h : 0 < x) (k : 6 / x = 2) : x = 3",
    "to_integers": "(a b : ℕ) (h : b ≤ a) : (a - b) * a + b * a = a * a",
    "to_rationals": "(n : ℕ) (q : ℚ) (h : n = q) (k : q < 3) : n < 3",
    "to_reals": "(n : ℕ) (x : ℝ) (h : n = x) (k : x < 3) : n < 3",
    "casts": "(n : ℕ) (h : (n : ℝ) < 3) : n ≤ 2",
    "ring_normal_form": "(x y : ℝ) (h : (x + y) * (x - y) = 1) : 0 < x ^ 2 - y ^ 2",
    "compare_logarithms": "(x : ℝ) : (4 : ℝ) ^ x = 2 ^ (2 * x)",
    "root": ": √(49 : ℝ) = 7",
    "sets_equal": ": {x : ℝ | x + 1 = 3} = {x : ℝ | x = 2}",
    "witnesses": ": ∃ x : ℝ, 3 * x = 2",
    "mentioned_instances": "(f : ℝ → ℝ) (h : ∀ x, f (3 * x + 1) = x) : f 13 = 4",
    "small_instances": "(f : ℝ → ℝ) (h : ∀ x y, f (x + y) = f x + f y) : f 0 = 0",
    "members": "(s : Finset ℕ) (h : ∀ n, n ∈ s ↔ 2 * n < 5) : s.card = 3",
    "bounds": "(n : ℕ) (h : n * n = 49) : n % 2 = 1",
    "cases": "(n : ℕ) (h : n < 15) : n * n ≠ 50",
    "divisors": "(n : ℕ) (h : n ∣ 12) : n ≠ 5",
    "residues": "(a : ℤ) : a ^ 2 % 4 ≠ 3",
    "power_cycles": "(n : ℕ) : 2 ^ n % 7 ≠ 0",
    "induction": "(n : ℕ) : ∑ k ∈ Finset.range n, (2 * k + 1) = n ^ 2",
    "recurrences": "(u : ℕ → ℝ) (h : u 0 = 1) (s : ∀ n, u (n + 1) = u n + 2) : u 300 = 601",
    "partial_sums": ": ∑ k ∈ Finset.range 500, (2 * (k : ℝ) + 1) = 250000",
    "sides": "(x : ℝ) : x < 0 ∨ x < x + 1",
    "conditionals": "(x : ℝ) : 0 ≤ if x < 0 then 1 else x",
    "constructors": "(b : Bool) : (b || !b) = true",
    "split_facts": "(x : ℝ) (h : x = 1 ∨ x = 2) : 0 < x",
    "antisymmetry": "(x : ℝ) (h : x ≤ 1) (k : 1 ≤ x) : x = 1",
    "factors": "(x : ℝ) (h : x ^ 2 + 6 = 5 * x) : x = 2 ∨ x = 3",
    "forced": "(x : ℝ) (h : 2 * x = 6) : x ^ 3 = 27",
    "quotients": "(n : ℤ) (h : 4 ∣ n) : n % 2 = 0",
    "contradiction": "(x : ℝ) (h : x < 1) : x ≤ 2",
    "absolute_values": "(x : ℝ) (h : |x| < 1) : x < 2",
}
RULES_WITH_ANALYSIS = {
    "take_logarithms", "expand_logarithms", "logarithms", "compare_logarithms", "constants", "root",
}  # fmt: skip
RULES = load_rule_set().rules


class ForcedRuleSearch(Search):
    """A search that may apply only `rule` to `root`."""

    def __init__(self, client, root, rule):
        super().__init__(client, lambda goal: PREMISES)
        self.root, self.rule = root, rule

    def _generate_moves(self, goal, rule):
        is_allowed = goal != self.root or rule == self.rule
        return super()._generate_moves(goal, rule) if is_allowed else iter(())


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_rule_starts_a_valid_proof(mathlib_checker, require_module, rule):
    if rule.name in RULES_WITH_ANALYSIS:
        require_module("Mathlib.Analysis.SpecialFunctions.Log.Base")
    checker = mathlib_checker
    problem = Problem(id="t", header=HEADER, statement=f"theorem t {SIGNATURES[rule.name]}")
    statement = checker.elaborate_statement(problem)
    client = ProofStateClient(checker.workers, statement.imports, checker.deadline)
    (hole,) = client.find_holes(statement.attach_tactics("sorry"), len(statement.prefix.text))

    proof = ForcedRuleSearch(client, hole.goals[0], rule).prove_goal(hole.goals[0], 100_000)
    client.release_goals()

    assert proof
    verdict = checker.check_proof(problem, statement.attach_tactics(proof), is_lean_file=True)
    assert verdict.status == "proved", verdict.message
