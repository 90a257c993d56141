"""Induction moves, including proofs of conjectured closed forms and periods of recurrences."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any

from sympy import Matrix, Rational

from ragsolver.search.algebra.evaluation import (
    EVALUATION_ERRORS,
    Assignment,
    evaluate_term,
    to_rational,
)
from ragsolver.search.generators.instantiation import add_offset, split_offset
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import FIELD_TYPES, INTEGER_TYPES
from ragsolver.search.move import HaveStep, Move, OptionalStep
from ragsolver.search.terms import Term, apply_operator, create_number, join_terms

_SEQUENCE_LENGTH = 64
_RECURSIVE_FUNCTIONS = ("Finset.sum", "Finset.prod", "Nat.factorial", "Nat.choose", "Nat.fib")


def _is_recursion_variable(goal: Goal, variable: Term) -> bool:
    """Whether a subterm of `goal` is defined by recursion on `variable`."""
    for term in goal.subterms:
        is_recursive = term.head[0] == "$" or term.head in (
            *_RECURSIVE_FUNCTIONS,
            *goal.definitions,
        )
        args = term.args if is_recursive or term.head.startswith("List.") else ()
        if any(
            variable.head in arg.free_variables
            for arg in (term.args[1:] if term.head == "^" else args)
        ):
            return True
    return False


def propose_induction(goal: Goal) -> Iterator[Move]:
    """Propose functional, structural, generalizing, from-a-base and strong induction."""
    ih, element = goal.generate_fresh_names("ih")[0], goal.generate_fresh_names("x")[0]
    for call in goal.subterms:
        if call.head in goal.definitions and any(arg.is_variable for arg in call.args):
            yield Move(f"fun_induction {call}", extra_cost=1)
    for variable in goal.variables:
        if variable.type != "Nat" and not variable.type.startswith("List "):
            continue
        if variable.head not in goal.target.free_variables and not _is_recursion_variable(
            goal, variable
        ):
            continue
        extra_cost = 0 if variable.type != "Nat" or _is_recursion_variable(goal, variable) else 4
        step_pattern = (
            f"succ {variable}" if variable.type == "Nat" else f"cons {element} {variable}"
        )
        base_pattern = "zero" if variable.type == "Nat" else "nil"
        alternatives = f"with | {base_pattern} => ?_ | {step_pattern} {ih} => ?_"
        yield Move(f"induction {variable} {alternatives}", extra_cost=extra_cost)
        generalized = [v.name for v in goal.variables if v != variable and "→" not in v.type]
        generalized = [name for name in generalized if f"${name}" in goal.target.free_variables]
        if generalized:
            yield Move(
                f"induction {variable} generalizing {' '.join(generalized)} {alternatives}",
                extra_cost=extra_cost + 1,
            )
        if variable.type != "Nat":
            continue
        for name, hypothesis in goal.hypotheses:
            if hypothesis.head in ("≤", "<") and hypothesis.args[1] == variable:
                alternatives = f"with | base => ?_ | succ {variable} {name} {ih} => ?_"
                yield Move(
                    f"induction {variable}, {name} using Nat.le_induction {alternatives}",
                    extra_cost=extra_cost,
                )
        yield Move(
            f"induction {variable} using Nat.strongRecOn with | _ {variable} {ih} => ?_",
            f"rcases {variable} with _ | _ | {variable}",
            extra_cost=extra_cost + 2,
        )


def propose_offset_normalization(goal: Goal) -> Iterator[Move]:
    """Rewrite `n + 1 + 1` to `n + 2`, so that equal terms of a sequence match syntactically."""
    indices = (arg for term in goal.subterms if term.head[0] == "$" for arg in term.args)
    if any(
        i.type == "Nat" and i.head == "+" and add_offset(*split_offset(i)) != i for i in indices
    ):
        yield Move("simp only [Nat.add_assoc, Nat.reduceAdd, Nat.mul_add, Nat.reduceMul] at *")


def propose_predecessor_instances(goal: Goal) -> Iterator[Move]:
    """Instantiate the hypothesis of a strong induction at the immediate predecessors."""
    for name, hypothesis in goal.hypotheses:
        binders, _ = hypothesis.split_telescope()
        if len(binders) > 1 and binders[1].head == "<" and binders[1].args[0] == binders[0]:
            base, offset = split_offset(binders[1].args[1])
            proofs = " (by omega)" * (len(binders) - 1)
            yield Move(
                *(
                    OptionalStep(
                        f"have {new_name} := {name} {add_offset(base, count).argument_text}{proofs}"
                    )
                    for new_name, count in zip(
                        goal.generate_fresh_names("p", 4), range(offset)[::-1], strict=False
                    )
                )
            )


def _compute_sequence(goal: Goal, head: str) -> dict[int, Any]:
    """Return the initial terms of the function `head`, as far as the hypotheses determine them."""

    def get_earlier_term(current_index: int, index: int) -> Any:
        if index >= current_index:
            raise LookupError
        return compute_term(index)

    @cache
    def compute_term(n: int) -> Any:
        for _, hypothesis in goal.hypotheses:
            binders, body = hypothesis.split_telescope()
            if body.head != "=" or body.args[0].head != head or len(body.args[0].args) != 1:
                continue
            base, count = split_offset(body.args[0].args[0])
            assignment: Assignment = {head: partial(get_earlier_term, n)}
            if base in binders and base and n >= count:
                assignment[base.head] = n - count
            elif base or count != n:
                continue
            premises = [binder for binder in binders if binder != base]
            result = (
                evaluate_term(body.args[1], assignment)
                if all(evaluate_term(p, assignment) for p in premises)
                else None
            )
            if (exact := to_rational(result)) is not None and abs(exact.numerator) < 10**60:
                return result
        raise LookupError

    sequence = {}
    for n in range(_SEQUENCE_LENGTH):
        try:
            sequence[n] = to_rational(compute_term(n))
        except EVALUATION_ERRORS:
            sequence = sequence if len(sequence) > 8 else {}
    return sequence


def _fit_polynomial(
    sequence: dict[int, Fraction], index: Term, type_: str
) -> tuple[Term, Term] | None:
    """Fit a cubic plus an exponential. Return two sides, with `?` for the sequence's term."""
    n = index if type_ == "Nat" else Term("cast", type_, index)
    powers = [create_number(1, type_), n, apply_operator("^", n, 2), apply_operator("^", n, 3)]
    exponentials = [[], *([Term("^", type_, create_number(r, type_), index)] for r in (2, 3, 4, 5))]
    for basis in (powers + exponential for exponential in exponentials):
        points = list(sequence)[: len(basis) + 4]
        rows = [
            [Rational(evaluate_term(b, {index.head: p})) for b in basis] + [-Rational(sequence[p])]
            for p in points
        ]
        for solution in Matrix(rows).nullspace()[:1]:
            weights = [Fraction(int(w.p), int(w.q)) for w in solution]
            scale = 1 if type_ in FIELD_TYPES else max(w.denominator for w in weights)
            sides: tuple[list[Term], list[Term]] = [], []
            for weight, basis_term in zip(weights, basis, strict=False):
                if weight:
                    coefficient = create_number(abs(weight) * scale, type_)
                    sides[1 if weight > 0 else 0].append(
                        apply_operator("*", coefficient, basis_term)
                        if basis_term.free_variables
                        else coefficient
                    )
            left = (
                apply_operator("*", create_number(scale, type_), Term("?", type_))
                if scale > 1
                else Term("?", type_)
            )
            return join_terms("+", [left, *sides[0]]), join_terms(
                "+", sides[1] or [create_number(0, type_)]
            )
    return None


