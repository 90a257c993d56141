"""A proof that passes a limit costs only its own row."""

from ragsolver import Problem, Settings, Solver
from tests.support.cases import TRUE

UNBOUNDED = "set_option maxHeartbeats 0\nset_option maxRecDepth 100000000\n"
PROBLEM = Problem(id="t", statement=TRUE)


def test_proof_that_loops_times_out(solver):
    kernel_loop = "theorem t : ∀ a b c d : Fin 100, a.val + b + c + d < 400"
    pairs = [
        (Problem(id="tactic", header=UNBOUNDED, statement=TRUE), "repeat skip"),
        (Problem(id="kernel", header=UNBOUNDED, statement=kernel_loop), "decide +kernel"),
    ]
    rows = list(solver.verify_many(pairs, timeout=1))
    assert [row.status for row in rows] == ["timeout", "timeout"]
    assert rows[0].message == "timed out after 1 s; increase --timeout"
    assert solver.verify(PROBLEM, "omega").status == "proved"


def test_proof_that_exceeds_the_memory_limit_is_rejected():
    settings = Settings.from_environment(screen=False)
    with Solver(workers=1, cache=False, memory=600, settings=settings) as solver:
        row = solver.verify(PROBLEM, f"#eval (Array.range 2000000000).size\n{TRUE} := by omega")
        assert (row.status, row.reason) == ("rejected", "memory")
        assert "--memory 600" in row.message
        assert solver.verify(PROBLEM, "omega").status == "proved"


def test_proof_that_overflows_the_stack_is_rejected():
    proof = "exact " + "(" * 1_000_000 + "Nat.add_comm a b" + ")" * 1_000_000
    with Solver(workers=1, cache=False, memory=1500) as solver:
        assert solver.verify(PROBLEM, proof).status == "rejected"
        assert solver.verify(PROBLEM, "omega").status == "proved"


def test_long_message_is_truncated(solver):
    row = solver.verify(PROBLEM, f'fail "{"x" * 500_000}"')
    assert row.status == "rejected"
    assert len(row.message) < 2200
