"""Evaluates terms with Lean's semantics: `n - m` is truncated, and `x / 0` and `√(-1)` are 0."""

import cmath
import math
import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy

from ragsolver.search.library_names import INTEGER_TYPES, NUMBER_TYPES, SET_BUILDERS
from ragsolver.search.terms import Term

Assignment = dict[str, Any]
"""Values by variable head, and a `StepBudget` under "budget". A function's value is callable."""
CompiledTerm = Callable[[Assignment], Any]

_MAX_POWER_BITS = 40_000
_MAX_ITEMS = 5_000
_QUANTIFIER_SAMPLES = 40
EVALUATION_ERRORS = (
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
)
"""The exceptions by which evaluation reports that it cannot compute a term."""


class StepBudget:
    """Limits the iterations of one evaluation by count, so that it is deterministic."""

    def __init__(self, step_count: int) -> None:
        self.remaining_steps = step_count

    def consume_steps(self, step_count: int = 1) -> None:
        self.remaining_steps -= step_count
        if self.remaining_steps < 0:
            raise OverflowError


def _require_at_most(n: int, limit: int = _MAX_ITEMS) -> int:
    if n > limit:
        raise OverflowError
    return n


def is_inexact(x: Any) -> bool:
    return isinstance(x, float | complex)


def _are_equal(a: Any, b: Any) -> bool:
    if callable(a) or callable(b):
        raise TypeError("the equality of functions, or of sets given by predicates, is undecidable")
    if is_inexact(a) or is_inexact(b):
        return cmath.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)
    return bool(a == b)


def _compute_power(base: Any, exponent: Any) -> Any:
    if base == 0:
        return base + (exponent == 0)
    if not is_inexact(exponent) and exponent.denominator == 1:
        if not is_inexact(base) and abs(base) != 1:
            _require_at_most(
                abs(exponent) * (base.numerator * base.denominator).bit_length(), _MAX_POWER_BITS
            )
        return base ** int(exponent)
    result = complex(base) ** complex(exponent)
    return result if isinstance(base, complex) else result.real


def _compute_sqrt(x: Any) -> Any:
    if x <= 0:
        return Fraction(0)
    if not is_inexact(x):
        root = Fraction(math.isqrt(x.numerator), math.isqrt(x.denominator))
        if root * root == x:
            return root
    return math.sqrt(x)


def _compute_log(x: Any) -> float:
    return math.log(abs(x)) if x else 0.0


def _divide(a: Any, b: Any) -> Any:
    return a / b if b else b


def _compute_remainder(a: int, b: int) -> int:
    return a % abs(b) if b else a


def _compute_floor(x: Any) -> int:
    return int(round(x) if is_inexact(x) and _are_equal(x, round(x)) else math.floor(x))


def _create_range(low: int, high: int) -> frozenset[int]:
    return frozenset(range(low, low + _require_at_most(high - low)))


def _list_divisors(n: int) -> frozenset[int]:
    return frozenset(sympy.divisors(_require_at_most(n, 10**12)))


def _list_digits(base: int, n: int) -> list[int]:
    return list(reversed(sympy.ntheory.digits(n, base)[1:])) if n else []


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "*": operator.mul, "-": operator.sub, "neg": operator.neg, "/": _divide,
    "%": _compute_remainder, "^": _compute_power, "inv": lambda x: _divide(1, x),
    "abs": abs, "Int.natAbs": abs,
    "=": _are_equal, "≠": lambda a, b: not _are_equal(a, b), "↔": operator.eq, "¬": operator.not_,
    "<": lambda a, b: a < b and not _are_equal(a, b), "≤": lambda a, b: a <= b or _are_equal(a, b),
    "∣": lambda a, b: _compute_remainder(b, a) == 0, "True": lambda: True, "False": lambda: False,
    "Max.max": max, "Min.min": min, "Even": lambda n: n % 2 == 0, "Odd": lambda n: n % 2 == 1,
    "Nat.ModEq": lambda m, a, b: _compute_remainder(a, m) == _compute_remainder(b, m),
    "Int.ModEq": lambda m, a, b: _compute_remainder(a, m) == _compute_remainder(b, m),
    "Nat.gcd": math.gcd, "Int.gcd": math.gcd, "Nat.lcm": math.lcm, "Int.lcm": math.lcm,
    "Nat.Coprime": lambda a, b: math.gcd(a, b) == 1, "Nat.sqrt": math.isqrt,
    "IsSquare": lambda n: n >= 0 and math.isqrt(n) ** 2 == n, "Int.toNat": lambda n: max(n, 0),
    "Nat.Prime": lambda n: sympy.isprime(_require_at_most(n, 10**30)),
    "Prime": lambda n: sympy.isprime(_require_at_most(abs(n), 10**30)),
    "Nat.factorial": lambda n: math.factorial(_require_at_most(n)),
    "Nat.choose": lambda n, k: math.comb(_require_at_most(n), k),
    "Nat.fib": lambda n: int(sympy.fibonacci(_require_at_most(n))), "Nat.digits": _list_digits,
    "Nat.divisors": _list_divisors, "Nat.properDivisors": lambda n: _list_divisors(n) - {n},
    "Int.floor": _compute_floor, "Int.ceil": lambda x: -_compute_floor(-x),
    "Nat.floor": lambda x: max(_compute_floor(x), 0),
    "Rat.num": lambda q: q.numerator, "Rat.den": lambda q: q.denominator,
    "Real.sqrt": _compute_sqrt, "Real.log": _compute_log,
    "Real.logb": lambda b, x: _divide(_compute_log(x), _compute_log(b)),
    "Real.exp": math.exp, "Real.sin": math.sin, "Real.cos": math.cos, "Real.tan": math.tan,
    "Real.pi": lambda: math.pi, "Complex.I": lambda: 1j,
    "Finset.range": lambda n: _create_range(0, n), "Finset.Ico": _create_range, "Finset.card": len,
    "Finset.Icc": lambda a, b: _create_range(a, b + 1),
    "Finset.Ioo": lambda a, b: _create_range(a + 1, b),
    "Finset.Ioc": lambda a, b: _create_range(a + 1, b + 1),
    "Singleton.singleton": lambda x: frozenset([x]),
    "Insert.insert": lambda x, s: s | {x}, "Finset.filter": lambda p, s: frozenset(filter(p, s)),
    "Finset.sum": lambda s, f: sum(map(f, s)), "Finset.prod": lambda s, f: math.prod(map(f, s)),
    **dict.fromkeys(SET_BUILDERS, lambda predicate: predicate),
    "∈": lambda x, s: s(x) if callable(s) else x in s,
    "List.nil": list, "List.cons": lambda x, rest: [x, *rest], "++": operator.add,
    "List.length": len, "List.sum": sum, "List.reverse": lambda items: items[::-1],
}  # fmt: skip
_TYPE_SPECIFIC_FUNCTIONS: dict[tuple[str, str], Callable[..., Any]] = {
    ("-", "Nat"): lambda a, b: max(a - b, 0),
    ("-", "NNReal"): lambda a, b: max(a - b, 0),
    ("/", "Nat"): lambda a, b: a // b if b else 0,
    ("/", "Int"): lambda a, b: (a - _compute_remainder(a, b)) // b if b else 0,
}


