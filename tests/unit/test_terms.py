from fractions import Fraction

import pytest

from ragsolver.search.terms import (
    Term,
    apply_operator,
    create_number,
    join_terms,
    negate_proposition,
)
from tests.support.terms import parse_goal, parse_term

X, Y = ["$x", "Int"], ["$y", "Int"]


def parse_integer_term(text):
    return parse_term(text, "Int", x="Int", y="Int", f="Int → Int", n="Nat")


@pytest.mark.parametrize(
    ("encoded", "expected"),
    [
        (["HAdd.hAdd", "Int", X, ["#1", "Int"]], "x + 1"),
        (["GT.gt", "Prop", X, Y], "y < x"),
        (["GE.ge", "Prop", X, Y], "y ≤ x"),
        (["Not", "Prop", ["Eq", "Prop", X, Y]], "x ≠ y"),
        (["Nat.succ", "Nat", ["$n", "Nat"]], "n + 1"),
        (["Exists", "Prop", ["fun", "Int → Prop", X, ["LT.lt", "Prop", X, Y]]], "∃ x : Int, x < y"),
        (["OfScientific.ofScientific", "Rat", ["#25", "Nat"], ["Bool.true", "Bool"], ["#1", "Nat"]], "(5 / 2 : Rat)"),
    ],
)  # fmt: skip
def test_decode_normalizes_library_constants(encoded, expected):
    assert Term.decode(encoded) == parse_integer_term(expected)


def test_partially_applied_operator_keeps_its_constant():
    assert Term.decode(["HAdd.hAdd", "Int → Int", X]).head == "HAdd.hAdd"


def test_free_variables_exclude_bound_ones_and_include_functions():
    assert parse_integer_term("∀ x : Int, f x < y").free_variables == {"$f", "$y"}


def test_subterms_are_walked_in_post_order():
    subterms = parse_integer_term("x * y + x").walk_subterms()
    assert list(map(str, subterms)) == ["x", "y", "x * y", "x", "x * y + x"]


def test_replacement_is_simultaneous():
    x, y = parse_integer_term("x"), parse_integer_term("y")
    assert str(parse_integer_term("x - y").replace_subterms({x: y, y: x})) == "y - x"


def test_telescope_lists_variables_and_premises_in_order():
    binders, conclusion = parse_integer_term(
        "∀ x : Int, 0 < x → ∀ y : Int, x < y"
    ).split_telescope()
    assert list(map(str, [*binders, conclusion])) == ["x", "0 < x", "y", "x < y"]


@pytest.mark.parametrize(("head", "text"), [("+", "x + y + f x"), ("∧", "x < y ∧ y < x ∧ x = y")])
def test_join_inverts_split_with_the_associativity_of_lean(head, text):
    term = parse_integer_term(text)
    assert len(term.split_operands(head)) == 3
    assert join_terms(head, term.split_operands(head)) == term


@pytest.mark.parametrize(
    ("text", "negation"), [("x < y", "y ≤ x"), ("x = y", "x ≠ y"), ("x ∣ y", "¬(x ∣ y)")]
)
def test_negation_is_an_involution(text, negation):
    assert str(negate_proposition(parse_integer_term(text))) == negation
    assert str(negate_proposition(parse_integer_term(negation))) == text


def test_integer_exponent_is_a_natural_number():
    assert apply_operator("^", parse_integer_term("x"), 2).args[1].type == "Nat"


@pytest.mark.parametrize(
    "text",
    [
        "x - (y - x)",
        "x - y - x",
        "(x + y) * x",
        "(x ^ 2) ^ n",
        "x ^ 2 ^ n",
        "(-x) ^ 2",
        "x * (-y)",
        "f (x + 1) = f x",
        "(x < y → y < x) → x = y",
        "(∀ x : Int, x < y) ∧ y = 0",
        "(n : Int) + x",
        "((n - 1 : Nat) : Int)",
        "(1 / 2 : Int) = 0",
        "f (3 : Int)",
    ],
)
def test_printer_adds_exactly_the_needed_parentheses_and_ascriptions(text):
    assert str(parse_integer_term(text)) == text


def test_printer_uses_notation_for_special_heads():
    x = Term("$x", "Real")
    assert str(create_number(Fraction(-1, 2), "Real")) == "((-1) / 2 : ℝ)"
    assert str(Term("inv", "Real", apply_operator("+", x, 1))) == "(x + 1)⁻¹"
    assert Term("abs", "Real", x).argument_text == "(|x|)"
    assert str(Term("Singleton.singleton", "Set ℝ", x)) == "({x} : Set ℝ)"
    assert str(Term("?123", "Real")) == "_"


def test_goal_equality_ignores_the_state():
    assert parse_goal("n : Nat ⊢ 0 < n", state=1) == parse_goal("n : Nat ⊢ 0 < n", state=2)


def test_goal_subterms_exclude_those_with_bound_variables():
    subterms = set(map(str, parse_goal("n : Nat ⊢ ∀ k : Nat, k + 1 < n * 2").subterms))
    assert "n * 2" in subterms
    assert "k + 1" not in subterms


def test_fresh_names_avoid_the_local_context():
    assert parse_goal("h : True; h2 : True ⊢ True").generate_fresh_names("h", 2) == ["h1", "h3"]
