"""`disprove`: looks for a counterexample, and proves the negation of the whole statement."""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from ragsolver.search.algebra import assignments
from ragsolver.search.algebra.definitions import extract_definitions, inline_definitions
from ragsolver.search.algebra.evaluation import (
    Assignment,
    evaluate_term,
    list_small_values,
    to_rational,
)
from ragsolver.search.engine import Search, format_branches
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import NUMBER_TYPES
from ragsolver.search.terms import Term, create_number, negate_proposition
from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.stages.auto import search_statement

_MAX_ENUMERATED_POINTS, _MAX_ENUMERATED_VARIABLES = 150, 6
_LISTS = ((), (0,), (1,), (0, 1), (1, 0), (1, 1), (2, 1, 0), (1, 2, 1))
_ALTERNATIVES = re.compile(r"\(by first \| exact (inferInstance [^)]*)\)")
_NUMERAL_TYPES = (*NUMBER_TYPES, "ℕ", "ℤ", "ℚ", "ℝ", "ℂ")


def _format_number(x: Any, type_: str, name: str) -> tuple[str, list[str]] | None:
    """Return the text of `x`, and the steps it needs. A root is obtained as the local `name`."""
    if (exact := to_rational(x)) is not None:
        return create_number(exact, type_).argument_text, []
    for index in (2, 3, 4, 5) if type_ == "Real" else ():
        if (power := to_rational(abs(x) ** index)) is not None:
            base = create_number(power, type_).argument_text
            step = (
                f"obtain ⟨{name}, _, _⟩ : ∃ r : ℝ, 0 < r ∧ r ^ {index} = {base} :=\n"
                f"  ⟨{base} ^ (({index} : Nat)⁻¹ : ℝ), by positivity,\n"
                "    Real.rpow_inv_natCast_pow (by norm_num) (by norm_num)⟩"
            )
            return f"(-{name})" if x < 0 else name, [step]
    return None


def _format_element(type_: str, index: int) -> str:
    """Return the value number `index` of `type_`, whose meaning only Lean may know.

    The type can be a class, or can depend on the values of earlier variables.
    """
    if type_ in _NUMERAL_TYPES:
        return str(index)
    if type_ in ("Prop", "Bool"):
        return (("True", "False") if type_ == "Prop" else ("true", "false"))[index % 2]
    terms = ("inferInstance", index, f"⟨{index}⟩", "default", "⟨default⟩", "of_decide_eq_true rfl")
    return f"(by first | exact {' | exact '.join(map(str, terms))})"


def _resolve_alternatives(search: Search, goal: Goal, proof: str) -> str:
    """Replace each list of alternatives from `_format_element` with the first that works."""
    for match in reversed(list(_ALTERNATIVES.finditer(proof))):
        terms = (f"({term})" if " " in term else term for term in match[1].split(" | exact "))
        variants = (proof[: match.start()] + term + proof[match.end() :] for term in terms)
        proof = next(
            (text for text in variants if search.try_tactic_variants(goal, text, 6000, close=True)),
            proof,
        )
    return proof


def _list_sample_values(variable: Term) -> list[str]:
    """Return the text of a few values for `variable`, simplest first."""
    type_ = variable.type
    if type_ in NUMBER_TYPES:
        return [create_number(x, type_).argument_text for x in list_small_values(type_, 12)]
    elements = [_format_element(type_.split()[-1], index) for index in range(3)]
    if arity := type_.count("→"):
        constants = [f"(fun {'_ ' * arity}=> {element})" for element in elements[:2]]
        return [*constants, "(fun x => x)", "(fun x => x + 1)", "(fun x => x * x)"]
    match type_.split():
        case ["Type"]:
            return ["Nat", "Int", "Rat"]
        case ["Type", *_]:
            return ["PUnit", "(ULift Nat)", "(ULift Int)", "(ULift Rat)"]
        case ["Sort", *_]:
            return ["PUnit", "PEmpty"]
        case ["List", *_]:
            return [f"[{', '.join(elements[index] for index in indexes)}]" for indexes in _LISTS]
        case ["Set" | "Finset", *_]:
            return ["∅", *(f"{{{element}}}" for element in elements[:2])]
    # Lean names an anonymous instance `inst`, and one value is enough for it.
    count = 1 if variable.name.startswith("inst") else 3
    return list(dict.fromkeys(_format_element(type_, index) for index in range(count)))


