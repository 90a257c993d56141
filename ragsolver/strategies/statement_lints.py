"""Checks for signs that a statement does not formalize what its author intended."""

from collections.abc import Iterator

from ragsolver.search.algebra import assignments
from ragsolver.search.algebra.definitions import extract_definitions
from ragsolver.search.algebra.evaluation import evaluate_term
from ragsolver.search.engine import Search
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import INTEGER_TYPES, NUMBER_TYPES
from ragsolver.search.terms import Term, apply_operator
from ragsolver.strategies.context import ProblemContext
from ragsolver.strategies.stages.auto import search_statement


def _introduce_binders(search: Search, goal: Goal) -> tuple[list[str], Goal]:
    """Introduce the binders of `goal`, but not the `p` of `¬p`. Return the tactics and goal."""
    count = len(goal.target.split_telescope()[0])
    tactic = f"intro {' '.join(goal.generate_fresh_names('a', count))}"
    applied = search.try_tactic_variants(goal, tactic, 1000, close=False) if count else None
    return ([tactic], applied[1][0]) if applied else ([], goal)


def _has_numeric_solution(goal: Goal) -> bool:
    """Whether evaluation, which may round, finds values that satisfy all hypotheses."""
    hypotheses = tuple(extract_definitions(goal.propositions[:-1])[1])
    numbers = assignments.select_numeric_variables(goal.variables, hypotheses)
    if not assignments.are_all_computable(numbers, hypotheses):
        return False
    return next(assignments.generate_solutions(numbers, hypotheses), None) is not None


def prove_contradiction(context: ProblemContext, heartbeats: int) -> str | None:
    """Return a proof that starts with `exfalso`, if the hypotheses are found contradictory."""

    def prove_false(search: Search, goal: Goal) -> str | None:
        steps, goal = _introduce_binders(search, goal)
        if not goal.hypotheses or goal.target.head == "False":
            return None
        applied = search.try_tactic_variants(goal, "exfalso", 1000, close=False)
        # A solution may be a rounding artefact, so it only reduces the budget.
        budget_divisor = 20 if _has_numeric_solution(goal) else 1
        proof = applied and search.prove_goal(applied[1][0], heartbeats // budget_divisor)
        return "\n".join([*steps, "exfalso", proof]) if proof else None

    return search_statement(context, prove_false)


def _can_be_zero(goal: Goal, term: Term) -> bool:
    variables = assignments.select_numeric_variables(goal.variables, [*goal.propositions, term])
    constraints = (*goal.propositions[:-1], apply_operator("=", term, 0))
    is_computable = assignments.are_all_computable(variables, constraints)
    return is_computable and bool(assignments.search_grid(variables, constraints, 1, 3000)[0])


def _generate_findings(search: Search, goal: Goal) -> Iterator[tuple[str, str]]:
    def is_provable(proposition: Term) -> bool:
        if not proposition.free_variables:
            return bool(evaluate_term(proposition))
        return bool(
            search.try_tactic_variants(goal, f"have : {proposition} := by omega", 1000, close=False)
        )

    terms = dict.fromkeys(
        term for proposition in goal.propositions for term in proposition.walk_subterms()
    )
    for term in terms:
        exponent = term.args[1] if term.head == "^" else None
        if (
            exponent
            and exponent.head == "/"
            and exponent.type in INTEGER_TYPES
            and evaluate_term(exponent) == 0
        ):
            yield "zero_exponent", f"the exponent `{exponent}` is an integer division, and is 0"
        if (
            term.head == "-"
            and term.type == "Nat"
            and not is_provable(apply_operator("≤", *term.args[::-1]))
        ):
            yield "nat_subtraction", f"`{term}` is truncated at 0"
        if (
            term.head == "/"
            and term.type in INTEGER_TYPES
            and not is_provable(apply_operator("∣", *term.args[::-1]))
        ):
            yield f"{term.type.lower()}_division", f"`{term}` discards its remainder"
        if term.head in ("/", "inv") and term.type in NUMBER_TYPES:
            denominator = term.args[-1]
            if evaluate_term(denominator) == 0 or (
                denominator.free_variables and _can_be_zero(goal, denominator)
            ):
                yield "division_by_zero", f"`{denominator}` can be 0, and Lean's `x / 0` is 0"


def lint_statement(context: ProblemContext) -> dict[str, str]:
    """Return the message of the first occurrence of each finding, by its code."""
    findings: dict[str, str] = {}

    def collect_findings(search: Search, goal: Goal) -> None:
        for code, message in _generate_findings(search, _introduce_binders(search, goal)[1]):
            findings.setdefault(code, message)

    search_statement(context, collect_findings)
    return findings
