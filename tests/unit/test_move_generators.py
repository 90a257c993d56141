"""Each generator of `configs/moves.toml` on a goal. tests/mathlib runs the moves in Lean."""

import pytest

from ragsolver.search.move import HaveStep
from ragsolver.search.rules import load_rule_set
from tests.support.terms import parse_goal

RULES = {rule.name: rule for rule in load_rule_set().rules}
SEQUENCE = "f : Nat → Int; h : f 0 = 1; h1 : ∀ n : Nat, f (n + 1) ="
# A rule, a goal, and a fragment of each move that the rule must propose, in order.
CASES = [
    ("names", "⊢ True", ["expose_names"]),
    ("introduce", "⊢ ∀ n : Nat, 0 < n → n ≠ 0", ["intro n h h1"]),
    ("destructure", "n : Nat; h : 0 < n ∧ n < 5 ∧ Even n; h1 : ∃ k : Nat, n = k ⊢ False", ["obtain ⟨h2, h3, h4⟩ := h", "obtain ⟨k, h2⟩ := h1"]),
    ("substitute", "a b : Nat; h : a = a * b; h1 : a + 1 = b ⊢ False", ["subst h1"]),
    ("unfold_facts", "f : Nat → Nat; h : ∀ x : Nat, f x = x; h1 : f 1 = 2 ⊢ f 2 = 2", ["simp only [h] at h1 ⊢"]),
    ("unfold_facts", "f : Nat → Nat; h : ∀ x : Nat, f x = x ⊢ True", ["clear h"]),
    ("unfold_definitions", "⊢ double 1 = 2", ["simp only [double] at *", "simp [double] at *", "unfold double"]),
    ("split_target", "⊢ True ∧ True", ["constructor"]),
    ("split_facts", "n : Nat; h : n = 1 ∨ n = 2; h1 : 0 < n → False ⊢ False", ["rcases h with h2 | h2", "specialize h1", "by_cases h2 : 0 < n"]),
    ("constructors", "p : Prop; b : Bool; n : Nat; x : Int ⊢ p ∧ b = b ∧ n = n ∧ x = x", ["by_cases h : p", "cases b", "rcases n with _ | n"]),
    ("combination", "x y : Int; h : x + y = 3 ⊢ x ^ 2 - y ^ 2 = 3 * (x - y)", ["linear_combination (x - y) * h"]),
    ("combination", "x y : Int; h : x + y = 3 ⊢ x = y", []),
    ("factors", "x : Int; h : x ^ 2 + 6 = 5 * x ⊢ 0 < x", ["(x - 3) * (x - 2) = 0"]),
    ("facts", "a b : Nat ⊢ Nat.gcd a b ≤ a", ["Nat.gcd_dvd_left a b"]),
    ("common_divisors", "n : Nat ⊢ Nat.gcd (2 * n + 1) (3 * n + 2) = 1", ["2 * (3 * n + 2) - 3 * (2 * n + 1) = 1"]),
    ("squares", "x y : Real ⊢ 2 * x * y ≤ x ^ 2 + y ^ 2", ["linarith [sq_nonneg (y - x)]"]),
    ("squares", "x y : Real ⊢ 3 * x * y ≤ x ^ 2 + y ^ 2", []),
    ("higher_squares", "x : Real; h : 0 < x; h1 : x ^ 2 < x ⊢ x < 1", ["linarith [mul_"]),
    ("highest_squares", "x : Int ⊢ 0 ≤ x ^ 2", ["linarith [sq_nonneg x]", "have := Int.sq_nonneg x\ngrind"]),
    ("pinned", "n : Nat; h : 2 < n; h1 : 2 * n ≤ 7 ⊢ Odd n", ["obtain rfl : n = 3"]),
    ("bounds", "n : Nat; h : n * n = 1 ⊢ Odd n", ["have b1 : n < 2"]),
    ("decide_range", "n : Nat; h : n < 5 ⊢ n * n ≠ 7", ["∀ n ≤ 4, n < 5 → n * n ≠ 7 := by decide +kernel"]),
    ("decide_range", "n : Nat ⊢ n * n ≠ 7", []),
    ("cases", "x : Int; h : -1 ≤ x; h1 : x < 2 ⊢ x ^ 3 = x", ["x = -1 ∨ x = 0 ∨ x = 1"] * 2),
    ("cases", "n : Nat; h : n < 50 ⊢ n * n ≠ 7", ["0 ≤ n ∧ n ≤ 49 := (by omega); interval_cases n"]),
    ("divisors", "n : Nat; h : n ∣ 4 ⊢ n ≠ 3", ["d ∣ 4 → d = 1 ∨ d = 2 ∨ d = 4"] * 2),
    ("exponents", "n : Nat; h : 2 ^ n = 32 ⊢ n = 5", ["have small : n < 6"]),
    ("members", "s : Finset Nat; h : ∀ n : Nat, n ∈ s ↔ n * n < 5 ⊢ Finset.card s = 3", ["s = {0, 1, 2}", "s = (Finset.Icc 0 2).filter"]),
    ("residues", "n : Nat; h : n % 3 ≠ 0 ⊢ n ^ 2 % 3 = 1", ["∃ q, n = 3 * q + 1 ∨ n = 3 * q + 2"] * 2),
    ("power_cycles", "n : Nat ⊢ 2 ^ n % 7 ≠ 0", ["2 ^ (3 * k + r) % 7 = 2 ^ (r) % 7"]),
    ("induction", "f : Nat → Nat; n : Nat; h : 2 ≤ n ⊢ 0 < f n", ["induction n with | zero", "induction n, h using Nat.le_induction", "Nat.strongRecOn"]),
    ("offsets", "f : Nat → Nat; n : Nat ⊢ f (n + 1 + 1) = 0", ["Nat.add_assoc"]),
    ("offsets", "f : Nat → Nat; n : Nat ⊢ f (n + 2) = 0", []),
    ("previous", "f : Nat → Nat; n : Nat; h : ∀ m : Nat, m < n + 2 → f m = 0 ⊢ False", ["h (n + 1) (by omega)\nhave p1 := h n (by omega)"]),
    ("recurrences", f"{SEQUENCE} 2 * f n + 1 ⊢ 0 < f 99", ["∀ n : Nat, f n + 1 = 2 * 2 ^ n"]),
    ("recurrences", f"{SEQUENCE} 3 - f n ⊢ f 99 = 2", ["f (2 * k) = 1 ∧ f (2 * k + 1) = 2"]),
    ("partial_sums", "⊢ Finset.sum (Finset.range 500) (fun k : Nat => 2 * k + 1) = 250000", ["2 * k + 1) = 1 * n ^ 2"]),
    ("mentioned_instances", "f : Int → Int; h : ∀ x : Int, f (3 * x + 1) = x ⊢ f 13 = 4", ["@h (4 : Int)"]),
    ("mentioned_instances", "f : Int → Int; h : ∀ x : Int, f (3 * x + 1) = x ⊢ f 12 = 4", []),
    ("small_instances", "f : Nat → Nat; h : ∀ n : Nat, 5 < n → f n < n ⊢ False", ["have e : f 6 < 6 := @h 6"]),
    ("denominators", "x : Real ⊢ 1 / x = x / 2", ["x ≠ 0 := by $nonzero\nfield_simp", "have q : 1 / x * x ="]),
    ("to_integers", "a b : Nat ⊢ (a - b) * a = 0", ["have le : b ≤ a\nzify [le]", "zify at *", "Nat.le_total b a"]),
    ("take_logarithms", "x : Real; h : (2 : Real) ^ x + 1 = 9 ⊢ x = 3", ["congrArg Real.log (show (2 ^ x : ℝ) = 8"]),
    ("compare_logarithms", "x : Real ⊢ (2 : Real) ^ x = 8", ["apply Real.log_injOn_pos"]),
    ("split_powers", "n : Nat ⊢ 2 ^ (n + 1) = 0", ["Nat.pow_add 2 n 1"]),
    ("constants", "⊢ 0 < Real.sqrt 12", ["= 2 * Real.sqrt (3 : ℝ)"]),
    ("forced", "x : Real; h : x ^ 3 = 8 ⊢ 1 < x", ["have v : x = 2"]),
    ("forced", "x : Real; h : x ^ 2 = 4 ⊢ x < 3", []),
    ("logarithms", "⊢ 0 < Real.log 9", ["= 2 * Real.log (3 : ℝ)"]),
    ("witnesses", "⊢ ∃ n : Nat, n * n = 49", ["refine ⟨7, ?_⟩"]),
    ("witnesses", "x : Int ⊢ x + 1 ∣ x ^ 2 - 1", ["refine ⟨x - 1, ?_⟩"]),
    ("sides", "n : Nat ⊢ n < 3 ∨ n < n + 1", ["right"]),
]  # fmt: skip


