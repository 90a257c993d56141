"""Functions and sets that a hypothesis defines."""

from collections.abc import Sequence

from ragsolver.search.terms import Term

Definitions = dict[str, tuple[list[Term], Term]]
"""The parameters and the body of each."""


def _is_premise(binder: Term) -> bool:
    return binder.type == "Prop" and not binder.is_variable


def get_defined_symbol(hypothesis: Term) -> str | None:
    """Return the head of the function or set that `hypothesis` defines, as in `∀ x, f x = …`."""
    binders, body = hypothesis.split_telescope()
    if body.head not in ("=", "↔") or not binders or any(map(_is_premise, binders)):
        return None
    left, right = body.args
    head, parameters = left.head, left.args
    if head == "∈" and left.args[1].is_variable:
        head, parameters = left.args[1].head, left.args[:1]
    elif head in ("Equiv.toFun", "DFunLike.coe") and left.args[0].is_variable:
        head, parameters = left.args[0].head, left.args[1:]
    has_distinct_parameters = set(parameters) == set(binders) and len(parameters) == len(binders)
    return (
        head
        if has_distinct_parameters and head[0] == "$" and head not in right.free_variables
        else None
    )


def inline_definitions(term: Term, definitions: Definitions) -> Term:
    def inline_call(subterm: Term) -> Term:
        head, args = (
            (subterm.args[1].head, subterm.args[:1])
            if subterm.head == "∈"
            else (subterm.head, subterm.args)
        )
        if head not in definitions or len(args) != len(definitions[head][0]):
            return subterm
        return definitions[head][1].replace_subterms(
            dict(zip(definitions[head][0], args, strict=True))
        )

    return term.rewrite_bottom_up(inline_call)


def extract_definitions(premises: Sequence[Term]) -> tuple[Definitions, list[Term]]:
    """Return the functions that `premises` define, and the other premises with those inlined."""
    definitions: Definitions = {}
    propositions = []
    for premise in (
        conjunct for conjunction in premises for conjunct in conjunction.split_operands("∧")
    ):
        head = get_defined_symbol(premise)
        if head and head not in definitions and premise.split_telescope()[1].args[0].head == head:
            left, right = premise.split_telescope()[1].args
            definitions[head] = list(left.args), inline_definitions(right, definitions)
        else:
            propositions.append(premise)
    return definitions, [
        inline_definitions(proposition, definitions) for proposition in propositions
    ]