def _generate_counterexamples(
    variables: list[Term], premises: list[Term], conclusion: Term
) -> Iterator[tuple[list[str], list[str], bool]]:
    """Yield values for `variables`, the steps they need, and whether evaluation found them."""
    definitions, constraints = extract_definitions(premises)
    constraints.append(inline_definitions(negate_proposition(conclusion), definitions))
    numeric_variables = tuple(variable for variable in variables if variable.type in NUMBER_TYPES)
    computable_constraints = tuple(assignments.select_computable(numeric_variables, constraints))

    def format_function(head: str, assignment: Assignment) -> str:
        parameters, body = definitions[head]
        exact = {
            v: create_number(x, v.type)
            for v in variables
            if (x := to_rational(assignment.get(v.head))) is not None
        }
        for parameter in reversed(parameters):
            body = Term("fun", "", parameter, body)
        return body.replace_subterms(exact).argument_text

    for assignment in (
        islice(assignments.generate_solutions(numeric_variables, computable_constraints), 4)
        if constraints[-1] in computable_constraints
        else ()
    ):
        texts, steps = list[str](), list[str]()
        for variable in variables:
            if variable.head in definitions:
                texts.append(format_function(variable.head, assignment))
            elif variable.head not in assignment:
                texts.append(_list_sample_values(variable)[0])
            elif literal := _format_number(
                assignment[variable.head], variable.type, f"r{len(steps)}"
            ):
                texts.append(literal[0])
                steps += literal[1]
        if len(texts) == len(variables):
            yield texts, steps, True
    has_type_variable = any(variable.type.startswith("Type") for variable in variables)
    if len(computable_constraints) == len(constraints) and not has_type_variable:
        return
    domains = [list(enumerate(_list_sample_values(variable))) for variable in variables]
    if sum(len(domain) > 1 for domain in domains) > _MAX_ENUMERATED_VARIABLES:
        return
    points = sorted(
        islice(product(*domains), 20_000), key=lambda point: sum(rank for rank, _ in point)
    )
    for point in points[:_MAX_ENUMERATED_POINTS]:
        yield [text for _, text in point], [], False


def prove_negation(search: Search, goal: Goal, heartbeats: int) -> str | None:
    """Return a proof of `goal`, which is the negation of a statement."""
    heartbeat_limit = search.heartbeats_used + heartbeats
    binders, conclusion = negate_proposition(goal.target).split_telescope()
    variables = [b for b in binders if b.is_variable and binders.count(b) == 1]
    premises = [binder for binder in binders if binder not in variables]
    if not variables:
        return (
            search.prove_goal(goal, heartbeats // 2)
            if evaluate_term(goal.target) is not False
            else None
        )
    name = goal.generate_fresh_names("claim")[0]
    cleanup = f"clear {name}"
    # An instance of a class in `Prop` is encoded as a premise.
    if any(
        p.head[0].isupper() and not assignments.select_computable(variables, [p]) for p in premises
    ):
        cleanup += " <;> (try infer_instance)"
    for texts, steps, is_evaluated in _generate_counterexamples(variables, premises, conclusion):
        if search.heartbeats_used > heartbeat_limit:
            break
        text_by_variable = dict(zip(variables, texts, strict=True))
        arguments = " ".join(text_by_variable.get(binder, "?_") for binder in binders)
        instantiation = "\n".join(
            [f"intro {name}", *steps, f"refine absurd (@{name} {arguments}) ?_ <;> {cleanup}"]
        )
        if applied := search.try_tactic_variants(
            goal, f"{instantiation} <;> $quickly", 1000, close=True
        ):
            return _resolve_alternatives(search, goal, applied[0])
        if is_evaluated and (
            applied := search.try_tactic_variants(goal, instantiation, 2000, close=False)
        ):
            proofs = [
                search.prove_goal(subgoal, (heartbeat_limit - search.heartbeats_used) // 2)
                for subgoal in applied[1]
            ]
            if all(proofs):
                proof = "\n".join([instantiation, *format_branches(list(filter(None, proofs)))])
                return _resolve_alternatives(search, goal, proof)
    return None


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    heartbeats = int(effort * context.deadline.timeout_seconds)
    if proof := search_statement(
        context, lambda search, goal: prove_negation(search, goal, heartbeats), negate=True
    ):
        yield Candidate(proof, negate=True)
