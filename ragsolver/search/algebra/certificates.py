"""Positivstellensatz certificates: products of hypotheses and squares that sum to a contradiction.

A semidefinite program finds candidate squares. They are rounded to rational coefficients, and a
linear program selects a sparse subset. Lean's linear arithmetic recomputes the exact weights.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, combinations_with_replacement
from math import comb, lcm, prod
from typing import Any

import clarabel
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ragsolver.search.algebra.polynomials import Polynomial, get_degree

_MAX_MONOMIALS, _MAX_PRODUCTS, _MAX_GRAM_SIZE, _MAX_SDP_VARIABLES = 500, 1200, 36, 4000


@dataclass(frozen=True)
class Inequality:
    """The constraint `0 ≤ polynomial`, or with `strict` `0 < polynomial`."""

    polynomial: Polynomial
    strict: bool


@dataclass(frozen=True)
class Product:
    """The product of the inequalities with indexes `factors`, and of `root²` if there is one."""

    factors: tuple[int, ...]
    polynomial: Polynomial
    strict: bool
    root: Polynomial | None = None


@dataclass(frozen=True)
class Certificate:
    products: list[Product]
    multipliers: list[Polynomial]
    """One for each equation."""


def list_monomials(ring: Any, max_degree: int) -> list[Polynomial]:
    factor_lists = (
        combinations_with_replacement([ring.one, *ring.gens], max_degree) if max_degree >= 0 else ()
    )
    return [prod(factors, start=ring.one) for factors in factor_lists]


def _build_coefficient_matrix(columns: Sequence[Polynomial], row_indexes: dict[Any, int]) -> Any:
    """Return the sparse coefficient matrix, with one row for each monomial."""
    cells = [
        (float(c), row_indexes.setdefault(exponents, len(row_indexes)), index)
        for index, column in enumerate(columns)
        for exponents, c in column.items()
    ]
    data, row, column = zip(*cells, strict=True) if cells else ((), (), ())
    return sparse.csc_matrix((data, (row, column)), shape=(len(row_indexes), len(columns)))


def _list_equation_multiples(
    equations: Sequence[Polynomial], max_degree: int
) -> list[tuple[int, Polynomial]]:
    """Return each equation's index with each monomial that keeps it within `max_degree`."""
    return [
        (index, monomial)
        for index, equation in enumerate(equations)
        for monomial in list_monomials(equation.ring, max_degree - get_degree(equation))
    ]


def _sum_multipliers(
    equations: Sequence[Polynomial], multiples: list[tuple[int, Polynomial]], weights: Any
) -> list[Polynomial]:
    multipliers = [equation.ring.zero for equation in equations]
    for (index, monomial), weight in zip(multiples, weights, strict=True):
        if abs(weight) > 1e-12:
            nearest = Fraction(weight).limit_denominator(10**7)
            multipliers[index] += monomial * monomial.ring.domain(
                nearest.numerator, nearest.denominator
            )
    return multipliers


def find_linear_combination(
    target: Polynomial, equations: Sequence[Polynomial]
) -> list[Polynomial] | None:
    """Return multipliers with which `equations` sum to exactly `target`, if any are found."""
    min_degree = max(map(get_degree, [target, *equations]))
    for max_degree in range(min_degree, min_degree + 3):
        if comb(target.ring.ngens + max_degree, max_degree) > 4 * _MAX_MONOMIALS:
            break
        multiples = _list_equation_multiples(equations, max_degree)
        matrix = _build_coefficient_matrix([target, *(equations[i] * m for i, m in multiples)], {})
        signed_matrix = sparse.hstack([matrix[:, 1:], -matrix[:, 1:]])
        fit = linprog(
            np.ones(signed_matrix.shape[1]), A_eq=signed_matrix, b_eq=matrix[:, 0].toarray().ravel()
        )
        if fit.success:
            multipliers = _sum_multipliers(equations, multiples, np.subtract(*np.split(fit.x, 2)))
            if sum(m * e for m, e in zip(multipliers, equations, strict=True)) == target:
                return multipliers
    return None


