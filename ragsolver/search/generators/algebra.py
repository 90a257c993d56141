"""Moves from certificates computed outside Lean: linear combinations and factorizations."""

from collections.abc import Iterator
from functools import reduce

from sympy.polys.groebnertools import groebner

from ragsolver.search.algebra.polynomials import (
    Polynomial,
    PolynomialAlgebra,
    get_degree,
    run_with_call_limit,
)
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import FIELD_TYPES
from ragsolver.search.move import HaveStep, Move, Step
from ragsolver.search.terms import Term, apply_operator, join_terms


def select_relations(goal: Goal, heads: tuple[str, ...], type_: str) -> list[tuple[str, Term]]:
    return [
        (n, f) for n, f in goal.hypotheses if f.head in heads and f.args and f.args[0].type == type_
    ]


def find_comparison_type(goal: Goal, allowed_types: tuple[str, ...]) -> str | None:
    """Return the first of `allowed_types` that the target or a hypothesis, last first, compares."""
    compared_types = (
        c.args[0].type for c in reversed(goal.propositions) if c.head in ("=", "≠", "<", "≤")
    )
    return next((type_ for type_ in compared_types if type_ in allowed_types), None)


def propose_linear_combination(goal: Goal) -> Iterator[Move]:
    """Prove an equation as a polynomial combination of the hypotheses."""
    if goal.target.head != "=" or (type_ := goal.target.args[0].type) not in (*FIELD_TYPES, "Int"):
        return
    equations = select_relations(goal, ("=",), type_)
    algebra = PolynomialAlgebra(
        [s for e in [goal.target, *(f for _, f in equations)] for s in e.args], type_
    )
    equations = [
        (name, equation) for name, equation in equations if algebra.subtract_sides(equation)
    ]
    if not equations or not algebra.subtract_sides(goal.target):
        return
    from ragsolver.search.algebra import certificates

    multipliers = certificates.find_linear_combination(
        algebra.subtract_sides(goal.target), [algebra.subtract_sides(f) for _, f in equations]
    )
    summands = [
        f"{algebra.to_term(multiplier).argument_text} * {name}"
        for multiplier, (name, _) in zip(multipliers or (), equations, strict=False)
        if multiplier
    ]
    if summands:
        yield Move(f"linear_combination {' + '.join(summands)}", close=True)


def propose_factor_cases(goal: Goal) -> Iterator[Move]:
    """Split into cases on the factors of an equation that the hypotheses state or imply."""
    if not (type_ := find_comparison_type(goal, (*FIELD_TYPES, "Int"))):
        return
    equations = [equation for _, equation in select_relations(goal, ("=",), type_)]
    algebra = PolynomialAlgebra([side for equation in equations for side in equation.args], type_)
    differences = [
        difference for difference in map(algebra.subtract_sides, equations) if difference
    ]
    if not differences or len(algebra.atoms) > 8 or max(map(get_degree, differences)) < 2:
        return
    basis = run_with_call_limit(lambda: groebner(differences, algebra.ring), 100_000) or []
    name, proposed = goal.generate_fresh_names("factor")[0], set()
    for polynomial in [*reversed(basis), *differences][:10]:
        factorization = run_with_call_limit(polynomial.factor_list, 100_000)
        factor_powers: list[tuple[Polynomial, int]] = factorization[1] if factorization else []
        if (
            sum(power for _, power in factor_powers) < 2
            or (key := frozenset(factor_powers)) in proposed
        ):
            continue
        proposed.add(key)
        powers = [
            algebra.to_term(p) if k == 1 else apply_operator("^", algebra.to_term(p), k)
            for p, k in factor_powers
        ]
        steps: list[Step] = [
            HaveStep(name, str(apply_operator("=", join_terms("*", powers), 0))),
            f"$zero_factor at {name}",
        ]
        if len(factor_powers) > 1:
            pattern = reduce(lambda left, _: f"({left} | {name})", factor_powers[1:], name)
            steps.append(f"rcases {name} with {pattern}")
        yield Move(*steps, extra_cost=len(proposed) // 3)
