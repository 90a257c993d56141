"""The measurements of docs/, as commands."""

import argparse
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import psutil

from ragsolver import Settings

CommandFunction = Callable[[argparse.Namespace], Any]
AddCommand = Callable[[str, CommandFunction], Callable[..., Any]]
"""Adds a command, with the docstring of its function as help. Returns its `add_argument`."""


def measure_time[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def measure_private_mib(processes: Iterable[psutil.Process]) -> int:
    """Return the resident memory of `processes` that no file backs."""
    sizes = (process.memory_info() for process in processes)
    return sum(size.rss - size.shared for size in sizes) >> 20


def measure_time_and_memory[T](function: Callable[[], T]) -> tuple[T, float, int]:
    """Return the result, the seconds, and the peak private MiB of child processes."""
    peak_mib = 0
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(measure_time, function)
        while not future.done():
            with suppress(psutil.Error):
                peak_mib = max(peak_mib, measure_private_mib(psutil.Process().children(True)))
            with suppress(TimeoutError):
                future.result(0.5)
    return *future.result(), peak_mib


def link_cache_directory(directory: Path, original: Path, *shared_names: str) -> Path:
    """Make `directory` a cache directory that has only `shared_names` of the `original` one."""
    directory.mkdir(exist_ok=True)
    for name in shared_names:
        (original / name).mkdir(parents=True, exist_ok=True)
        (directory / name).symlink_to(original / name)
    return directory


@contextmanager
def use_temporary_cache(*shared_names: str) -> Iterator[Path]:
    """Set RAGSOLVER_HOME to such a directory within the `with` block."""
    original = Settings.from_environment().cache_directory
    with TemporaryDirectory() as name, patch.dict(os.environ, RAGSOLVER_HOME=name):
        yield link_cache_directory(Path(name), original, *shared_names)