def _list_products(ring: Any, inequalities: Sequence[Inequality], max_degree: int) -> list[Product]:
    layer = [Product((), ring.one, True)]
    products = list(layer)
    for _ in range(min(max_degree, 4)):
        remaining_degrees = (max_degree - get_degree(product.polynomial) for product in layer)
        pairs = [
            (product, index)
            for product, remaining_degree in zip(layer, remaining_degrees, strict=True)
            for index in range(max(product.factors, default=0), len(inequalities))
            if 0 < get_degree(inequalities[index].polynomial) <= remaining_degree
            or not product.factors
        ]
        if len(products) + len(pairs) > _MAX_PRODUCTS:
            break
        layer = [
            Product(
                (*p.factors, i),
                p.polynomial * inequalities[i].polynomial,
                p.strict and inequalities[i].strict,
            )
            for p, i in pairs
        ]
        products += layer
    return products


def _select_products(
    products: list[Product], equations: Sequence[Polynomial], max_degree: int
) -> Certificate | None:
    """Select a sparse set of `products` that sums to 0 and includes a strict one."""
    multiples = _list_equation_multiples(equations, max_degree)
    columns = [p.polynomial for p in products] + [equations[i] * m for i, m in multiples]
    matrix, count = _build_coefficient_matrix(columns, {}), len(products)
    matrix = sparse.hstack([matrix, -matrix[:, count:]]).tocsc()
    scale = 1 / np.maximum(abs(matrix).max(axis=0).toarray().ravel(), 1e-30)
    matrix = matrix @ sparse.diags(scale)
    strict = [float(p.strict) for p in products] + [0.0] * 2 * len(multiples)
    fit = linprog(
        [1 + len(p.factors) for p in products] + [1] * 2 * len(multiples),
        A_eq=sparse.vstack([matrix, sparse.csr_matrix([strict])]),
        b_eq=[0.0] * matrix.shape[0] + [1.0],
        options={"maxiter": 3000, "primal_feasibility_tolerance": 1e-10},
    )
    if not fit.success:
        return None
    used = fit.x > 1e-11
    weights = np.subtract(*np.split((fit.x * used * scale)[count:], 2))
    weights /= max(np.abs(weights).max(initial=0), 1e-300)
    selected = [p for p, is_used in zip(products, used, strict=False) if is_used]
    return Certificate(selected, _sum_multipliers(equations, multiples, weights))


