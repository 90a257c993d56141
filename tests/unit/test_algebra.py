from fractions import Fraction
from itertools import count

import pytest

from ragsolver.search.algebra import assignments, certificates
from ragsolver.search.algebra.definitions import extract_definitions, get_defined_symbol
from ragsolver.search.algebra.evaluation import evaluate_term, list_small_values, to_rational
from ragsolver.search.algebra.polynomials import PolynomialAlgebra, run_with_call_limit
from ragsolver.search.terms import Term
from tests.support.terms import parse_goal, parse_term


@pytest.mark.parametrize(
    ("type_", "text", "expected"),
    [
        ("Nat", "2 - 5", 0),
        ("Nat", "7 / 0 + 7 % 0", 7),
        ("Nat", "0 ^ 0", 1),
        ("Int", "(-7) / 2", -4),
        ("Int", "(-7) / (-2)", 4),
        ("Int", "(-7) % (-2)", 1),
        ("Rat", "1 / 3 + 1 / 0", Fraction(1, 3)),
        ("Real", "Real.sqrt (-1) + Real.log 0", 0),
        ("Real", "Real.sqrt (4 / 9)", Fraction(2, 3)),
        ("Real", "Real.sqrt 2 * Real.sqrt 2 = 2", True),
        ("Nat", "0 ∣ 0 ∧ ¬(0 ∣ 1)", True),
        ("Nat", "Finset.sum (Finset.Icc 1 4) (fun k : Nat => k * k)", 30),
        ("Nat", "Nat.digits 10 120", [0, 2, 1]),
        ("Nat", "∃ k : Nat, k * k = 49", True),
        ("Nat", "False ∧ Unknown.predicate 1", False),
    ],
)
def test_evaluation_follows_the_semantics_of_lean(type_, text, expected):
    assert evaluate_term(parse_term(text, type_)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "n + 1",
        "Unknown.function 1",
        "7 ^ 7 ^ 7 ^ 7",
        "Nat.factorial 1000000",
        "(fun k : Nat => k) = (fun k : Nat => k + 0)",
    ],
)
def test_unknown_or_huge_term_has_no_value(text):
    assert evaluate_term(parse_term(text, n="Nat")) is None


@pytest.mark.parametrize("head", ["Set.ofPred", "setOf"])
def test_set_builder_is_evaluated_under_either_name(head):
    squares = Term(head, "Set ℕ", parse_term("fun k : Nat => k * k = 9"))
    memberships = [evaluate_term(Term("∈", "Prop", parse_term(n), squares)) for n in "34"]
    assert memberships == [True, False]


def test_small_values_are_members_of_their_type():
    assert list(list_small_values("Int", 5)) == [0, 1, -1, 2, -2]
    assert min(list_small_values("NNReal", 20)) == 0


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0.1 + 0.2, Fraction(3, 10)), (2 + 0j, 2), (2**0.5, None), (1j, None), (True, None)],
)
def test_only_near_fractions_are_rounded(value, expected):
    assert to_rational(value) == expected


def parse_constraints(context):
    goal = parse_goal(f"{context} ⊢ True")
    return goal.variables, tuple(goal.propositions[:-1])


def test_grid_search_solves_a_linear_equation_beyond_its_width():
    variables, constraints = parse_constraints("x y : Int; h : x * x = 4; h1 : y = 50000 * x")
    solutions, _ = assignments.search_grid(variables, constraints, 5)
    assert solutions == [{"$x": 2, "$y": 100_000}, {"$x": -2, "$y": -100_000}]


@pytest.mark.parametrize("equation", ["n + 3 = 1", "2 * n = 7"])
def test_grid_search_rejects_a_root_outside_the_type(equation):
    assert assignments.search_grid(*parse_constraints(f"n : Nat; h : {equation}"), 1)[0] == []


def test_numeric_solver_finds_irrational_solutions():
    (solution,) = assignments.sample_solutions(
        *parse_constraints("x : Real; h : x ^ 2 = 2; h1 : 0 < x")
    )
    assert solution["$x"] == pytest.approx(2**0.5)


def test_constraint_on_an_unknown_function_is_not_computable():
    variables, constraints = parse_constraints("n : Nat; f : Nat → Nat; h : 0 < n; h1 : f n = 1")
    numeric_variables = assignments.select_numeric_variables(variables, constraints)
    assert assignments.select_computable(numeric_variables, constraints) == [constraints[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("∀ x : Int, f x = x + 1", "$f"),
        ("∀ x : Int, f x = f (x - 1)", None),
        ("∀ x : Int, f (x + 1) = x", None),
        ("∀ x : Int, 0 < x → f x = x", None),
    ],
)
def test_only_unconditional_nonrecursive_equations_are_definitions(text, expected):
    assert get_defined_symbol(parse_term(text, f="Int → Int")) == expected


def test_definitions_are_inlined_into_each_other_and_into_premises():
    _, premises = parse_constraints(
        "f g : Int → Int; a : Int; h : ∀ x : Int, f x = x + 1;"
        "h1 : (∀ x : Int, g x = 2 * f x) ∧ g a = 0"
    )
    definitions, propositions = extract_definitions(premises)
    assert list(definitions) == ["$f", "$g"]
    assert list(map(str, propositions)) == ["2 * (a + 1) = 0"]


def create_polynomials(type_, *texts):
    terms = [parse_term(text, type_, x=type_, y=type_) for text in texts]
    algebra = PolynomialAlgebra(terms, type_)
    return algebra, *map(algebra.to_polynomial, terms)


def test_polynomial_is_expanded_and_printed_with_negative_terms_last():
    algebra, polynomial = create_polynomials("Rat", "(x - y) ^ 2 / 2")
    assert str(algebra.to_term(polynomial)) == "1 / 2 * x ^ 2 + 1 / 2 * y ^ 2 - x * y"


def test_truncated_operations_are_atoms():
    algebra, _ = create_polynomials("Nat", "(x - y) * 2 + x / 2")
    assert list(map(str, algebra.atoms)) == ["x - y", "x / 2"]


def test_large_expansion_raises_overflow_error():
    with pytest.raises(OverflowError):
        create_polynomials("Int", "((x + y + 1) ^ 11) ^ 11")


def test_call_limit_stops_an_infinite_computation():
    assert run_with_call_limit(lambda: sum(map(lambda n: n, count())), 100) is None  # noqa: C417
    assert run_with_call_limit(lambda: 1, 100) == 1


def test_linear_combination_sums_to_the_target():
    _, target, first, second = create_polynomials("Rat", "x * y - 2", "x + y - 3", "x - y - 1")
    multipliers = certificates.find_linear_combination(target, [first, second])
    assert multipliers[0] * first + multipliers[1] * second == target
    assert certificates.find_linear_combination(target + 1, [first]) is None


def test_refutation_finds_the_square():
    _, negative, root = create_polynomials("Real", "6 * x * y - 9 * x ^ 2 - y ^ 2", "3 * x - y")
    certificate = certificates.find_refutation([certificates.Inequality(negative, True)], [], 0)
    assert [p.root.monic() for p in certificate.products if p.root] == [root.monic()]


def test_satisfiable_inequality_has_no_refutation():
    _, polynomial = create_polynomials("Real", "1 - x ^ 2")
    assert certificates.find_refutation([certificates.Inequality(polynomial, True)], [], 1) is None
