"""Finds assignments of a goal's variables that satisfy given constraints."""

import random
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import Any

from ragsolver.search.algebra.evaluation import (
    EVALUATION_ERRORS,
    Assignment,
    StepBudget,
    compile_term,
    evaluate_term,
    list_small_values,
    to_rational,
)
from ragsolver.search.library_names import INTEGER_TYPES, NUMBER_TYPES
from ragsolver.search.terms import Term


def select_computable(variables: Sequence[Term], constraints: Sequence[Term]) -> list[Term]:
    """Return the `constraints` that can be evaluated from values of `variables` alone."""
    trials = [{v.head: n for v in variables} for n in (2, 3)]
    return [f for f in constraints if any(evaluate_term(f, trial) is not None for trial in trials)]


def are_all_computable(variables: Sequence[Term], constraints: Sequence[Term]) -> bool:
    return len(select_computable(variables, constraints)) == len(constraints)


def select_numeric_variables(
    variables: Sequence[Term], constraints: Sequence[Term]
) -> tuple[Term, ...]:
    """Return the `variables` that have a number type and occur in `constraints`."""
    return tuple(
        v
        for v in variables
        if v.type in NUMBER_TYPES and any(v.head in f.free_variables for f in constraints)
    )


def _solve_linear_equation(
    variable: Term, equation: Term, assignment: Assignment
) -> list[Any] | None:
    """Return the roots of `equation` in `variable`, or None if it is not linear in it."""
    left, right = map(compile_term, equation.args)
    points = [{**assignment, variable.head: x} for x in list_small_values(variable.type, 2)]
    points += [{**assignment, variable.head: points[1][variable.head] * x} for x in (2, 37)]
    differences = [left(point) - right(point) for point in points]
    slope = differences[1] - differences[0]
    if (
        not slope
        or differences[2] != differences[0] + 2 * slope
        or differences[3] != differences[0] + 37 * slope
    ):
        return None
    if variable.type not in INTEGER_TYPES:
        root = -differences[0] / slope
    elif (root := -differences[0] // slope) * slope != -differences[0]:
        return []
    return [] if variable.type in ("Nat", "NNReal") and root < 0 else [root]


def _extend_assignment(
    variables: Sequence[Term], constraints: list[Term], assignment: Assignment, width: int
) -> Iterator[Assignment]:
    """Extend `assignment` by backtracking, with `width` values for each variable."""
    if not variables:
        yield {head: x for head, x in assignment.items() if head != "budget"}
        return
    variable, assigned_heads = variables[0], {*assignment, variables[0].head}
    decidable = [
        constraint for constraint in constraints if constraint.free_variables <= assigned_heads
    ]
    deferred = [
        constraint for constraint in constraints if not constraint.free_variables <= assigned_heads
    ]
    predicates, candidates = [compile_term(constraint) for constraint in decidable], None
    for constraint in decidable:
        if (
            candidates is None
            and constraint.head == "="
            and constraint.symbols.isdisjoint(("%", "Nat.gcd", "abs"))
        ):
            try:
                candidates = _solve_linear_equation(variable, constraint, assignment)
            except EVALUATION_ERRORS:
                continue
    for candidate in list_small_values(variable.type, width) if candidates is None else candidates:
        assignment["budget"].consume_steps()
        extended = {**assignment, variable.head: candidate}
        try:
            if not all(predicate(extended) for predicate in predicates):
                continue
        except EVALUATION_ERRORS:
            assignment["budget"].consume_steps(50)
            continue
        yield from _extend_assignment(variables[1:], deferred, extended, width)
    assignment["budget"].consume_steps(4)


@lru_cache(maxsize=256)
def search_grid(
    variables: tuple[Term, ...],
    constraints: tuple[Term, ...],
    max_count: int,
    max_steps: int = 30_000,
) -> tuple[list[Assignment], int]:
    """Return up to `max_count` solutions, and the width of the last grid searched in full."""
    solved: dict[tuple[Any, ...], Assignment] = {}
    budget, searched_width = StepBudget(max_steps), 0
    is_integral = all(variable.type in INTEGER_TYPES for variable in variables)
    if not variables:
        return [{}] if all(evaluate_term(constraint) for constraint in constraints) else [], 0
    try:
        for width in (3, 7, 24, 110, 400, 2500) if is_integral else (3, 7, 24):
            for assignment in _extend_assignment(
                variables, list(constraints), {"budget": budget}, width
            ):
                solved[tuple(assignment.values())] = assignment
                if len(solved) >= max_count:
                    return list(solved.values()), searched_width
            searched_width = width
    except OverflowError:
        pass
    return list(solved.values()), searched_width


@lru_cache(maxsize=64)
def solve_numerically(
    variables: tuple[Term, ...], constraints: tuple[Term, ...]
) -> list[Assignment]:
    """Return real solutions, by least squares from 16 starts, rounded to near fractions."""
    from scipy.optimize import least_squares

    sides = [
        [compile_term(side) for side in constraint.args]
        for constraint in constraints
        if constraint.head == "="
    ]
    if not sides or not 0 < len(variables) <= 6:
        return []
    heads, rng = [variable.head for variable in variables], random.Random(0)

    def compute_residuals(point: Any) -> list[float]:
        assignment = {"budget": StepBudget(500), **dict(zip(heads, map(float, point), strict=True))}
        differences = [
            float(abs(g) if isinstance(g := a(assignment) - b(assignment), complex) else g)
            for a, b in sides
        ]
        return differences + [0.0] * len(heads)

    solved: dict[tuple[Any, ...], Assignment] = {}
    for start_index in range(16):
        scale = (1, 3, 10, 60)[start_index % 4]
        initial_point = [rng.uniform(-scale if start_index >= 6 else 0, scale) for _ in heads]
        try:
            fit = least_squares(
                compute_residuals, initial_point, method="lm", xtol=1e-15, ftol=1e-15, max_nfev=150
            )
        except EVALUATION_ERRORS:
            continue
        rounded = [to_rational(float(x)) for x in fit.x]
        point = [
            float(x) if nearest is None else nearest
            for x, nearest in zip(fit.x, rounded, strict=True)
        ]
        assignment = dict(zip(heads, point, strict=True))
        if all(evaluate_term(constraint, assignment) for constraint in constraints):
            solved[tuple(round(float(x), 6) for x in point)] = assignment
    return list(solved.values())


def generate_solutions(
    numeric_variables: tuple[Term, ...], constraints: tuple[Term, ...]
) -> Iterator[Assignment]:
    """Yield solutions from the grid, then ones whose reals are solved for numerically."""
    yield from search_grid(numeric_variables, constraints, 3, 150_000)[0]
    reals = tuple(variable for variable in numeric_variables if variable.type not in INTEGER_TYPES)
    integers = tuple(variable for variable in numeric_variables if variable.type in INTEGER_TYPES)
    for assignment in solve_numerically(reals, tuple(select_computable(reals, constraints))):
        domains = [
            list_small_values(variable.type, 41 if len(integers) < 3 else 7)
            for variable in integers
        ]
        for point in islice(product(*domains), 2000):
            extended = {**assignment, **{v.head: x for v, x in zip(integers, point, strict=True)}}
            if all(evaluate_term(constraint, extended) for constraint in constraints):
                yield extended
                break


def sample_solutions(
    variables: Sequence[Term], constraints: Sequence[Term], max_count: int = 30
) -> list[Assignment]:
    """Return about `max_count` solutions of those `constraints` that are computable."""
    numeric_variables = tuple(variable for variable in variables if variable.type in NUMBER_TYPES)
    computable_constraints = tuple(select_computable(numeric_variables, constraints))
    grid_solutions = search_grid(numeric_variables, computable_constraints, max_count, 10_000)[0]
    if len(grid_solutions) < max_count and all(
        variable.type not in INTEGER_TYPES for variable in numeric_variables
    ):
        return grid_solutions + [
            assignment
            for assignment in solve_numerically(numeric_variables, computable_constraints)
            if assignment not in grid_solutions
        ]
    return grid_solutions
