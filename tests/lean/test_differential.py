"""RagSolver beside Lean's own frontend, on generated files."""

import os
import random

import pytest

from ragsolver import Problem
from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.checker import Checker
from ragsolver.inputs.lean_files import split_problem_file
from ragsolver.support.deadline import Deadline
from tests.support.generated_files import generate_file
from tests.support.reference import print_claim, run_reference

SEED_COUNT = int(os.environ.get("RAGSOLVER_TEST_SEEDS", "8"))


def has_sorry(constant):
    return "sorryAx" in constant["axioms"]


def erase_module_name(term):
    """The name of an unnamed instance contains that of the file's module."""
    return term.replace("_problem", "")


@pytest.fixture(scope="module")
def cases(solver):
    """Each generated problem with its theorem and the constants that Lean gives its file."""
    files = [generate_file(seed) for seed in range(SEED_COUNT)]
    references = run_reference(solver.environment, [file.reference for file in files])
    all_cases = []
    for file, reference in zip(files, references, strict=True):
        commands = solver.outline_problem_file(file.problems)
        problems = [
            entry.problem for entry in split_problem_file("x.lean", file.problems, commands)
        ]
        assert [problem.id for problem in problems] == [theorem.name for theorem in file.theorems]
        constants = [reference["constants"]] * len(problems)
        all_cases += zip(problems, file.theorems, constants, strict=True)
    return all_cases


def test_statement_is_the_term_that_lean_elaborates_in_the_whole_file(cases, worker_set):
    for problem, theorem, constants in cases:
        checker = Checker(worker_set, CheckerCache(None), Deadline(60))
        claim = print_claim(checker.elaborate_statement(problem).terms)
        expected = constants[theorem.full_name]["type"]
        assert erase_module_name(claim) == erase_module_name(expected), problem.statement


def test_verdict_is_that_of_lean_in_any_order(cases, worker_set, find_rejected_files):
    checked_files = {}
    for order in (cases, random.Random(0).sample(cases, len(cases))):
        for problem, theorem, constants in order:
            checker = Checker(worker_set, CheckerCache(None), Deadline(60))
            verdict = checker.check_proof(problem, theorem.proof)
            expected = (
                "rejected" if has_sorry(constants[f"{theorem.full_name}_attempt"]) else "proved"
            )
            assert verdict.status == expected, (problem.statement, theorem.proof, verdict.message)
            if verdict.lean_code:
                checked_files[verdict.lean_code] = verdict.lean_code
    assert len(cases) / 20 < len(checked_files) < len(cases) / 2
    assert find_rejected_files(checked_files) == {}


def test_verdict_on_a_bare_file_is_that_of_lean(solver):
    files = [generate_file(seed, command_count=5) for seed in range(10 * SEED_COUNT)]
    texts = [file.solution for file in files if file.theorems]
    rows = solver.verify_many((Problem(id="file"), text) for text in texts)
    expected = [
        not reference["errors"] and not any(map(has_sorry, reference["constants"].values()))
        for reference in run_reference(solver.environment, texts)
    ]
    assert [row.status == "proved" for row in rows] == expected
    assert set(expected) == {True, False}
