"""The search, with a table of tactic results in place of Lean."""

import pytest

from ragsolver.errors import WorkerCrashError
from ragsolver.search import engine
from ragsolver.search.move import HaveStep, Move
from ragsolver.search.proof_state import TacticResult
from ragsolver.search.rules import Rule, RuleSet
from ragsolver.support.deadline import Deadline
from tests.support.terms import parse_goal

ROOT, LEFT, RIGHT = (parse_goal(f"p q r : Prop ⊢ {name}") for name in "pqr")


class FakeClient:
    """`results` maps a goal and a tactic to the remaining goals. Any other tactic fails."""

    def __init__(self, results):
        self.results, self.calls, self.deadline = results, [], Deadline(60)

    def run_tactic(self, goal, tactic, heartbeats, *, close):
        self.calls.append((goal, tactic))
        result = self.results.get((goal, tactic))
        if isinstance(result, Exception):
            raise result
        if isinstance(result, TacticResult):
            return result
        return TacticResult(90, None if close and result else result)


@pytest.fixture
def create_search(monkeypatch):
    def create(results, *rules):
        rule_set = RuleSet(choices={"any": ["first", "second"]}, facts=[], rules=list(rules))
        monkeypatch.setattr(engine, "load_rule_set", lambda: rule_set)
        return engine.Search(FakeClient(results))

    return create


def create_rule(*steps, cost=0, **options):
    return Rule(name=steps[0], steps=list(steps), cost=cost, **options)


def test_cheapest_proof_is_preferred_to_the_shortest(create_search):
    results = {(ROOT, "costly"): [], (ROOT, "step"): [LEFT], (LEFT, "step"): []}
    search = create_search(results, create_rule("costly", cost=3), create_rule("step", cost=1))
    assert search.prove_goal(ROOT, 10_000) == "step\nstep"


def test_sibling_goals_get_bullets(create_search):
    results = {(ROOT, "go"): [LEFT, RIGHT], (LEFT, "go"): [RIGHT], (RIGHT, "go"): []}
    assert (
        create_search(results, create_rule("go")).prove_goal(ROOT, 10_000) == "go\n· go\n  go\n· go"
    )


def test_each_tactic_runs_once_per_goal_even_in_a_cycle(create_search):
    search = create_search({(ROOT, "swap"): [LEFT], (LEFT, "swap"): [ROOT]}, create_rule("swap"))
    assert search.prove_goal(ROOT, 10_000) is None
    assert search.client.calls == [(ROOT, "swap"), (LEFT, "swap")]


def test_search_stops_at_its_budget_and_resumes_there(create_search):
    search = create_search({(ROOT, "c"): []}, *map(create_rule, "abc"))
    assert search.prove_goal(ROOT, 150) is None
    assert search.prove_goal(ROOT, 150) == "c"
    assert [tactic for _, tactic in search.client.calls] == ["a", "b", "c"]


def test_goal_with_a_counterexample_runs_no_tactic(create_search):
    search = create_search({}, create_rule("any"))
    assert search.prove_goal(parse_goal("n : Nat; h : 2 < n ⊢ n * n < 50"), 10_000) is None
    assert search.client.calls == []


def test_inexact_evaluation_refutes_no_goal():
    assert not engine.is_refuted(parse_goal("⊢ ∃ n : Nat, n = 1000"))
    assert not engine.is_refuted(parse_goal("⊢ Real.sqrt 2 ≠ 1414213562373 / 1000000000000"))


@pytest.mark.parametrize(("close", "expected"), [(False, None), (True, "other")])
def test_after_a_safe_move_only_closing_rules_are_tried(create_search, close, expected):
    rules = create_rule("safe", safe=True), create_rule("other", cost=1, close=close)
    search = create_search({(ROOT, "safe"): [LEFT], (ROOT, "other"): []}, *rules)
    assert search.prove_goal(ROOT, 10_000) == expected


def test_once_rule_is_not_repeated_on_a_branch(create_search):
    search = create_search({(ROOT, "go"): [LEFT], (LEFT, "go"): []}, create_rule("go", once=True))
    assert search.prove_goal(ROOT, 10_000) is None


@pytest.mark.parametrize(("is_needed", "expected"), [(True, "extra\ndone"), (False, "done")])
def test_optional_step_is_kept_only_if_the_proof_needs_it(create_search, is_needed, expected):
    results = {
        (ROOT, "extra"): [LEFT],
        (LEFT, "done"): [],
        (ROOT, "done"): None if is_needed else [],
    }
    search = create_search(results, create_rule("try failing", "try extra", "done"))
    assert search.prove_goal(ROOT, 10_000) == expected


def test_have_step_gets_a_nested_proof(create_search, monkeypatch):
    moves = [Move(HaveStep("h", "r", initial_tactic="start"), "done")]
    monkeypatch.setattr(Rule, "generate_moves", lambda rule, goal: moves)
    results = {(ROOT, "have h : r := ?_"): [LEFT, RIGHT], (RIGHT, "start"): [], (LEFT, "done"): []}
    proof = create_search(results, create_rule("conjecture")).prove_goal(ROOT, 10_000)
    assert proof == "have h : r := by\n  start\ndone"


def test_proof_contains_the_choice_that_succeeded(create_search):
    search = create_search({(ROOT, "by second"): []}, create_rule("by $any"))
    assert search.prove_goal(ROOT, 10_000) == "by second"


def test_first_valid_suggestion_replaces_a_search_tactic(create_search):
    results = {(ROOT, "find?"): TacticResult(1, [], ["wrong", "right"]), (ROOT, "right"): []}
    assert create_search(results, create_rule("find?")).prove_goal(ROOT, 10_000) == "right"


def test_tactic_that_killed_the_worker_is_not_run_again(create_search):
    results = {(ROOT, "crash"): WorkerCrashError("killed"), (ROOT, "done"): []}
    search = create_search(results, create_rule("crash"), create_rule("done"))
    with pytest.raises(WorkerCrashError):
        search.prove_goal(ROOT, 10_000)
    search.attach_client(FakeClient(results))
    assert search.prove_goal(ROOT, 10_000) == "done"
