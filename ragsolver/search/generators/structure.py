"""Moves that decompose a goal by its logical structure, and that unfold definitions."""

from collections.abc import Iterator

from ragsolver.search.algebra.definitions import get_defined_symbol
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import NUMBER_TYPES
from ragsolver.search.move import Move, OptionalStep


def propose_name_exposure(goal: Goal) -> Iterator[Move]:
    if goal.has_inaccessible_names:
        yield Move("expose_names")


def propose_introduction(goal: Goal) -> Iterator[Move]:
    binders, conclusion = goal.target.split_telescope()
    fresh_names = iter(goal.generate_fresh_names("h", len(binders) + 1))
    binder_names, remainder = [], goal.target
    for binder in binders:
        binder_names.append(
            binder.name if remainder.head == "∀" and binder.name != "_" else next(fresh_names)
        )
        remainder = remainder.args[1]
    if conclusion.head in ("¬", "≠"):
        binder_names.append(next(fresh_names))
    if binder_names:
        yield Move(f"intro {' '.join(binder_names)}")


def propose_destructuring(goal: Goal) -> Iterator[Move]:
    for name, hypothesis in goal.hypotheses:
        if hypothesis.head == "∧":
            count, remainder = 1, hypothesis
            while remainder.head == "∧":
                count, remainder = count + 1, remainder.args[1]
            yield Move(f"obtain ⟨{', '.join(goal.generate_fresh_names('h', count))}⟩ := {name}")
        elif hypothesis.head in ("∃", "ExistsUnique"):
            has_name = hypothesis.head == "∃" and hypothesis.args[0].name != "h"
            witness = goal.generate_fresh_names(hypothesis.args[0].name if has_name else "w")[0]
            yield Move(f"obtain ⟨{witness}, {goal.generate_fresh_names('h')[0]}⟩ := {name}")


def propose_substitution(goal: Goal) -> Iterator[Move]:
    for name, hypothesis in goal.hypotheses:
        if hypothesis.head == "=":
            pairs = hypothesis.args, hypothesis.args[::-1]
            if any(
                side.is_variable and side.head not in other.free_variables for side, other in pairs
            ):
                yield Move(f"subst {name}")


def propose_hypothesis_unfolding(goal: Goal) -> Iterator[Move]:
    """Rewrite with each hypothesis that defines a function or set, or clear it if unused."""
    for name, hypothesis in goal.hypotheses:
        if head := get_defined_symbol(hypothesis):
            locations = [
                n for n, other in goal.hypotheses if n != name and head in other.free_variables
            ]
            if head in goal.target.free_variables:
                locations.append("⊢")
            yield Move(
                f"simp only [{name}] at {' '.join(locations)}" if locations else f"clear {name}"
            )


def propose_target_split(goal: Goal) -> Iterator[Move]:
    if goal.target.head in ("∧", "↔"):
        yield Move("constructor")


def propose_hypothesis_split(goal: Goal) -> Iterator[Move]:
    """Split on a disjunction, and on the premise of an implication."""
    case_name = goal.generate_fresh_names("h")[0]
    for name, hypothesis in goal.hypotheses:
        if hypothesis.head == "∨":
            yield Move(f"rcases {name} with {case_name} | {case_name}")
        elif hypothesis.head == "→":
            yield Move(f"specialize {name} (by $side)")
            yield Move(
                f"by_cases {case_name} : {hypothesis.args[0]} <;> try specialize {name} {case_name}"
            )


def propose_constructor_cases(goal: Goal) -> Iterator[Move]:
    """Split on the constructors of a variable, or on the truth of a propositional one."""
    name = goal.generate_fresh_names("h")[0]
    for variable in goal.variables:
        is_used = any(variable.head in term.free_variables for term in goal.propositions)
        if not is_used or "→" in variable.type:
            continue
        if variable.type == "Prop":
            yield Move(f"by_cases {name} : {variable}")
        elif variable.type == "Nat":
            yield Move(f"rcases {variable} with _ | {variable}", extra_cost=3)
        elif variable.type not in NUMBER_TYPES:
            yield Move(f"cases {variable}", extra_cost=0 if variable.type == "Bool" else 1)


def propose_definition_unfolding(goal: Goal) -> Iterator[Move]:
    if goal.definitions:
        definition_list = ", ".join(goal.definitions)
        yield Move(f"simp only [{definition_list}] at *")
        yield Move(f"simp [{definition_list}] at *", extra_cost=1)
        yield Move(*(OptionalStep(f"unfold {name}") for name in goal.definitions), extra_cost=1)