def _solve_gram_matrices(
    products: list[Product], equations: Sequence[Polynomial], max_degree: int
) -> list[tuple[Product, list[Polynomial], Any]]:
    """Solve the semidefinite program. Return each product with its basis and Gram matrix."""
    ring, blocks, size = products[0].polynomial.ring, [], 0
    for product in products:
        basis = list_monomials(ring, (max_degree - get_degree(product.polynomial)) // 2)
        if (
            1 < len(basis) <= _MAX_GRAM_SIZE
            and (size := size + comb(len(basis) + 1, 2)) <= _MAX_SDP_VARIABLES
        ):
            blocks.append((product, basis))
    if not blocks:
        return []
    # Clarabel packs a symmetric matrix by upper columns, with √2 off the diagonal.
    cells = [(p, b, i, j) for p, b in blocks for j in range(len(b)) for i in range(j + 1)]
    columns = [p.polynomial for p in products] + [
        p.polynomial * b[i] * b[j] for p, b, i, j in cells
    ]
    conic_count = len(columns)
    columns += [equations[i] * m for i, m in _list_equation_multiples(equations, max_degree)]
    scale = np.ones(len(columns))
    scale[len(products) : conic_count] = [1 if i == j else 2**0.5 for _, _, i, j in cells]
    matrix = _build_coefficient_matrix(columns, {}) @ sparse.diags(scale)
    strict = np.zeros((1, len(columns)))
    strict[0, : len(products)] = [product.strict for product in products]
    bounds = -sparse.eye(conic_count, len(columns))
    right_side = np.zeros(matrix.shape[0] + 1 + conic_count)
    right_side[matrix.shape[0]] = 1
    cones = [clarabel.ZeroConeT(matrix.shape[0] + 1), clarabel.NonnegativeConeT(len(products))]
    cones += [clarabel.PSDTriangleConeT(len(basis)) for _, basis in blocks]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_iter, settings.max_threads = False, 40, 1
    settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = 1e-11
    solution = clarabel.DefaultSolver(
        sparse.csc_matrix((len(columns), len(columns))),
        np.zeros(len(columns)),
        sparse.vstack([matrix, sparse.csr_matrix(strict), bounds]).tocsc(),
        right_side,
        cones,
        settings,
    ).solve()
    point = np.array(solution.x)
    if "Infeasible" in str(solution.status) or not np.abs(matrix @ point).max() < 1e-5:
        return []
    grams, packed = [], iter((point / scale)[len(products) : conic_count])
    for product, basis in blocks:
        gram = np.zeros((len(basis), len(basis)))
        for j in range(len(basis)):
            for i in range(j + 1):
                gram[i, j] = gram[j, i] = next(packed)
        grams.append((product, basis, gram))
    return grams


def _round_to_fraction(x: float, tolerance: float) -> Fraction:
    approximations = (Fraction(x).limit_denominator(limit) for limit in (1, 4, 12, 50, 300, 10**4))
    return next(
        (nearest for nearest in approximations if abs(nearest - x) < tolerance), Fraction(0)
    )


def _generate_square_roots(
    basis: list[Polynomial], gram: Any, min_eigenvalue: float, use_cholesky: bool
) -> Iterator[Polynomial]:
    """Yield rational polynomials whose squares span a cone that approximately contains `gram`."""
    ring = basis[0].ring
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    span = eigenvectors[:, eigenvalues > min_eigenvalue].T.copy()
    pivots: list[int] = []
    for row in range(len(span)):
        weights = np.abs(span[row:]).max(axis=0)
        pivot = int(np.flatnonzero(weights > 0.05 * weights.max())[-1])
        pivot_row = row + int(np.abs(span[row:, pivot]).argmax())
        span[[row, pivot_row]] = span[[pivot_row, row]]
        span[row] /= span[row, pivot]
        span -= np.outer(span[:, pivot] * (np.arange(len(span)) != row), span[row])
        pivots.append(pivot)

    def combine_rounded(
        weights: Any, polynomials: list[Polynomial], tolerance: float
    ) -> Polynomial:
        rounded = [_round_to_fraction(weight, tolerance) for weight in weights]
        terms = (
            p * ring.domain(w.numerator, w.denominator)
            for w, p in zip(rounded, polynomials, strict=True)
        )
        return sum(terms, ring.zero)

    roots = [combine_rounded(row, basis, 2e-3) for row in span]
    if use_cholesky and roots:
        factor = np.linalg.cholesky(
            gram[np.ix_(pivots, pivots)] + min_eigenvalue * 1e-3 * np.eye(len(roots))
        )
        roots = [
            combine_rounded(column / column[i], roots, 5e-3) for i, column in enumerate(factor.T)
        ]
    yield from roots
    for first, second in combinations(roots, 2):
        yield from (first + second, first - second)


def _multiply_by_square(product: Product, root: Polynomial) -> Product:
    root = root * lcm(*(int(c.denominator) for c in root.values()))
    return Product(product.factors, product.polynomial * root * root, False, root)


def find_refutation(
    inequalities: Sequence[Inequality], equations: Sequence[Polynomial], extra_degree: int
) -> Certificate | None:
    """Refute the constraints with polynomials of up to `extra_degree` above their own degree."""
    ring = inequalities[0].polynomial.ring
    max_degree = (
        max(
            2,
            *map(get_degree, [*equations, *(inequality.polynomial for inequality in inequalities)]),
        )
        + extra_degree
    )
    if comb(ring.ngens + max_degree, max_degree) > _MAX_MONOMIALS:
        return None
    products = _list_products(ring, inequalities, max_degree)
    if certificate := _select_products(products, equations, max_degree):
        return certificate
    grams = _solve_gram_matrices(products, equations, max_degree)
    max_entry = max((np.abs(gram).max() for _, _, gram in grams), default=0)
    for threshold, use_cholesky in (
        ((1e-5, False), (1e-5, True), (1e-3, True), (1e-8, True)) if grams else ()
    ):
        squares = [
            _multiply_by_square(product, root)
            for product, basis, gram in grams
            for root in _generate_square_roots(basis, gram, threshold * max_entry, use_cholesky)
            if root
        ]
        if len(squares) < 2 * _MAX_SDP_VARIABLES and (
            certificate := _select_products(products + squares, equations, max_degree)
        ):
            return certificate
    return None
