"""Deadlines, file helpers, settings and the scheduling of the pool."""

import re
import threading
from types import SimpleNamespace

import pytest

from ragsolver import JobCancelledError, LimitError, Settings
from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.pool import CheckerPool
from ragsolver.errors import WorkerKilledError
from ragsolver.lean.toolchain import has_kernel_bugs
from ragsolver.settings import PACKAGE
from ragsolver.support.deadline import Deadline
from ragsolver.support.file_io import hash_sources, write_atomically


def test_expired_deadline_names_its_limit_value_and_option():
    deadline = Deadline(100)
    with deadline.start_subdeadline(1, 1e-9), pytest.raises(LimitError) as raised:
        deadline.raise_if_expired()
    assert (raised.value.limit, raised.value.value, raised.value.option) == (
        "time",
        1e-9,
        "--timeout",
    )
    assert not deadline.is_expired
    deadline.cancelled.set()
    with pytest.raises(JobCancelledError):
        deadline.sleep(100)


def test_source_hash_fails_if_a_pattern_matches_nothing(tmp_path):
    (tmp_path / "a.py").write_text("1")
    first_hash = hash_sources(tmp_path, "*.py")
    (tmp_path / "a.py").write_text("2")
    assert hash_sources(tmp_path, "*.py") != first_hash
    with pytest.raises(FileNotFoundError, match="moved"):
        hash_sources(tmp_path, "*.py", "moved/*.py")


def test_interrupted_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_settings_read_the_environment_only_on_request(monkeypatch, tmp_path):
    monkeypatch.setenv("RAGSOLVER_HOME", str(tmp_path))
    monkeypatch.setenv("RAGSOLVER_API_KEY", " swordfish\n")
    settings = Settings.from_environment()
    assert (settings.cache_directory, settings.api_key) == (tmp_path, "swordfish")
    assert "swordfish" not in repr(settings)
    assert Settings().cache_directory != tmp_path


def test_library_code_reads_no_variable_and_prints_nothing():
    pattern = re.compile(r"os\.environ|os\.getenv|(?<![\w.])print\(|(?<![\w.])tqdm\(")
    paths = (path for path in PACKAGE.rglob("*.py") if "cli" not in path.parent.parts[-1:])
    matching = {
        str(path.relative_to(PACKAGE)) for path in paths if pattern.search(path.read_text())
    }
    # The PDF parser is a separate program, whose output is its protocol.
    assert matching == {"settings.py", "support/progress.py", "retrieval/pdf/parser/__main__.py"}


def test_prereleases_from_before_the_kernel_fixes_are_unsound():
    assert all(map(has_kernel_bugs, ["4.9.0", "4.33.0", "4.34.0-rc1", "4.34.0-nightly-2026-08-01"]))
    assert not any(map(has_kernel_bugs, ["4.33.1", "4.34.0-rc2", "4.37.1"]))


@pytest.fixture
def pool():
    """A pool of one thread, whose jobs start no worker."""
    single_thread_pool = CheckerPool(SimpleNamespace(), CheckerCache(None), 1, 1)
    yield single_thread_pool
    single_thread_pool.close()


def run_queued_jobs(pool, affinities):
    """Queue the jobs behind one with the affinity `a`. Return their indexes in order of execution."""
    release, order = threading.Event(), []
    pool.submit(lambda _: release.wait(), 60, "a")
    futures = [
        pool.submit(lambda _, index=index: order.append(index), 60, affinity)
        for index, affinity in enumerate(affinities)
    ]
    release.set()
    for future in futures:
        future.result()
    return order


def test_thread_prefers_jobs_with_its_header(pool):
    assert run_queued_jobs(pool, "babab") == [1, 3, 0, 2, 4]


def test_affinity_does_not_starve_a_job(pool):
    assert run_queued_jobs(pool, "b" + "a" * 200).index(0) < 50


def test_job_is_retried_when_its_worker_is_killed(pool):
    retry_flags = []

    def run_job(checker):
        retry_flags.append(checker.may_retry)
        raise WorkerKilledError

    with pytest.raises(WorkerKilledError):
        pool.submit(run_job, 60).result()
    assert retry_flags == [True, True, True, False]
