"""Moves that instantiate quantified hypotheses, at terms of the goal and at small values."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, product

from ragsolver.search.algebra.definitions import get_defined_symbol
from ragsolver.search.algebra.evaluation import evaluate_term, list_small_values, to_rational
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import INTEGER_TYPES, NUMBER_TYPES
from ragsolver.search.move import Move, OptionalStep
from ragsolver.search.terms import Term, apply_operator, create_number

Substitution = dict[Term, Term]
_MAX_INSTANCES = 40


def split_offset(term: Term) -> tuple[Term | None, int]:
    """Split a natural number into `(base, k)`, such that it is definitionally `base + k`."""
    if (
        not term.free_variables
        and isinstance(constant := evaluate_term(term), int)
        and constant < 10**9
    ):
        return None, constant
    if term.head in ("+", "-") and (step := term.args[1].numeral) is not None:
        base, count = split_offset(term.args[0])
        if term.head == "+" or count >= step:
            return base, count + (step if term.head == "+" else -step)
    if term.head == "*" and (scale := term.args[0].numeral):
        base, count = split_offset(term.args[1])
        if base and count:
            return apply_operator("*", term.args[0], base), scale * count
    return term, 0


def add_offset(base: Term | None, count: int) -> Term:
    return (
        create_number(count, "Nat")
        if base is None
        else apply_operator("+", base, count)
        if count
        else base
    )


def _normalize_indexes(term: Term) -> Term:
    if term.head[0] != "$":
        return term
    args = (add_offset(*split_offset(arg)) if arg.type == "Nat" else arg for arg in term.args)
    return Term(term.head, term.type, *args)


def _solve_for_variable(pattern: Term, target: Term, variable: Term) -> Term | None:
    """Return the value of `variable` at which `pattern` equals `target`."""
    if pattern == variable:
        return target if target.type == variable.type else None
    if variable.type == "Nat" == target.type and split_offset(pattern)[0] == variable:
        base, count = split_offset(target)
        return (
            add_offset(base, count - split_offset(pattern)[1])
            if count >= split_offset(pattern)[1]
            else None
        )
    target_value = to_rational(evaluate_term(target))
    one = 1 if variable.type in INTEGER_TYPES else Fraction(1)
    samples = [to_rational(evaluate_term(pattern, {variable.head: one * x})) for x in (1, 2)]
    if target_value is None or samples[0] is None or samples[1] is None or samples[0] == samples[1]:
        return None
    root = 1 + (target_value - samples[0]) / (samples[1] - samples[0])
    is_in_type = variable.type not in INTEGER_TYPES or (
        root.denominator == 1 and (root >= 0 or variable.type == "Int")
    )
    return create_number(root, variable.type) if is_in_type else None


def _collect_calls(term: Term) -> list[Term]:
    return [subterm for subterm in term.walk_subterms() if subterm.head[0] == "$" and subterm.args]


def _match_calls(variables: list[Term], body: Term, calls: list[Term]) -> Iterator[Substitution]:
    """Yield the substitutions of `variables` under which a call in `body` is one of `calls`."""
    heads = {variable.head for variable in variables}
    for pattern, call in product(_collect_calls(body), calls):
        if (pattern.head, len(pattern.args)) != (call.head, len(call.args)):
            continue
        substitution: Substitution = {}
        for pattern_argument, argument in zip(pattern.args, call.args, strict=True):
            occurring = [
                variable
                for variable in variables
                if variable.head in pattern_argument.free_variables
            ]
            for variable in occurring:
                # With two variables in one argument, one takes each call's first argument.
                others = [other for other in occurring if other != variable]
                if not others and (
                    solution := _solve_for_variable(pattern_argument, argument, variable)
                ):
                    substitution[variable] = solution
                for other_call in calls if len(others) == 1 == len(variables) - 1 else ():
                    fixed = {others[0]: other_call.args[0]}
                    if solution := _solve_for_variable(
                        pattern_argument.replace_subterms(fixed), argument, variable
                    ):
                        yield {**fixed, variable: solution}
        if {variable.head for variable in substitution} == heads:
            yield substitution


def _may_satisfy(premises: list[Term], substitution: Substitution) -> bool:
    """Whether no premise evaluates to false under `substitution`."""
    conjuncts = (conjunct for premise in premises for conjunct in premise.split_operands("∧"))
    return all(
        evaluate_term(conjunct.replace_subterms(substitution)) is not False
        for conjunct in conjuncts
    )


def _generate_small_substitutions(
    variables: list[Term], premises: list[Term], goal: Goal
) -> Iterator[Substitution]:
    if any(variable.type not in NUMBER_TYPES for variable in variables):
        domains = [[v for v in goal.variables if v.type == variable.type] for variable in variables]
    else:
        width = 1000 if len(variables) == 1 else 3
        domains = [
            [create_number(x, v.type) for x in list_small_values(v.type, width)] for v in variables
        ]
    substitutions = (dict(zip(variables, terms, strict=True)) for terms in product(*domains))
    valid = (
        substitution
        for substitution in islice(substitutions, 1000)
        if _may_satisfy(premises, substitution)
    )
    return islice(valid, 4 if len(variables) == 1 else 9)


def _split_quantified(hypothesis: Term) -> tuple[list[Term], list[Term], Term]:
    """Return the bound variables, the premises and the conclusion of `hypothesis`."""
    binders, body = hypothesis.split_telescope()
    variables = [b for b in binders if b.is_variable and b.head not in hypothesis.free_variables]
    return variables, [b for b in binders if b not in variables], body


def _instantiate_hypothesis(
    name: str, hypothesis: Term, substitution: Substitution, *, keep_premises: bool = False
) -> tuple[Term, str]:
    """Return an instance and its proof. `keep_premises` leaves the trailing premises in it."""
    binders, body = hypothesis.split_telescope()
    while keep_premises and binders[-1] not in substitution:
        body = apply_operator("→", binders.pop(), body)
    arguments = [
        substitution[b].argument_text if b in substitution else "(by $side)" for b in binders
    ]
    return body.replace_subterms(substitution).rewrite_bottom_up(_normalize_indexes), " ".join(
        [f"@{name}", *arguments]
    )


def _propose_instances(
    goal: Goal, instances: dict[Term, str], extra_cost: int = 0
) -> Iterator[Move]:
    new_instances = [
        (proposition, proof)
        for proposition, proof in instances.items()
        if proposition not in goal.propositions[:-1]
    ]
    steps = []
    for name, (proposition, proof) in zip(
        goal.generate_fresh_names("e", _MAX_INSTANCES), new_instances, strict=False
    ):
        # The type ascription normalizes the indexes of the instance.
        has_index = any(
            arg.type == "Nat" for call in _collect_calls(proposition) for arg in call.args
        )
        if has_index:
            steps.append(OptionalStep(f"have {name} : {proposition} := {proof}"))
        else:
            steps += [OptionalStep(f"have {name} := {proof}"), OptionalStep(f"$tidy at {name}")]
    if steps:
        yield Move(*steps, extra_cost=extra_cost)


def _select_quantified(goal: Goal) -> list[tuple[str, Term]]:
    return [(name, hypothesis) for name, hypothesis in goal.hypotheses if hypothesis.head == "∀"]


def propose_matching_instances(goal: Goal) -> Iterator[Move]:
    """Instantiate at the goal's function calls, then also at the calls of those instances."""
    calls = [term for term in goal.subterms if term.head[0] == "$" and term.args]
    instances: dict[Term, str] = {}
    proposed_count = 0
    for iteration in range(_MAX_INSTANCES):
        previous_count = len(instances)
        for name, hypothesis in _select_quantified(goal):
            variables, premises, body = _split_quantified(hypothesis)
            # Matching only the left side unrolls a recurrence down to its base case.
            pattern = body.args[0] if iteration and body.head == "=" else body
            for substitution in _match_calls(variables, pattern, calls):
                if _may_satisfy(premises, substitution):
                    proposition, proof = _instantiate_hypothesis(name, hypothesis, substitution)
                    instances.setdefault(proposition, proof)
        if len(instances) == previous_count or len(instances) > _MAX_INSTANCES:
            break
        calls = list(
            dict.fromkeys(
                calls + [call for proposition in instances for call in _collect_calls(proposition)]
            )
        )
        if iteration == 0:
            proposed_count = len(instances)
            yield from _propose_instances(goal, instances)
    if proposed_count < len(instances) <= _MAX_INSTANCES:
        yield from _propose_instances(goal, instances)


def propose_small_instances(goal: Goal) -> Iterator[Move]:
    """Instantiate at small numerals, then also at the goal's variables and calls."""
    numeral_instances: dict[Term, str] = {}
    term_instances: dict[Term, str] = {}
    for name, hypothesis in _select_quantified(goal):
        if get_defined_symbol(hypothesis):
            continue
        variables, premises, _ = _split_quantified(hypothesis)
        numeral_instances |= dict(
            _instantiate_hypothesis(name, hypothesis, c)
            for c in _generate_small_substitutions(variables, premises, goal)
        )
        domains = [
            [t for t in goal.subterms if t.head[0] == "$" and t.type == variable.type][:3]
            + [create_number(n, variable.type) for n in (0, 1) if variable.type in NUMBER_TYPES]
            for variable in variables
        ]
        for terms in islice(product(*domains), 16):
            if any(term.free_variables for term in terms):
                term_instances |= [
                    _instantiate_hypothesis(
                        name,
                        hypothesis,
                        dict(zip(variables, terms, strict=True)),
                        keep_premises=True,
                    )
                ]
    yield from _propose_instances(goal, numeral_instances)
    if term_instances:
        yield from _propose_instances(goal, term_instances | numeral_instances, extra_cost=1)
