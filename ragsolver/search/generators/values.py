"""Moves from evaluation: values of closed subterms, and those that the hypotheses determine."""

from collections.abc import Iterator
from fractions import Fraction

from sympy import factorint

from ragsolver.search.algebra import assignments
from ragsolver.search.algebra.evaluation import evaluate_term, to_rational
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import FIELD_TYPES
from ragsolver.search.move import HaveStep, Move, OptionalStep
from ragsolver.search.terms import Term, apply_operator, create_number, join_terms

_OPAQUE_FUNCTIONS = (
    "Real.sqrt",
    "Real.logb",
    "Int.floor",
    "Int.ceil",
    "Nat.floor",
    "abs",
    "Real.sin",
    "Real.cos",
)


def _is_opaque(term: Term) -> bool:
    return term.head in _OPAQUE_FUNCTIONS or (term.head == "^" and term.args[1].type == "Real")


def _simplify_constant(term: Term) -> Term | None:
    """Return the rational value of `term`, or a square root with its square factor extracted."""
    result = evaluate_term(term)
    if (exact := to_rational(result)) is not None:
        return create_number(exact, term.type)
    radicand = term.args[0].numeral if term.head == "Real.sqrt" else None
    if radicand and radicand < 10**12:
        coefficient = 1
        for prime, power in factorint(radicand).items():
            coefficient *= prime ** (power // 2)
        root = Term("Real.sqrt", "Real", create_number(radicand // coefficient**2, "Real"))
        return (
            apply_operator("*", create_number(coefficient, "Real"), root)
            if coefficient > 1
            else None
        )
    return None


def _propose_replacement(
    goal: Goal, term: Term, replacement: Term, extra_cost: int = 0
) -> Iterator[Move]:
    name, equation = goal.generate_fresh_names("v")[0], apply_operator("=", term, replacement)
    if equation not in goal.propositions:
        yield Move(
            HaveStep(name, str(equation)),
            OptionalStep(f"simp only [{name}] at *"),
            extra_cost=extra_cost,
        )


def propose_constant_values(goal: Goal) -> Iterator[Move]:
    """Replace the innermost closed root, floor or power that has a simpler form."""
    for term in goal.subterms:
        if (
            _is_opaque(term)
            and not term.free_variables
            and (simplified := _simplify_constant(term))
        ):
            if goal.target.head == "=" and goal.target.args[0] == term:
                continue
            yield from _propose_replacement(goal, term, simplified)
            return


def propose_determined_values(goal: Goal) -> Iterator[Move]:
    """Conjecture the value of each term that is constant across all sampled solutions."""
    variables = assignments.select_numeric_variables(goal.variables, goal.propositions)
    hypotheses = goal.propositions[:-1]
    if not any(hypothesis.head == "=" for hypothesis in hypotheses) or len(variables) > 5:
        return
    samples = assignments.sample_solutions(variables, hypotheses)
    terms = [
        *variables,
        *(term for term in goal.subterms if _is_opaque(term) and term.free_variables),
    ]
    for term in terms if samples else ():
        distinct_values = {to_rational(evaluate_term(term, assignment)) for assignment in samples}
        if len(distinct_values) == 1 and (exact := distinct_values.pop()) is not None:
            extra_cost = 0 if term.type in FIELD_TYPES else 1
            yield from _propose_replacement(goal, term, create_number(exact, term.type), extra_cost)


def propose_prime_logarithms(goal: Goal) -> Iterator[Move]:
    """Rewrite the logarithm of each fraction as a combination of logarithms of primes."""
    steps: list[OptionalStep] = []
    primes: dict[int, None] = {}
    names = iter(goal.generate_fresh_names("log", 40))
    for term in [t for t in goal.subterms if t.head == "Real.log" and not t.free_variables][:8]:
        exact = evaluate_term(term.args[0])
        if not isinstance(exact, Fraction) or not 1 < exact.numerator * exact.denominator < 10**15:
            continue
        powers = factorint(exact.numerator) | {
            p: -k for p, k in factorint(exact.denominator).items()
        }
        primes |= dict.fromkeys(powers)
        if list(powers.values()) == [1]:
            continue
        bases = [
            (create_number(int(p), "Real"), create_number(int(k), "Int")) for p, k in powers.items()
        ]
        product = join_terms("*", [Term("^", "Real", base, power) for base, power in bases])
        logs = [
            apply_operator(
                "*",
                create_number(int(k), "Real"),
                Term("Real.log", "Real", create_number(int(p), "Real")),
            )
            for p, k in powers.items()
        ]
        name = next(names)
        steps += [
            OptionalStep(
                f"have {name} : {apply_operator('=', term, join_terms('+', logs))} := by\n"
                f"  rw [show {apply_operator('=', term.args[0], product)} by norm_num]\n"
                "  simp (disch := positivity) only [Real.log_mul, Real.log_zpow]\n  norm_num"
            ),
            OptionalStep(f"simp only [{name}] at *"),
        ]
    for prime in list(primes)[:8]:
        steps.append(OptionalStep(f"have {next(names)} : 0 < Real.log {prime} := by positivity"))
    if steps:
        yield Move(*steps)