def format_step(step):
    if isinstance(step, HaveStep):
        return f"have {step.name} : {step.statement}"
    return getattr(step, "tactic", step)


@pytest.mark.parametrize(("rule_name", "text", "fragments"), CASES, ids=[case[0] for case in CASES])
def test_generator_proposes_the_expected_moves(rule_name, text, fragments):
    goal = parse_goal(text, definitions=("double",), has_inaccessible_names=True)
    moves = RULES[rule_name].generate_moves(goal)
    scripts = ["\n".join(map(format_step, move.steps)) for move in moves]
    assert len(scripts) == len(fragments), scripts
    for script, fragment in zip(scripts, fragments, strict=True):
        assert fragment in script


def test_every_generator_has_a_case():
    assert {case[0] for case in CASES} == {name for name, rule in RULES.items() if rule.generator}


def test_template_is_expanded_for_each_matching_hypothesis():
    moves = RULES["quotients"].generate_moves(parse_goal("n : Nat; h : 2 ∣ n; h1 : 3 ∣ n ⊢ False"))
    assert [move.steps for move in moves] == [("obtain ⟨h3, h2⟩ := h",), ("obtain ⟨h5, h4⟩ := h1",)]


@pytest.mark.parametrize(("definitions", "tactic"), [((), "grind"), (("f", "g"), "grind [f, g]")])
def test_empty_definition_list_is_omitted(definitions, tactic):
    (move,) = RULES["grind"].generate_moves(parse_goal("⊢ True", definitions=definitions))
    assert move.steps == (tactic,)


def test_premises_are_used_singly_or_together():
    def list_steps(rule_name):
        return [move.steps for move in RULES[rule_name].generate_premise_moves(["a", "b"])]

    assert list_steps("premises_apply") == [("apply a",), ("apply b",)]
    assert list_steps("premises_grind") == [("grind [a, b]",)]


@pytest.mark.parametrize("symbol", ["Set.ofPred", "setOf"])
@pytest.mark.parametrize("rule_name", ["sets", "sets_equal"])
def test_set_rules_apply_under_either_name_of_the_set_builder(rule_name, symbol):
    assert RULES[rule_name].is_applicable(parse_goal("⊢ 1 = 1"), frozenset([symbol]))
