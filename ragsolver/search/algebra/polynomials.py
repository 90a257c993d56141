"""Converts terms to SymPy polynomials and back. A subterm that is no ring operation is an atom."""

import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

from sympy import QQ, lex
from sympy.polys.rings import PolyRing

from ragsolver.search.algebra.evaluation import evaluate_term
from ragsolver.search.library_names import FIELD_TYPES
from ragsolver.search.terms import Term, apply_operator, create_number, join_terms

Polynomial = Any
_MAX_EXPONENT, _MAX_TERMS = 12, 2000


def run_with_call_limit[T](compute: Callable[[], T], max_calls: int = 300_000) -> T | None:
    """Return `compute()`, or None after `max_calls` function calls. SymPy has no limits."""

    def count_call(*_: object) -> None:
        nonlocal max_calls
        if (max_calls := max_calls - 1) < 0:
            raise TimeoutError

    previous_tracer = sys.gettrace()
    sys.settrace(count_call)
    try:
        return compute()
    except TimeoutError:
        return None
    finally:
        sys.settrace(previous_tracer)


def _evaluate_constant(term: Term) -> Fraction | None:
    allowed_symbols = {"+", "-", "*", "/", "^", "neg", "inv", "Nat", term.type}
    if any(symbol[0] != "#" and symbol not in allowed_symbols for symbol in term.symbols):
        return None
    result = evaluate_term(term)
    return Fraction(result) if isinstance(result, int | Fraction) else None


def _get_ring_operands(term: Term) -> tuple[Term, ...]:
    """Return the subterms in which `term` is a polynomial; an atom has none."""
    if term.head in ("+", "*", "neg") or (term.head == "-" and term.type not in ("Nat", "NNReal")):
        return term.args
    if (
        term.head == "^"
        and term.args[1].type == "Nat"
        and term.args[1].numeral in range(_MAX_EXPONENT)
    ):
        return term.args[:1]
    if term.head == "/" and term.type in FIELD_TYPES and _evaluate_constant(term.args[1]):
        return term.args[:1]
    return ()


def collect_atoms(term: Term) -> list[Term]:
    if _evaluate_constant(term) is not None:
        return []
    return (
        [atom for operand in _get_ring_operands(term) for atom in collect_atoms(operand)]
        if _get_ring_operands(term)
        else [term]
    )


def get_degree(polynomial: Polynomial) -> int:
    return max(map(sum, polynomial), default=0)


class PolynomialAlgebra:
    """The polynomial ring over ℚ whose generators are the atoms of `terms`."""

    def __init__(self, terms: Iterable[Term], type_: str) -> None:
        self.type = type_
        self.atoms = list(dict.fromkeys(u for term in terms for u in collect_atoms(term)))
        self.ring = PolyRing([f"x{index}" for index in range(len(self.atoms) or 1)], QQ, lex)

    def to_polynomial(self, term: Term) -> Polynomial:
        """Expand `term`. Raise `OverflowError` if the degree or the term count is too high."""
        if (constant := _evaluate_constant(term)) is not None:
            return self.ring(QQ(constant.numerator, constant.denominator))
        if not _get_ring_operands(term):
            return self.ring.gens[self.atoms.index(term)]
        first = self.to_polynomial(term.args[0])
        if term.head == "neg":
            return -first
        if term.head == "^":
            result = self.ring.one
            for _ in range(term.args[1].numeral or 0):
                result = self._multiply(result, first)
            return result
        second = self.to_polynomial(term.args[1])
        if term.head == "*":
            return self._multiply(first, second)
        return {"+": first.__add__, "-": first.__sub__, "/": first.exquo}[term.head](second)

    @staticmethod
    def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
        if (
            len(left) * len(right) > _MAX_TERMS * 10
            or get_degree(left) + get_degree(right) > 4 * _MAX_EXPONENT
        ):
            raise OverflowError
        return left * right

    def subtract_sides(self, relation: Term) -> Polynomial:
        """Return the right side of `relation` minus its left side."""
        return self.to_polynomial(relation.args[1]) - self.to_polynomial(relation.args[0])

    def to_term(self, polynomial: Polynomial) -> Term:
        total = None
        for exponents, coefficient in sorted(polynomial.terms(), key=lambda term: term[1] < 0):
            weight = Fraction(int(coefficient.numerator), int(coefficient.denominator))
            factors = [
                atom if exponent == 1 else apply_operator("^", atom, exponent)
                for atom, exponent in zip(self.atoms, exponents, strict=False)
                if exponent
            ]
            scale = weight if total is None else abs(weight)
            if scale != 1 or not factors:
                factors.insert(0, create_number(scale, self.type))
            monomial = join_terms("*", factors)
            total = (
                monomial
                if total is None
                else apply_operator("+" if weight > 0 else "-", total, monomial)
            )
        return total or create_number(0, self.type)
