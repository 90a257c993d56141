import shutil
from contextlib import closing
from itertools import count

import pytest

from ragsolver import Settings, Solver
from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.checker import Checker
from ragsolver.defaults import DEFAULT_MEMORY_MIB
from ragsolver.lean.worker_set import WorkerSet
from ragsolver.support.deadline import Deadline
from tests.support.endpoint import Endpoint
from tests.support.helpers import create_home, run_cli, run_plain_lean, write_rows
from tests.support.reference import run_reference


def pytest_collection_modifyitems(items):
    """Mark each test with the name of its directory."""
    for item in items:
        if item.path.parent.name != "tests":
            item.add_marker(item.path.parent.name)


@pytest.fixture
def batch(tmp_path):
    """Return a function that runs a command on rows, into a new directory."""
    run_numbers = count()

    def run_command(command, rows, *args, **options):
        directory = tmp_path / f"batch{next(run_numbers)}"
        directory.mkdir()
        input_path = write_rows(directory / "rows.jsonl", rows)
        return run_cli(command, input_path, *args, out=directory / "out", **options)

    return run_command


@pytest.fixture
def temporary_home(tmp_path_factory, monkeypatch):
    directory = create_home(tmp_path_factory.mktemp("home"))
    monkeypatch.setenv("RAGSOLVER_HOME", str(directory))
    return directory


@pytest.fixture(scope="session")
def core_index(tmp_path_factory):
    directory = create_home(tmp_path_factory.mktemp("indexed"))
    assert run_cli("index", "--lexical", env={"RAGSOLVER_HOME": str(directory)}).code == 0
    return directory


@pytest.fixture
def indexed_home(temporary_home, core_index):
    """A cache directory of the test's own, with an index of core Lean."""
    shutil.copytree(core_index / "indexes", temporary_home / "indexes")
    shutil.copy(core_index / "declarations.sqlite", temporary_home)
    return temporary_home


@pytest.fixture
def configuration(tmp_path):
    def write_configuration(text, name="own"):
        (tmp_path / f"{name}.toml").write_text(text)
        return tmp_path / f"{name}.toml"

    return write_configuration


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture(scope="session")
def solver():
    """The solver that all tests share, on core Lean and with no cache on disk."""
    with Solver(workers=2, cache=False) as shared_solver:
        yield shared_solver


@pytest.fixture(scope="session")
def unscreened_solver():
    """A solver whose screen is off, so that proofs can run any code."""
    settings = Settings.from_environment(screen=False)
    with Solver(workers=1, cache=False, settings=settings) as shared_solver:
        yield shared_solver


@pytest.fixture(scope="session")
def environment(solver):
    return solver.environment


@pytest.fixture(scope="session")
def worker_set(environment):
    with closing(WorkerSet(environment, DEFAULT_MEMORY_MIB)) as workers:
        yield workers


@pytest.fixture
def checker(worker_set):
    """A checker whose successive calls reach the same worker processes."""
    return Checker(worker_set, CheckerCache(None), Deadline(60))


@pytest.fixture(scope="session")
def plain_lean(environment):
    """Return a function that says whether `lean` accepts a text with no error and no `sorry`."""

    def is_accepted(text):
        process = run_plain_lean(environment, text)
        return process.returncode == 0 and "declaration uses" not in process.stdout

    return is_accepted


@pytest.fixture(scope="session")
def find_rejected_files(environment):
    """Return a function that maps names of texts to Lean's errors, for the texts that have any."""

    def find_errors(texts):
        references = zip(texts, run_reference(environment, list(texts.values())), strict=True)
        return {name: reference["errors"] for name, reference in references if reference["errors"]}

    return find_errors
