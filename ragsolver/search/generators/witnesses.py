"""Moves that choose a witness for an existential or a divisibility, or a side of a disjunction."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from ragsolver.search.algebra import assignments
from ragsolver.search.algebra.evaluation import Assignment, evaluate_term, to_rational
from ragsolver.search.algebra.polynomials import PolynomialAlgebra
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import INTEGER_TYPES, NUMBER_TYPES
from ragsolver.search.move import Move
from ragsolver.search.terms import Term, apply_operator, create_number


def _sample_hypotheses(goal: Goal) -> list[Assignment]:
    return assignments.sample_solutions(
        assignments.select_numeric_variables(goal.variables, goal.propositions),
        goal.propositions[:-1],
        40,
    )


def _select_equations(goal: Goal, type_: str) -> list[Term]:
    return [
        hypothesis
        for _, hypothesis in goal.hypotheses
        if hypothesis.head == "=" and hypothesis.args[0].type == type_
    ]


def _solve_for_witness(goal: Goal, equation: Term, unknown: Term) -> Iterator[Term]:
    """Solve an `equation` that is linear in `unknown`, modulo the hypotheses' equations."""
    equations = _select_equations(goal, unknown.type)
    algebra = PolynomialAlgebra(
        [unknown, *(s for e in [equation, *equations] for s in e.args)], unknown.type
    )
    difference, x = algebra.subtract_sides(equation), algebra.ring.gens[0]
    if difference.degree(x) != 1:
        return
    slope, constant_part = difference.diff(x), -difference.subs(x, 0)
    differences = [g for g in map(algebra.subtract_sides, equations) if g]
    from ragsolver.search.algebra import certificates

    multipliers = (
        certificates.find_linear_combination(constant_part, [slope, *differences])
        if constant_part
        else [constant_part]
    )
    if multipliers and (
        unknown.type not in INTEGER_TYPES
        or all(c.denominator == 1 for c in multipliers[0].values())
    ):
        yield algebra.to_term(multipliers[0])


def _generate_candidates(goal: Goal, type_: str) -> Iterator[Term]:
    """Yield small expressions in the subterms and numerals of `goal`."""
    terms = [term for term in goal.subterms if term.type == type_ and term.free_variables][:12]
    constants = [n for term in goal.subterms if (n := term.numeral) and 1 < n < 1000]
    constants = list(dict.fromkeys([1, 2, *constants]))[:5]
    yield from (create_number(n, type_) for n in (0, *constants))
    yield from terms
    yield from (
        apply_operator(op, term, n)
        for op in "+/-*%"
        for term in terms
        for n in constants
        if op != "%" or type_ in INTEGER_TYPES
    )
    pairs = [apply_operator(op, a, b) for op in "+-*/" for a, b in product(terms[:6], repeat=2)]
    yield from pairs
    yield from (
        apply_operator(op, pair, n) for op, n in (("+", 1), ("/", 2), ("-", 1)) for pair in pairs
    )
    yield from (
        apply_operator("/", apply_operator("+", term, 1), n) for term in terms for n in constants
    )


def _create_literal(x: Any, type_: str) -> Term | None:
    exact = to_rational(x)
    return None if exact is None else create_number(exact, type_)


def _create_witness_move(terms: list[Term], extra_cost: int = 0) -> Move:
    return Move(f"refine ⟨{', '.join(map(str, terms))}, ?_⟩", extra_cost=extra_cost)


def propose_witnesses(goal: Goal) -> Iterator[Move]:
    target, variables = goal.target, []
    if target.head == "∣":
        unknown = Term("$ ", target.args[0].type)
        equation = apply_operator("=", target.args[1], apply_operator("*", target.args[0], unknown))
        yield from (
            _create_witness_move([solution])
            for solution in _solve_for_witness(goal, equation, unknown)
        )
    while target.head == "∃":
        variables.append(target.args[0])
        target = target.args[1]
    if not variables:
        return
    first, body = goal.target.args
    if first.type not in NUMBER_TYPES:
        terms = [term for term in goal.subterms if term.type == first.type]
        yield from (_create_witness_move([term], 1) for term in terms[:6])
        return
    if not goal.target.free_variables and all(
        unknown.type in NUMBER_TYPES for unknown in variables
    ):
        constraints = tuple(target.split_operands("∧"))
        solutions = assignments.search_grid(tuple(variables), constraints, 1, 100_000)[0]
        for assignment in (solutions or assignments.sample_solutions(variables, constraints))[:2]:
            literals = [
                _create_literal(assignment[unknown.head], unknown.type) for unknown in variables
            ]
            if all(literals):
                yield _create_witness_move(list(filter(None, literals)))
    for equation in body.split_operands("∧"):
        if equation.head == "=" and equation.args[0].type == first.type:
            yield from (
                _create_witness_move([solution])
                for solution in _solve_for_witness(goal, equation, first)
            )
    samples = _sample_hypotheses(goal)
    if (
        any(
            evaluate_term(body, {**assignment, first.head: 1}) is None for assignment in samples[:1]
        )
        or not samples
    ):
        yield from (
            _create_witness_move([candidate], 2)
            for candidate in islice(_generate_candidates(goal, first.type), 10)
        )
        return
    consistent_guesses = (
        candidate
        for candidate in _generate_candidates(goal, first.type)
        if all(
            evaluate_term(body, {**assignment, first.head: evaluate_term(candidate, assignment)})
            for assignment in samples
        )
    )
    yield from (
        _create_witness_move([candidate], rank)
        for rank, candidate in enumerate(islice(consistent_guesses, 3))
    )


def propose_disjuncts(goal: Goal) -> Iterator[Move]:
    """Choose each disjunct that no sampled solution of the hypotheses falsifies."""
    if goal.target.head == "∨":
        samples = _sample_hypotheses(goal)
        for tactic, side in zip(("left", "right"), goal.target.args, strict=True):
            if all(evaluate_term(side, assignment) is not False for assignment in samples):
                yield Move(
                    tactic, extra_cost=0 if samples and evaluate_term(side, samples[0]) else 2
                )
