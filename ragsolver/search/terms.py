"""Terms, as `ProofState/GoalEncoding.lean` encodes them, and functions that build them."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

from ragsolver.search import printer
from ragsolver.search.library_names import OPERATORS, REVERSED_OPERATORS
from ragsolver.search.printer import BINDERS, INFIX_PRECEDENCES, RELATION_PRECEDENCE


class Term:
    """An immutable application of `head` to `args`, with the text of its type.

    `head` is an operator, a constant, a binder, `$` and a variable's name, `#` and a numeral, or
    `?` and a hash. A binder's arguments are its variable and its body.
    """

    def __init__(self, head: str, type_: str, *args: Term) -> None:
        self.head, self.type, self.args = head, type_, args
        self._hash = hash((head, type_, args))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Term)
            and self._hash == other._hash
            and (self.head, self.type, self.args) == (other.head, other.type, other.args)
        )

    @classmethod
    def decode(cls, data: list[Any]) -> Term:
        """Build a term from the worker's nested lists. `a > b` becomes `b < a`."""
        head, type_, args = data[0], data[1], [cls.decode(arg) for arg in data[2:]]
        if head in REVERSED_OPERATORS and len(args) == 2:
            return cls(REVERSED_OPERATORS[head], type_, *reversed(args))
        if head == "Exists" and args and args[0].head == "fun":
            return cls("∃", type_, *args[0].args)
        if head == "Not" and args and args[0].head == "=":
            return cls("≠", type_, *args[0].args)
        if head == "Nat.succ" and args:
            return cls("+", type_, args[0], create_number(1, type_))
        if head == "OfScientific.ofScientific" and len(args) == 3 and args[1].head == "Bool.true":
            mantissa, exponent = args[0].numeral, args[2].numeral
            if mantissa is not None and exponent is not None and exponent < 100:
                return create_number(Fraction(mantissa, 10**exponent), type_)
        operator = OPERATORS.get(head, head)
        arity = 2 if operator in INFIX_PRECEDENCES else 1
        return cls(operator if len(args) == arity else head, type_, *args)

    @property
    def name(self) -> str:
        return self.head.removeprefix("$")

    @property
    def is_variable(self) -> bool:
        return self.head[0] == "$" and not self.args

    @property
    def numeral(self) -> int | None:
        return int(self.head[1:]) if self.head[0] == "#" else None

    @cached_property
    def free_variables(self) -> frozenset[str]:
        """The heads of the free variables, including those that are applied as functions."""
        if self.head in BINDERS:
            return self.args[1].free_variables - {self.args[0].head}
        head_variables = frozenset([self.head] if self.head[0] == "$" else [])
        return head_variables.union(*(arg.free_variables for arg in self.args))

    @cached_property
    def symbols(self) -> frozenset[str]:
        """The heads and types of all subterms."""
        return frozenset([self.head, self.type]).union(*(arg.symbols for arg in self.args))

    def walk_subterms(self) -> Iterator[Term]:
        """Yield all subterms in post-order."""
        for arg in self.args:
            yield from arg.walk_subterms()
        yield self

    def rewrite_bottom_up(self, transform: Callable[[Term], Term]) -> Term:
        return transform(
            Term(self.head, self.type, *(arg.rewrite_bottom_up(transform) for arg in self.args))
        )

    def replace_subterms(self, replacements: Mapping[Term, Term]) -> Term:
        """Replace each outermost subterm that is a key of `replacements`."""
        if self in replacements:
            return replacements[self]
        return Term(
            self.head, self.type, *(arg.replace_subterms(replacements) for arg in self.args)
        )

    def split_operands(self, connective: str) -> list[Term]:
        """Return the operands of a nested `connective`, or `[self]` for any other head."""
        if self.head != connective:
            return [self]
        return [operand for arg in self.args for operand in arg.split_operands(connective)]

    def split_telescope(self) -> tuple[list[Term], Term]:
        """Return the variables and premises of `∀ … → …`, in order, and its conclusion."""
        if self.head not in ("∀", "→"):
            return [], self
        binders, conclusion = self.args[1].split_telescope()
        return [self.args[0], *binders], conclusion

    def __str__(self) -> str:
        return printer.format_term(self)

    __repr__ = __str__

    @property
    def argument_text(self) -> str:
        """The text, with the parentheses that a function's argument needs."""
        return printer.format_term(self, printer.MAX_PRECEDENCE)


def create_number(rational: int | Fraction, type_: str) -> Term:
    if rational.denominator != 1:
        return apply_operator("/", create_number(rational.numerator, type_), rational.denominator)
    numeral = Term(f"#{abs(rational.numerator)}", type_)
    return Term("neg", type_, numeral) if rational < 0 else numeral


def apply_operator(head: str, left: Term, right: Term | int) -> Term:
    """Return `left head right`. An `int` operand gets the type that Lean would infer."""
    if isinstance(right, int):
        right = create_number(right, "Nat" if head == "^" else left.type)
    is_operation = INFIX_PRECEDENCES[head][0] > RELATION_PRECEDENCE
    return Term(head, left.type if is_operation else "Prop", left, right)


def join_terms(head: str, operands: list[Term]) -> Term:
    """Fold `operands` with the operator `head`, associated as in Lean."""
    if INFIX_PRECEDENCES[head][0] < RELATION_PRECEDENCE:
        return reduce(
            lambda result, operand: apply_operator(head, operand, result), reversed(operands)
        )
    return reduce(lambda result, operand: apply_operator(head, result, operand), operands)


def negate_proposition(proposition: Term) -> Term:
    """Return the negation. That of an inequality assumes a linear order."""
    opposite = {"<": "≤", "≤": "<", "=": "≠", "≠": "="}.get(proposition.head)
    if opposite:
        return Term(
            opposite, "Prop", *(proposition.args if opposite in "=≠" else proposition.args[::-1])
        )
    return proposition.args[0] if proposition.head == "¬" else Term("¬", "Prop", proposition)