def _fit_quotient(
    sequence: dict[int, Fraction], index: Term, type_: str
) -> tuple[Term, Term] | None:
    """Fit `(a n + b) / (c n + d)`. The result has the same form as that of the cubic fit."""
    rows = [[p, 1, -Rational(x) * p, -Rational(x)] for p, x in list(sequence.items())[:8]]
    for solution in Matrix(rows).nullspace()[:1]:
        scale = max(int(w.q) for w in solution) * (-1 if solution[2] < 0 else 1)
        a, b, c, d = (create_number(Fraction(int(w.p), int(w.q)) * scale, type_) for w in solution)
        n = Term("cast", type_, index)
        linear_terms = (
            apply_operator("+", apply_operator("*", a, n), b),
            apply_operator("+", apply_operator("*", c, n), d),
        )
        return Term("?", type_), apply_operator("/", *linear_terms)
    return None


def _conjecture_closed_form(sequence: dict[int, Fraction], index: Term, term: Term) -> Term | None:
    sides = _fit_polynomial(sequence, index, term.type)
    sides = sides or (
        _fit_quotient(sequence, index, term.type) if term.type in FIELD_TYPES else None
    )
    return sides and apply_operator("=", *sides).replace_subterms({Term("?", term.type): term})


def _find_period(terms: list[Any]) -> tuple[int, int] | None:
    """Return the start index and the period of `terms`, if they are eventually periodic."""
    for period in range(1, len(terms) // 3):
        for start in range(4):
            if terms[start:-period] == terms[start + period :]:
                return start, period
    return None


def _create_index_variable(goal: Goal, prefix: str) -> Term:
    return Term(f"${goal.generate_fresh_names(prefix)[0]}", "Nat")


def propose_recurrence_solutions(goal: Goal) -> Iterator[Move]:
    """Conjecture a closed form or a period for each sequence, and prove it by induction."""
    calls = [p for p in goal.subterms if p.head[0] == "$" and [a.type for a in p.args] == ["Nat"]]
    name, index = goal.generate_fresh_names("form")[0], _create_index_variable(goal, "n")
    for head, type_ in dict.fromkeys((call.head, call.type) for call in calls):
        sequence = _compute_sequence(goal, head)
        if len(sequence) < 10:
            continue
        first_index = min(sequence)
        target_indexes = [
            call.args[0]
            for call in calls
            if call.head == head and call in goal.target.walk_subterms()
        ]
        if conjecture := _conjecture_closed_form(sequence, index, Term(head, type_, index)):
            guard, guard_proof = (
                (f"{first_index} ≤ {index} → ", " (by omega)") if first_index > 0 else ("", "")
            )
            initial_tactic = (
                f"intro {index}\ninduction {index} using Nat.strongRecOn with | _ {index} ih => ?_"
            )
            instances = (
                OptionalStep(f"have := {name} {n.argument_text}{guard_proof}")
                for n in target_indexes
            )
            order = _get_recurrence_order(goal, head) + first_index
            initial_tactic += f"\nrcases {index} with {'_ | ' * order}{index}"
            yield Move(
                HaveStep(name, f"∀ {index} : Nat, {guard}{conjecture}", initial_tactic),
                *instances,
                f"clear {name}",
            )
            continue
        moduli = [
            m for p in goal.target.walk_subterms() if p.head == "%" and (m := p.args[1].numeral)
        ]
        for modulus in [0, *moduli[:1]] if type_ in INTEGER_TYPES else [0]:
            terms = [x % modulus if modulus else x for x in sequence.values()]
            if cycle := _find_period(terms):
                yield from _propose_period(
                    goal, Term(head, type_), target_indexes, terms, first_index, cycle, modulus
                )
                break


def propose_partial_sum_formulas(goal: Goal) -> Iterator[Move]:
    """Conjecture a closed form for a long sum or product from its first 12 values."""
    name, index = goal.generate_fresh_names("form")[0], _create_index_variable(goal, "n")
    for term in goal.subterms:
        if term.head not in ("Finset.sum", "Finset.prod") or term.free_variables:
            continue
        index_set, last = term.args[0], term.args[0].args[-1]
        if (
            index_set.head not in ("Finset.Icc", "Finset.range")
            or last.type != "Nat"
            or evaluate_term(last) < 20
        ):
            continue
        first_index = evaluate_term(index_set.args[0]) if index_set.head == "Finset.Icc" else 0
        partial_sum = Term(
            term.head,
            term.type,
            Term(index_set.head, index_set.type, *index_set.args[:-1], index),
            term.args[1],
        )
        values = {
            n: to_rational(evaluate_term(partial_sum, {index.head: n}))
            for n in range(first_index, first_index + 12)
        }
        sequence = {n: x for n, x in values.items() if x is not None}
        if len(sequence) == len(values) and (
            conjecture := _conjecture_closed_form(sequence, index, partial_sum)
        ):
            initial_tactic = f"intro {index} h\ninduction {index}, h using Nat.le_induction with"
            initial_tactic += f" | base => ?_ | succ {index} h ih => ?_"
            yield Move(
                HaveStep(
                    name, f"∀ {index} : Nat, {first_index} ≤ {index} → {conjecture}", initial_tactic
                ),
                f"specialize {name} {last.argument_text} (by omega)",
            )


def _get_recurrence_order(goal: Goal, head: str) -> int:
    """Return the number of earlier terms that the recurrence of `head` refers to."""
    index_spreads = [1]
    for _, hypothesis in goal.hypotheses:
        if hypothesis.head == "∀":
            indices = [p.args[0] for p in hypothesis.walk_subterms() if p.head == head and p.args]
            index_values = [
                n
                for i in indices
                if isinstance(n := evaluate_term(i, {hypothesis.args[0].head: 20}), int)
            ]
            index_spreads.append(max(index_values, default=0) - min(index_values, default=0))
    return min(max(index_spreads), 6)


def _propose_period(
    goal: Goal,
    function: Term,
    target_indexes: list[Term],
    terms: list[Any],
    first_index: int,
    cycle: tuple[int, int],
    modulus: int,
) -> Iterator[Move]:
    (start, period), name = cycle, goal.generate_fresh_names("cycle")[0]
    index, order = _create_index_variable(goal, "k"), _get_recurrence_order(goal, function.head)

    def create_equation(argument: Term, position: int) -> Term:
        call = Term(function.head, function.type, argument)
        expected = create_number(terms[start + position % period], function.type)
        return apply_operator(
            "=", apply_operator("%", call, modulus) if modulus else call, expected
        )

    period_multiple = apply_operator("*", create_number(period, "Nat"), index)
    conjecture = join_terms(
        "∧",
        [
            create_equation(add_offset(period_multiple, first_index + start + j), j)
            for j in range(max(period, order))
        ],
    )
    distances = (apply_operator("-", n, first_index + start) for n in target_indexes)
    instances = [
        OptionalStep(f"have := {name} ({apply_operator('/', d, period)})") for d in distances
    ]
    initial_tactic = f"intro {index}\ninduction {index} with | zero => ?_ | succ {index} ih => ?_"
    yield Move(
        HaveStep(name, f"∀ {index} : Nat, {conjecture}", initial_tactic),
        *instances,
        f"clear {name}",
    )