def list_small_values(type_: str, count: int) -> Iterable[Any]:
    """Return the first `count` values of a number type, in order of simplicity."""
    if type_ == "Nat":
        return range(count)
    integers = [(n + 1) // 2 * (1 if n % 2 else -1) for n in range(count)]
    if type_ == "Int":
        return integers
    if type_ not in NUMBER_TYPES:
        raise TypeError(type_)
    fractions = (
        Fraction(n, d) for n in integers for d in (1, 2, 3, 10) if d == 1 or 2 < abs(n) < 6
    )
    candidates = [Fraction(n) for n in integers[:5]] + [Fraction(1, 2), Fraction(-1, 2), *fractions]
    return [v for v in dict.fromkeys(candidates) if v >= 0 or type_ != "NNReal"][:count]


def _compile_binder(term: Term) -> CompiledTerm:
    variable, body = term.args[0], compile_term(term.args[1])

    def create_closure(assignment: Assignment) -> Callable[[Any], Any]:
        def evaluate_body(x: Any) -> Any:
            assignment["budget"].consume_steps()
            return body({**assignment, variable.head: x})

        return evaluate_body

    if term.head == "fun":
        return create_closure
    quantifier = all if term.head == "∀" else any
    return lambda assignment: quantifier(
        map(create_closure(assignment), list_small_values(variable.type, _QUANTIFIER_SAMPLES))
    )


@lru_cache(maxsize=8192)
def compile_term(term: Term) -> CompiledTerm:
    """Return a function that evaluates `term`. Quantifiers range over small values only."""
    head = term.head
    if head in ("∀", "∃", "fun"):
        return _compile_binder(term)
    operands = [compile_term(arg) for arg in term.args]
    if (numeral := term.numeral) is not None and term.type in NUMBER_TYPES:
        constant = numeral if term.type in INTEGER_TYPES else Fraction(numeral)
        return lambda assignment: constant
    if head[0] == "$":
        if not operands:
            return operator.itemgetter(head)
        return lambda assignment: assignment[head](*[operand(assignment) for operand in operands])
    if head == "cast" and term.type in NUMBER_TYPES:
        if term.type in INTEGER_TYPES:
            return operands[0]
        return lambda assignment: operands[0](assignment) + Fraction(0)
    if head == "∧":
        return lambda assignment: operands[0](assignment) and operands[1](assignment)
    if head == "∨":
        return lambda assignment: operands[0](assignment) or operands[1](assignment)
    if head == "→":
        return lambda assignment: not operands[0](assignment) or operands[1](assignment)
    if head == "ite":
        return lambda assignment: operands[1 if operands[0](assignment) else 2](assignment)
    function = _TYPE_SPECIFIC_FUNCTIONS.get((head, term.type)) or _FUNCTIONS.get(head)
    if function is None or (head == "∣" and term.args[0].type not in INTEGER_TYPES):
        return lambda assignment: _FUNCTIONS[""]  # Raises `KeyError`, but only if it is evaluated.
    if len(operands) == 2:
        left, right = operands
        return lambda assignment: function(left(assignment), right(assignment))
    return lambda assignment: function(*[operand(assignment) for operand in operands])


def evaluate_term(term: Term, assignment: Assignment | None = None) -> Any:
    """Return the value of `term` under `assignment`, or None if it cannot be computed."""
    try:
        return compile_term(term)({"budget": StepBudget(20_000), **(assignment or {})})
    except EVALUATION_ERRORS:
        return None


def to_rational(x: Any, max_denominator: int = 1000) -> Fraction | None:
    """Return the fraction that equals `x`. A float is rounded to `max_denominator`."""
    if isinstance(x, complex):
        return to_rational(x.real, max_denominator) if abs(x.imag) < 1e-9 else None
    if isinstance(x, float):
        nearest = Fraction(x).limit_denominator(max_denominator) if abs(x) < 1e9 else None
        return nearest if nearest is not None and abs(nearest - x) < 1e-9 * max(1, abs(x)) else None
    return Fraction(x) if isinstance(x, int | Fraction) and not isinstance(x, bool) else None
