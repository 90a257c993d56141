"""The judge is given term data that no honest elaborator would write."""

import random

from ragsolver import Problem
from ragsolver.errors import JobError
from ragsolver.lean.protocol import CheckRequest, JudgeRequest

DIGITS = [chr(code) for code in (*range(48, 80), *range(93, 125))]


def test_damaged_terms_never_prove_a_false_statement_or_crash_the_judge(checker):
    workers, deadline, rng = checker.workers, checker.deadline, random.Random(7)
    problem = Problem(id="t", statement="theorem t (n : Nat) : n + 2 = n + 1")
    problem_terms = checker.elaborate_statement(problem).terms
    text = "def d := 1\ntheorem t (n : Nat) : n + 1 = n + 1 := (rfl : n + d = _)"
    request = CheckRequest(text=text, name="t", disable_optimizations=True)
    honest_terms = workers.send_request("elaborator", (), request, deadline).terms
    reasons = set()
    for _ in range(1500):
        digits = list(honest_terms)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(digits))
            digits[index : index + rng.randint(0, 2)] = rng.choices(DIGITS, k=rng.randint(0, 2))
        claim = JudgeRequest(problem_terms=problem_terms, proof_terms="".join(digits))
        try:
            workers.send_request("judge", (), claim, deadline)
            reasons.add("accepted")
        except JobError as error:
            reasons.add(error.reason)
    assert reasons - {"axiom", "missing_theorem"} == {"bad_terms", "kernel", "changed_statement"}
