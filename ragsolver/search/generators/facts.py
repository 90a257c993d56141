"""Moves that add library facts about the functions that a goal contains."""

import re
from collections.abc import Iterator

from ragsolver.search.algebra.polynomials import PolynomialAlgebra, get_degree
from ragsolver.search.goal import Goal
from ragsolver.search.move import Move, OptionalStep
from ragsolver.search.rules import load_rule_set


def propose_library_facts(goal: Goal) -> Iterator[Move]:
    """Add the instances of the `[[facts]]` table of `configs/moves.toml`."""
    fresh_names = iter(goal.generate_fresh_names("f", 400))
    patterns = load_rule_set().facts
    expansions = (
        steps for pattern in patterns for steps in pattern.expand_steps(goal, fresh_names)
    )
    if steps := [step for expansion in expansions for step in expansion][:30]:
        subjects = sorted({re.sub(r"^have \w+", "", step) for step in steps})
        yield Move(*map(OptionalStep, steps), subject="".join(subjects))


def propose_gcd_bound(goal: Goal) -> Iterator[Move]:
    """Show that the gcd of two linear terms in one atom divides a numeral."""
    for term, name in zip(
        (t for t in goal.subterms if t.head == "Nat.gcd"),
        goal.generate_fresh_names("g"),
        strict=False,
    ):
        algebra = PolynomialAlgebra(term.args, "Nat")
        sides = [algebra.to_polynomial(arg) for arg in term.args]
        if len(algebra.atoms) == 1 and [get_degree(side) for side in sides] == [1, 1]:
            (a, b), weights = (arg.argument_text for arg in term.args), [side.LC for side in sides]
            constant = int((weights[1] * sides[0] - weights[0] * sides[1]).LC)
            multiples = [("left", weights[1], a), ("right", weights[0], b)]
            if constant <= 0:
                multiples.reverse()
            proofs = (
                f"(Nat.dvd_mul_left_of_dvd (Nat.gcd_dvd_{s} {a} {b}) {k})" for s, k, _ in multiples
            )
            difference = " - ".join(f"{k} * {text}" for _, k, text in multiples)
            yield Move(
                f"have {name} := Nat.dvd_sub {' '.join(proofs)}",
                f"rw [show {difference} = {abs(constant)} by omega] at {name}",
            )
