"""Installs conda-forge packages and runs build commands, once for all concurrent processes."""

import logging
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from ragsolver.errors import SetupError
from ragsolver.settings import CONFIGS, ConfigModel, Settings, load_toml

_logger = logging.getLogger(__name__)
_MAX_OUTPUT_CHARACTERS = 3000


class PinnedVersions(ConfigModel):
    lean: str
    bubblewrap: str
    vulkan: list[str]
    sound_kernel: str
    unsound_prereleases: list[str]
    mathlib_url: str
    mathlib_release: str


def load_pinned_versions() -> PinnedVersions:
    return load_toml(PinnedVersions, CONFIGS / "pins.toml")


def is_build_complete(directory: Path) -> bool:
    return (directory / ".complete").exists()


def build_directory_once(
    directory: Path, build: Callable[[Path], None], *, keep_partial_output: bool = False
) -> Path:
    """Call `build(directory)` under a file lock, unless `directory/.complete` exists.

    Output of an interrupted build is deleted first, unless `keep_partial_output` is true.
    Returns `directory` with symbolic links resolved, because the sandbox contains none of them.
    """
    directory = directory.resolve()
    if is_build_complete(directory):
        return directory
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            if not is_build_complete(directory):
                if not keep_partial_output:
                    shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir(exist_ok=True)
                build(directory)
                (directory / ".complete").touch()
    except OSError as error:
        raise SetupError(
            f"cannot prepare {directory}: {error}. "
            "Set RAGSOLVER_HOME to a writable directory with free space."
        ) from error
    return directory


def install_conda_packages(settings: Settings, name: str, specs: Sequence[str]) -> Path:
    """Return the prefix `tools/NAME`, into which `specs` are installed on first use."""

    async def install_packages(prefix: Path) -> None:
        import rattler

        _logger.info("Installing %s from conda-forge in %s", ", ".join(specs), prefix)
        download_cache = settings.cache_directory / "conda"
        try:
            records = await rattler.solve(
                ["conda-forge"],
                specs,
                gateway=rattler.Gateway(cache_dir=download_cache / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, download_cache / "packages", show_progress=False)
        except Exception as error:  # rattler's errors have no common base class.
            raise SetupError(
                f"cannot install {name}: {error}. Run `ragsolver setup` with a network, or "
                "install it yourself and put it on PATH."
            ) from error

    def build_prefix(prefix: Path) -> None:
        import asyncio

        # The calling thread may already run an event loop.
        executor = ThreadPoolExecutor(1)
        try:
            executor.submit(asyncio.run, install_packages(prefix)).result()
        finally:
            executor.shutdown(wait=False)

    return build_directory_once(settings.cache_directory / "tools" / name, build_prefix)


def run_command(
    command: Sequence[str | Path],
    variables: Mapping[str, str],
    failure_message: str,
    working_directory: Path | None = None,
) -> str:
    """Return the output of `command`. On failure, raise `failure_message` and the output's end."""
    process = subprocess.run(
        command,
        cwd=working_directory,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if process.returncode:
        raise SetupError(f"{failure_message}\n{process.stdout[-_MAX_OUTPUT_CHARACTERS:].strip()}")
    return process.stdout
