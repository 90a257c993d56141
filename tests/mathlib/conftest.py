import os
from contextlib import closing

import pytest

from ragsolver import Solver
from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.checker import Checker
from ragsolver.defaults import DEFAULT_MEMORY_MIB
from ragsolver.lean.worker_set import WorkerSet
from ragsolver.support.deadline import Deadline


@pytest.fixture(scope="package")
def mathlib_solver():
    if not (project := os.environ.get("RAGSOLVER_TEST_PROJECT")):
        pytest.skip("RAGSOLVER_TEST_PROJECT does not name a built Mathlib project")
    with Solver(project, cache=False) as solver:
        yield solver


@pytest.fixture(scope="package")
def mathlib_workers(mathlib_solver):
    with closing(WorkerSet(mathlib_solver.environment, DEFAULT_MEMORY_MIB)) as workers:
        yield workers


@pytest.fixture
def mathlib_checker(mathlib_workers):
    return Checker(mathlib_workers, CheckerCache(None), Deadline(300))


@pytest.fixture(scope="package")
def modules(mathlib_workers):
    imports = mathlib_workers.environment.root_imports
    return mathlib_workers.get_process("elaborator", imports, Deadline(300)).modules


@pytest.fixture
def require_module(modules):
    def require(module):
        if module not in modules:
            pytest.skip(f"the project lacks {module}")

    return require
