"""Moves that eliminate an operation: division, truncated subtraction or a real exponent."""

from collections.abc import Iterator

from ragsolver.search.algebra.evaluation import evaluate_term, to_rational
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import FIELD_TYPES
from ragsolver.search.move import HaveStep, Move, OptionalStep
from ragsolver.search.terms import apply_operator, create_number


def propose_denominator_clearing(goal: Goal) -> Iterator[Move]:
    """Prove each denominator positive or nonzero, and multiply through by it."""
    quotients = [
        p for p in goal.subterms if p.head in ("/", "inv") and p.type in (*FIELD_TYPES, "NNReal")
    ]
    denominators = [
        d
        for d in dict.fromkeys(q.args[-1] for q in quotients)
        if not isinstance(evaluate_term(d), int) and to_rational(evaluate_term(d)) is None
    ][:6]
    if not denominators:
        return
    steps = []
    for name, nonzero_name, denominator in zip(
        goal.generate_fresh_names("d", 6),
        goal.generate_fresh_names("nz", 6),
        denominators,
        strict=False,
    ):
        positive = apply_operator("<", create_number(0, denominator.type), denominator)
        steps += [
            OptionalStep(f"have {name} : {positive} := by $sign"),
            OptionalStep(
                f"have {nonzero_name} : {apply_operator('≠', denominator, 0)} := by $nonzero"
            ),
        ]
    yield Move(*steps, "field_simp at *")
    # The alternative without rewriting treats each quotient as an atom with a defining equation.
    equations = [
        OptionalStep(
            f"have {name} : {apply_operator('*', q, q.args[1])} = {q.args[0]} := "
            "div_mul_cancel₀ _ (by $nonzero)"
        )
        for name, q in zip(
            goal.generate_fresh_names("q", 8),
            (q for q in quotients if q.head == "/" and q.args[1] in denominators),
            strict=False,
        )
    ]
    yield Move(*steps, *equations, extra_cost=1)


def propose_integer_cast(goal: Goal) -> Iterator[Move]:
    """Cast from ℕ to ℤ, where subtraction is a ring operation."""
    if not any(c.args and c.args[0].type == "Nat" and c.free_variables for c in goal.propositions):
        return
    differences = [term for term in goal.subterms if term.head == "-" and term.type == "Nat"][:3]
    names = goal.generate_fresh_names("le", len(differences))
    order_steps = [
        HaveStep(n, str(apply_operator("≤", *d.args[::-1])))
        for n, d in zip(names, differences, strict=True)
    ]
    if order_steps:
        yield Move(*order_steps, f"zify [{', '.join(names)}] at *")
    yield Move("zify at *", extra_cost=2 if order_steps else 0)
    for difference in differences[:2]:
        case_name = goal.generate_fresh_names("h")[0]
        minuend, subtrahend = (arg.argument_text for arg in difference.args)
        split = f"rcases Nat.le_total {subtrahend} {minuend}"
        rewrite = (
            f"first | zify [{case_name}] at * | simp only [Nat.sub_eq_zero_of_le {case_name}] at *"
        )
        yield Move(f"{split} with {case_name} | {case_name} <;> {rewrite}", extra_cost=1)


def propose_hypothesis_logarithms(goal: Goal) -> Iterator[Move]:
    """Apply `log` to the hypotheses that are equations with a real exponent."""
    steps = []
    for new_name, (name, hypothesis) in zip(
        goal.generate_fresh_names("log", len(goal.hypotheses)), goal.hypotheses, strict=True
    ):
        powers = [
            p
            for p in hypothesis.walk_subterms()
            if p.head == "^" and p.type == "Real" and p.args[1].numeral is None
        ]
        if hypothesis.head != "=" or hypothesis.args[0].type != "Real" or not powers:
            continue
        if {"+", "-"}.isdisjoint(side.head for side in hypothesis.args):
            steps.append(OptionalStep(f"have {new_name} := congrArg Real.log {name}"))
        elif (
            len(powers) == 1
            and hypothesis.free_variables == powers[0].free_variables
            and len(hypothesis.free_variables) == 1
        ):
            # The equation is linear in its one power, so it determines the value of that.
            substitutions = (
                {powers[0]: create_number(0, "Real")},
                {powers[0]: create_number(1, "Real")},
            )
            differences = [
                to_rational(
                    evaluate_term(apply_operator("-", *hypothesis.args).replace_subterms(u))
                )
                for u in substitutions
            ]
            if (
                differences[0] is not None
                and differences[1] is not None
                and differences[0] != differences[1]
            ):
                equation = apply_operator(
                    "=",
                    powers[0],
                    create_number(differences[0] / (differences[0] - differences[1]), "Real"),
                )
                steps.append(
                    OptionalStep(
                        f"have {new_name} := congrArg Real.log (show {equation} by linarith)"
                    )
                )
    if steps:
        yield Move(*steps)


def propose_target_logarithm(goal: Goal) -> Iterator[Move]:
    """Reduce an equation of positive reals to one of their logarithms."""
    has_power = any(p.head == "^" and p.args[1].type == "Real" for p in goal.subterms)
    has_log = any(p.head in ("Real.log", "Real.logb") for p in goal.subterms)
    if goal.target.head == "=" and goal.target.args[0].type == "Real" and (has_power or has_log):
        membership_proof = "(Set.mem_Ioi.2 (by positivity))"
        yield Move(f"apply Real.log_injOn_pos {membership_proof} {membership_proof}")


def propose_power_splitting(goal: Goal) -> Iterator[Move]:
    """Rewrite `a ^ (n + 1)` to `a ^ n * a`, so that it shares an atom with `a ^ n`."""
    lemmas = []
    for power in goal.subterms:
        if power.head == "^" and power.args[1].head == "+" and power.args[1].type == "Nat":
            namespace = f"{power.type}." if power.type in ("Nat", "Int") else "_root_."
            arguments = " ".join(
                term.argument_text for term in (power.args[0], *power.args[1].args)
            )
            lemmas.append(f"{namespace}pow_add {arguments}")
    if lemmas:
        yield Move(f"simp only [{', '.join(lemmas)}] at *")
