"""Moves that reduce nonlinear arithmetic to linear, by products of hypotheses and squares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

from ragsolver.search.algebra.polynomials import Polynomial, PolynomialAlgebra, collect_atoms
from ragsolver.search.generators.algebra import find_comparison_type, select_relations
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import INTEGER_TYPES
from ragsolver.search.move import Move
from ragsolver.search.terms import Term, apply_operator, create_number, negate_proposition

_MAX_HINTS = 60


@dataclass(frozen=True)
class _ProvedInequality:
    """`0 ≤ polynomial`, or with `strict` `0 < polynomial`, and a proof term for Mathlib."""

    polynomial: Polynomial
    strict: bool
    proof: str


def _select_connected(hypotheses: list[tuple[str, Term]]) -> list[tuple[str, Term]]:
    """Return the hypotheses that a chain of shared atoms connects to the last one."""
    atoms_by_name = {
        name: {u for side in hypothesis.args for u in collect_atoms(side)}
        for name, hypothesis in hypotheses
    }
    reached_atoms = set(atoms_by_name[hypotheses[-1][0]])
    for _ in hypotheses:
        reached_atoms = reached_atoms.union(
            *(atoms for atoms in atoms_by_name.values() if atoms & reached_atoms)
        )
    return [
        (name, hypothesis) for name, hypothesis in hypotheses if atoms_by_name[name] & reached_atoms
    ]


def _cast_to_integer(term: Term) -> Term:
    if term.type == "Prop" or term.head in ("+", "*") or term.numeral is not None:
        return Term(term.head, term.type.replace("Nat", "Int"), *map(_cast_to_integer, term.args))
    if term.head == "^" and term.args[1].numeral is not None:
        return Term("^", "Int", _cast_to_integer(term.args[0]), term.args[1])
    return Term("cast", "Int", term)


def _normalize_inequality(name: str, hypothesis: Term, difference: Polynomial) -> _ProvedInequality:
    if hypothesis.head == "≠":
        return _ProvedInequality(
            difference * difference, True, f"mul_self_pos.2 (sub_ne_zero.2 {name})"
        )
    if hypothesis.args[0].type == "Int":
        if hypothesis.head == "<":
            return _ProvedInequality(
                difference - 1, False, f"Int.sub_nonneg_of_le (Int.add_one_le_of_lt {name})"
            )
        return _ProvedInequality(difference, False, f"Int.sub_nonneg_of_le {name}")
    lemma = "sub_pos" if hypothesis.head == "<" else "sub_nonneg"
    return _ProvedInequality(
        difference,
        hypothesis.head == "<",
        name if hypothesis.args[0].numeral == 0 else f"{lemma}.2 {name}",
    )


def _format_product_proof(lemma: str, proofs: list[str]) -> str:
    def parenthesize(proof: str) -> str:
        return f"({proof})" if " " in proof else proof

    return reduce(lambda left, right: f"{lemma} {parenthesize(left)} {parenthesize(right)}", proofs)


def _propose_hints(extra_degree: int, goal: Goal) -> Iterator[Move]:
    """Refute the hypotheses and the negated target by `linarith`, or on core Lean by `grind`."""
    if not (original_type := find_comparison_type(goal, ("Real", "Rat", *INTEGER_TYPES))):
        return
    hypotheses = select_relations(goal, ("=", "≠", "<", "≤"), original_type)
    name = goal.generate_fresh_names("contrary")[0]
    is_inequality = goal.target.head in ("<", "≤") and goal.target.args[0].type == original_type
    if is_inequality:
        hypotheses = _select_connected([*hypotheses, (name, negate_proposition(goal.target))])
    type_ = original_type.replace("Nat", "Int")
    if original_type == "Nat":
        hypotheses = [(name, _cast_to_integer(hypothesis)) for name, hypothesis in hypotheses]
    algebra = PolynomialAlgebra(
        [side for _, hypothesis in hypotheses for side in hypothesis.args], type_
    )
    differences = [
        (name, hypothesis, algebra.subtract_sides(hypothesis)) for name, hypothesis in hypotheses
    ]
    if not differences or not algebra.atoms:
        return
    from ragsolver.search.algebra import certificates

    zero = create_number(0, type_)
    equations = [
        (name, difference)
        for name, hypothesis, difference in differences
        if hypothesis.head == "=" and difference
    ]
    inequalities = [
        _normalize_inequality(name, hypothesis, difference)
        for name, hypothesis, difference in differences
        if hypothesis.head != "="
    ]
    for atom, difference in zip(algebra.atoms, algebra.ring.gens, strict=True):
        if atom.head == "cast" and atom.args[0].type in ("Nat", "NNReal"):
            inequalities.append(
                _ProvedInequality(
                    difference, False, f"show {apply_operator('≤', zero, atom)} by positivity"
                )
            )
    inequalities = inequalities or [_ProvedInequality(algebra.ring.one, True, "one_pos")]
    constraints = [
        certificates.Inequality(hypothesis.polynomial, hypothesis.strict)
        for hypothesis in inequalities
    ]
    if not (
        certificate := certificates.find_refutation(
            constraints, [difference for _, difference in equations], extra_degree
        )
    ):
        return

    hints, core_steps = [], []
    for product in certificate.products:
        factors = [inequalities[index] for index in product.factors]
        lemma, relation = ("mul_pos", "<") if product.strict else ("mul_nonneg", "≤")
        proofs = [
            f"le_of_lt ({f.proof})" if f.strict and not product.strict else f.proof for f in factors
        ]
        core_proofs = [
            f"show {apply_operator(relation, zero, algebra.to_term(f.polynomial))} by grind"
            for f in factors
        ]
        if product.root is not None:
            root = algebra.to_term(product.root).argument_text
            proofs.append(f"sq_nonneg {root}")
            ring_proof = f"Lean.Grind.OrderedRing.sq_nonneg (a := {root})"
            core_proofs.append(f"Int.sq_nonneg {root}" if type_ == "Int" else ring_proof)
        if len(proofs) > 1 or proofs and not proofs[0].startswith(("sub_", "le_of", "Int.sub")):
            hints.append(_format_product_proof(lemma, proofs))
            core_steps.append(f"have := {_format_product_proof(f'{type_}.{lemma}', core_proofs)}")
    for (equation, _), multiplier in zip(equations, certificate.multipliers, strict=True):
        for exponents in filter(any, multiplier):
            monomial = algebra.to_term(algebra.ring({exponents: 1})).argument_text
            hints.append(f"congrArg₂ HMul.hMul {equation} (Eq.refl {monomial})")
    if len(hints) > _MAX_HINTS:
        return
    initial_steps = [f"by_contra! {name}"] if is_inequality else []
    if original_type == "Nat":
        initial_steps.append("zify at *")
    yield Move(*initial_steps, f"linarith [{', '.join(hints)}]", close=True)
    if type_ != "Real":
        initial_steps = (
            [f"refine Classical.byContradiction fun {name} => ?_"] if is_inequality else []
        )
        yield Move(*initial_steps, *core_steps, "grind", close=True)


propose_low_degree_hints = partial(_propose_hints, 0)
propose_medium_degree_hints = partial(_propose_hints, 1)
propose_high_degree_hints = partial(_propose_hints, 2)
