"""A minimized proof holds only what its theorem needs."""

import pytest

from ragsolver import Problem

STATEMENT = "theorem t (n : Nat) : n + 0 = n"
SECRET = "/-- Secret. -/\ntheorem hidden (secret : Nat) : secret = secret := rfl\n"


def minimize_proof(solver, proof):
    row = solver.verify(Problem(id="t", statement=STATEMENT), proof)
    minimized = solver.submit_minimize(row, 60).wait_for_result()
    assert minimized.verdict.status == row.status == "proved"
    return minimized


@pytest.mark.parametrize(
    "proof",
    [
        f"{SECRET}{STATEMENT} := rfl",
        f"{STATEMENT} := rfl\n{SECRET}#print axioms hidden",
        f'{SECRET}attribute [deprecated "x" (since := "y")] hidden\n-- secret\n{STATEMENT} := rfl',
        f"/-! secret -/\n/- theorem hidden : secret := sorry -/\n{STATEMENT} := rfl",
        f"section\nvariable (secret : Nat)\ntheorem hidden : secret = secret := rfl\nend\n{STATEMENT} := rfl",
        f'namespace Secret\nlocal notation "secret" => 1\n{SECRET.replace("secret", "x")}end Secret\n{STATEMENT} := rfl',
    ],
)
def test_unused_neighbor_is_dropped(solver, proof):
    minimized = minimize_proof(solver, proof)
    assert minimized.verdict.lean_code == f"{STATEMENT} := rfl\n"
    assert minimized.declarations == ["t"]


def test_named_and_implicitly_used_helpers_are_kept(solver, plain_lean):
    proof = (
        f"{SECRET}namespace A\ndef f (n : Nat) := n + 0\n@[simp] theorem f_eq (n) : f n = n := rfl\nend A\n"
        f"{STATEMENT} := by\n  show A.f n = n\n  dsimp"
    )
    minimized = minimize_proof(solver, proof)
    assert minimized.declarations == ["A.f", "A.f_eq", "t"]
    assert plain_lean(minimized.verdict.lean_code)
