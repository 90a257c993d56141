"""Proof search by iterative deepening on the summed cost of the moves of a branch.

The result of each move is memoized, so a deeper iteration runs only new tactics. The budget is
counted in thousands of heartbeats, which do not depend on the machine.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from textwrap import indent

from ragsolver.search.algebra import assignments
from ragsolver.search.algebra.evaluation import EVALUATION_ERRORS
from ragsolver.search.goal import Goal
from ragsolver.search.library_names import INTEGER_TYPES
from ragsolver.search.move import HaveStep, Move, OptionalStep
from ragsolver.search.proof_state import ProofStateClient
from ragsolver.search.rules import Rule, load_rule_set
from ragsolver.search.terms import negate_proposition

_logger = logging.getLogger(__name__)
_MAX_COST, _MAX_DEPTH = 24, 80
_REQUEST_HEARTBEATS = 10  # Charged for each request, for the work that Lean does not count.
_MINIMIZATION_HEARTBEATS = 6000  # The budget for removing the unneeded steps of one move.
_INEXACT_SYMBOLS = (
    "∀", "∃", "Real.sqrt", "Real.log", "Real.logb", "Real.pi", "Real.exp", "Complex",
)  # fmt: skip


class _BudgetExhaustedError(Exception):
    """The heartbeat limit of a `prove_goal` call was reached."""


@dataclass
class _MoveResult:
    """The steps that a move ran. A `HaveStep` is paired with the goals of its own proof."""

    steps: list[str | OptionalStep | tuple[HaveStep, list[Goal]]]
    goals: list[Goal]


@dataclass
class _GoalNode:
    symbols: frozenset[str]
    is_false: bool
    failed_cost_bound: int = -1
    """The highest cost bound at which the search of this goal has failed."""
    moves: dict[str, list[Move]] = field(default_factory=dict)
    results: dict[Move, _MoveResult | None] = field(default_factory=dict)


def is_refuted(goal: Goal) -> bool:
    """Whether exact evaluation finds a counterexample to `goal`."""
    variables = assignments.select_numeric_variables(goal.variables, goal.propositions)
    propositions = (*goal.propositions[:-1], negate_proposition(goal.target))
    if any(not proposition.symbols.isdisjoint(_INEXACT_SYMBOLS) for proposition in propositions):
        return False
    if any(term.head == "^" and term.args[1].type not in INTEGER_TYPES for term in goal.subterms):
        return False
    is_computable = assignments.are_all_computable(variables, propositions)
    return is_computable and bool(assignments.search_grid(variables, propositions, 1, 1500)[0])


def _has_same_propositions(old: Goal, new: Goal) -> bool:
    return old.target == new.target and set(old.propositions[:-1]) == set(new.propositions[:-1])


def format_branches(proofs: list[str]) -> list[str]:
    """Return the proofs of sibling goals, with bullets if there are several."""
    return proofs if len(proofs) == 1 else ["·" + indent(proof, "  ")[1:] for proof in proofs]


class Search:
    def __init__(
        self, client: ProofStateClient, select_premises: Callable[[str], list[str]] | None = None
    ) -> None:
        """`select_premises` maps a printed goal to the names of retrieved lemmas."""
        self.client, self.heartbeats_used, self._select_premises = client, 0, select_premises
        self.proofs: dict[Goal, str] = {}
        self._rules = sorted(load_rule_set().rules, key=lambda rule: rule.cost)
        self._nodes: dict[Goal, _GoalNode] = {}
        self._crashing_tactics: set[tuple[Goal, str]] = set()
        """The tactics whose request raised an error, as when they kill the worker."""
        self._heartbeat_limit = 0

    def attach_client(self, client: ProofStateClient) -> None:
        """Continue with `client`. Failures stay memoized; results that hold states are dropped."""
        self.client = client
        for node in self._nodes.values():
            node.results = {move: None for move, result in node.results.items() if not result}

    def release_states(self) -> None:
        """Free the elaborator's proof states."""
        self.client.release_goals()
        self.attach_client(self.client)

    def prove_goal(self, goal: Goal, heartbeats: int) -> str | None:
        """Return a tactic block that closes `goal`, if one is found within `heartbeats`."""
        self._heartbeat_limit = self.heartbeats_used + heartbeats
        try:
            for cost_bound in range(_MAX_COST):
                if proof := self._solve_goal(goal, cost_bound, (), frozenset()):
                    return proof
        except _BudgetExhaustedError:
            pass
        return None

    def try_tactic_variants(
        self, goal: Goal, tactic: str, heartbeats: int, *, close: bool
    ) -> tuple[str, list[Goal]] | None:
        """Return the first expansion of `tactic` that succeeds, and the remaining goals."""
        for variant in load_rule_set().expand_choices(tactic):
            if (goal, variant) in self._crashing_tactics:
                continue
            self._crashing_tactics.add((goal, variant))
            result = self.client.run_tactic(goal, variant, heartbeats, close=close)
            self._crashing_tactics.remove((goal, variant))
            self.heartbeats_used += result.heartbeats_used + _REQUEST_HEARTBEATS
            if result.goals is None:
                continue
            if not variant.split()[0].endswith("?"):
                return variant, result.goals
            # A search tactic is recorded as the script that it found.
            for script in result.suggestions:
                if self.client.run_tactic(goal, script, heartbeats, close=True).goals == []:
                    return script, []
        return None

    def _apply_move(self, goal: Goal, move: Move, heartbeats: int) -> _MoveResult | None:
        """Run the steps of `move`. Return None if a required one fails or `goal` is unchanged."""
        result = _MoveResult([], [goal])
        for index, step in enumerate(move.steps):
            if len(result.goals) != 1:
                break
            if self.heartbeats_used > self._heartbeat_limit:
                raise _BudgetExhaustedError
            current_goal, close = result.goals[0], move.close and index == len(move.steps) - 1
            if isinstance(step, HaveStep):
                applied = self.try_tactic_variants(
                    current_goal,
                    f"have {step.name} : {step.statement} := ?_",
                    heartbeats,
                    close=False,
                )
                if not applied or len(applied[1]) != 2:
                    return None
                main_goal, side_goal = applied[1]
                initial_result = (
                    self.try_tactic_variants(
                        side_goal, step.initial_tactic, heartbeats, close=False
                    )
                    if step.initial_tactic
                    else ("", [side_goal])
                )
                if not initial_result:
                    return None
                result.steps.append((step, initial_result[1]))
                result.goals = [main_goal]
            elif isinstance(step, OptionalStep):
                applied = self.try_tactic_variants(
                    current_goal, step.tactic, heartbeats, close=False
                )
                if (
                    applied
                    and len(applied[1]) < 2
                    and not (applied[1] and _has_same_propositions(current_goal, applied[1][0]))
                ):
                    result.steps.append(OptionalStep(applied[0]))
                    result.goals = applied[1]
            elif applied := self.try_tactic_variants(current_goal, step, heartbeats, close=close):
                result.steps.append(applied[0])
                result.goals = applied[1]
            else:
                return None
        return None if goal in result.goals else result

    def _generate_moves(self, goal: Goal, rule: Rule) -> Iterator[Move]:
        if not rule.premises:
            return rule.generate_moves(goal)
        premises = (
            self._select_premises(self.client.print_goal(goal).text)
            if self._select_premises
            else []
        )
        return rule.generate_premise_moves(premises[: rule.premises])

    def _generate_results(
        self, goal: Goal, rule: Rule, cost_bound: int, used_rules: frozenset[str]
    ) -> Iterator[tuple[int, frozenset[str], _MoveResult]]:
        """Yield the remaining cost bound, the used rules and the result of each successful move."""
        node = self._nodes[goal]
        if rule.name not in node.moves:
            self.client.deadline.raise_if_expired()
            node.moves[rule.name] = []
            try:
                if rule.is_applicable(goal, node.symbols):
                    node.moves[rule.name].extend(self._generate_moves(goal, rule))
            except EVALUATION_ERRORS as error:  # The generator cannot evaluate a term of the goal.
                _logger.debug("rule %s failed to evaluate: %r", rule.name, error)
            _logger.debug("%s proposes %d", rule.name, len(node.moves[rule.name]))
        for move in node.moves[rule.name]:
            key = rule.name + move.subject
            if rule.cost + move.extra_cost <= cost_bound and not (rule.once and key in used_rules):
                if move not in node.results:
                    _logger.debug("%s on %s ⊢ %s", rule.name, goal.hypotheses, goal.target)
                    node.results[move] = self._apply_move(goal, move, rule.heartbeats)
                if result := node.results[move]:
                    yield cost_bound - rule.cost - move.extra_cost, used_rules | {key}, result

    def _solve_goal(
        self, goal: Goal, cost_bound: int, path: tuple[Goal, ...], used_rules: frozenset[str]
    ) -> str | None:
        if goal in self.proofs:
            return self.proofs[goal]
        if goal not in self._nodes:
            symbols = frozenset().union(*(proposition.symbols for proposition in goal.propositions))
            if goal.definitions:
                symbols |= {"definitions"}
            self._nodes[goal] = _GoalNode(symbols, is_refuted(goal))
        node = self._nodes[goal]
        if (
            node.is_false
            or node.failed_cost_bound >= cost_bound
            or goal in path
            or len(path) > _MAX_DEPTH
        ):
            return None
        has_safe_move = False
        for rule in self._rules:
            # After a safe move has applied, only closing rules are tried, and only on the root.
            if (rule.once and rule.name in used_rules) or (
                has_safe_move and (path or not rule.close)
            ):
                continue
            if rule.cost > (cost_bound - 2 if has_safe_move else cost_bound):
                break
            for remaining_cost, next_used_rules, result in self._generate_results(
                goal, rule, cost_bound, used_rules
            ):
                if proof := self._complete_proof(
                    goal, result, remaining_cost, (*path, goal), next_used_rules
                ):
                    self.proofs[goal] = proof
                    return proof
                if has_safe_move := has_safe_move or rule.safe:
                    break
        node.failed_cost_bound = cost_bound
        return None

    def _complete_proof(
        self,
        goal: Goal,
        result: _MoveResult,
        cost_bound: int,
        path: tuple[Goal, ...],
        used_rules: frozenset[str],
    ) -> str | None:
        """Prove the goals that `result` leaves, and return the proof of `goal`."""

        def solve_goals(goals: list[Goal], cost_bound: int) -> list[str] | None:
            proofs = []
            for subgoal in goals:
                if not (proof := self._solve_goal(subgoal, cost_bound, path, used_rules)):
                    return None
                proofs.append(proof)
            return format_branches(proofs)

        lines: list[str | OptionalStep] = []
        for step in result.steps:
            if isinstance(step, tuple):
                have, side_goals = step
                proofs = solve_goals(side_goals, min(cost_bound, have.max_cost or cost_bound))
                if proofs is None:
                    return None
                body = "\n".join(filter(None, [have.initial_tactic, *proofs]))
                step = f"have {have.name} : {have.statement} := by\n{indent(body, '  ')}"
            lines.append(step)
        if (proofs := solve_goals(result.goals, cost_bound)) is None:
            return None
        return self._minimize_proof(goal, [*lines, *proofs])

    def _minimize_proof(self, goal: Goal, lines: list[str | OptionalStep]) -> str:
        """Remove each `OptionalStep` without which `lines` still close `goal`."""

        def join_lines(kept_lines: list[str | OptionalStep]) -> str:
            return "\n".join(
                line.tactic if isinstance(line, OptionalStep) else line for line in kept_lines
            )

        heartbeat_limit = self.heartbeats_used + _MINIMIZATION_HEARTBEATS
        for line in [line for line in reversed(lines) if isinstance(line, OptionalStep)]:
            if (
                self.heartbeats_used >= heartbeat_limit
                or self.client.deadline.remaining_seconds < self.client.deadline.timeout_seconds / 3
            ):
                break
            other_lines = [other for other in lines if other is not line]
            if other_lines and self.try_tactic_variants(
                goal, join_lines(other_lines), heartbeat_limit - self.heartbeats_used, close=True
            ):
                lines = other_lines
        self._heartbeat_limit += self.heartbeats_used - heartbeat_limit + _MINIMIZATION_HEARTBEATS
        return join_lines(lines)
