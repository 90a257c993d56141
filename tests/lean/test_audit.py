import pytest

from ragsolver import Problem
from ragsolver.records import Entry
from ragsolver.tasks.audit import create_audit_task
from ragsolver.trace import Trace

SIGNATURES = {
    "sound": ("(a b : Nat) (h : b ≤ a) : a - b + b = a", []),
    "broken": ("(a : Nat) : missing a", ["does_not_elaborate"]),
    "truncated": ("(a b : Nat) : a - b + b = a", ["false", "nat_subtraction"]),
    "halved": ("(n : Nat) : n / 2 * 2 = n", ["false", "nat_division"]),
    "rare": ("(n : Nat) (h : 100 < n) : n * n % 997 ≠ 1", ["false"]),
    "function": ("(f : Int → Int) (h : ∀ x, f x = x * x - 9) (a : Int) (r : f a = 0) : a = 3", ["false"]),
    "impossible": ("(n : Nat) (h : n % 4 = 1) : n % 2 = 0 → n = 7", ["vacuous"]),
    "twice": ("(f : Nat → Nat) (h : ∀ x, f x = x) (k : ∀ x, f x = x + 1) : f 2 = 9", ["vacuous"]),
    "negation": ("(n : Nat) : ¬ 2 * n = 1", []),
    "root": ("(x : Rat) : x ^ (1 / 3) = 1", ["nat_division", "zero_exponent"]),
    "pole": ("(x : Rat) (h : 0 ≤ x) : 0 * (1 / x) = 0", ["division_by_zero"]),
    "no_pole": ("(x : Rat) (h : 0 < x) : 0 * (1 / x) = 0", []),
}  # fmt: skip


def create_problem(signature):
    return Problem(id="t", statement=f"theorem t {signature}")


@pytest.fixture(scope="module")
def results(solver):
    futures = {n: solver.submit_audit(create_problem(s), 20) for n, (s, _) in SIGNATURES.items()}
    return {name: future.wait_for_result() for name, future in futures.items()}


@pytest.mark.parametrize("name", SIGNATURES)
def test_audit_reports_the_expected_findings(results, name):
    assert sorted(results[name].findings) == SIGNATURES[name][1]


def test_false_and_vacuous_findings_come_with_proofs(results, plain_lean):
    assert results["truncated"].status == "disproved"
    assert plain_lean(results["function"].lean_code)
    assert "exfalso" in results["impossible"].lean_code


def test_statement_that_times_out_has_no_finding(solver):
    result = solver.audit(create_problem(": (by sleep 1000; exact 1) = 1"), timeout=0.2)
    assert (result.status, result.findings) == ("timeout", [])


def test_satisfiable_hypotheses_get_a_reduced_search_budget(solver):
    signature = "(f : Nat → Nat) (h : ∀ x, f x = x + 300) (a : Nat) (k : f a = 700) : a = 400"
    entry, events = Entry(problem=create_problem(signature)), []
    trace = Trace(write_events=events.extend)
    solver.submit_task(create_audit_task({}), entry, 40, trace).wait_for_result()
    trace.add_event("end")
    assert [event for event in events if event["event"] == "attempt"][-1]["heartbeats"] < 4000
