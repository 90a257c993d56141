"""Finds the Lean that a project was built with, and builds the worker for it."""

import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ragsolver.errors import SetupError
from ragsolver.records import compute_digest
from ragsolver.settings import Settings
from ragsolver.support import installation
from ragsolver.support.file_io import hash_sources
from ragsolver.support.installation import load_pinned_versions

_logger = logging.getLogger(__name__)

WORKER_SOURCE = Path(__file__).with_name("worker")
_INIT_MODULE = "lib/lean/Init.olean"
_OLEAN_HEADER_BYTES = 80


def _parse_version(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:3]]


def has_kernel_bugs(version: str) -> bool:
    """A nightly build does not say which fixes it has, and so counts as unsound."""
    versions = load_pinned_versions()
    is_older = _parse_version(version) < _parse_version(versions.sound_kernel)
    return is_older or version in versions.unsound_prereleases or "nightly" in version


def hash_worker_source() -> str:
    return hash_sources(WORKER_SOURCE, "lakefile.toml", "*.lean", "Worker/**/*.lean")


@dataclass(frozen=True)
class Toolchain:
    prefix: Path
    settings: Settings

    @property
    def version(self) -> str:
        text = (self.prefix / "include/lean/version.h").read_text()
        numbers = re.findall(r"LEAN_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text)
        prerelease = re.search(r'LEAN_SPECIAL_VERSION_DESC "(.+)"', text)
        return ".".join(numbers) + (f"-{prerelease[1]}" if prerelease else "")

    @cached_property
    def commit(self) -> str:
        """The hash that Lean writes into the header of each module that it compiles."""
        message = f"the Lean in {self.prefix} does not run; set RAGSOLVER_LEAN to one that does"
        return self.run_program(["lean", "--githash"], self.prefix, message).strip()

    @property
    def identity(self) -> str:
        return compute_digest(self.version, self.commit)[:16]

    @property
    def has_kernel_bugs(self) -> bool:
        return has_kernel_bugs(self.version)

    def run_program(
        self, command: Sequence[str | Path], working_directory: Path, failure_message: str
    ) -> str:
        """Run a program of the toolchain outside the sandbox, and so on trusted source only."""
        variables = {
            name: value
            for name, value in self.settings.build_variables.items()
            if not name.startswith(("LEAN_", "LAKE"))
        }
        variables["PATH"] = f"{self.prefix / 'bin'}{os.pathsep}{self.settings.search_path}"
        arguments = [self.prefix / "bin" / command[0], *command[1:]]
        return installation.run_command(arguments, variables, failure_message, working_directory)

    def build_worker(self) -> Path:
        """Return the Lake package of the worker, which is built on first use."""

        def build_package(directory: Path) -> None:
            _logger.info("Building the worker for Lean %s; this takes a minute, once", self.version)
            ignored = shutil.ignore_patterns(".lake")
            shutil.copytree(WORKER_SOURCE, directory, ignore=ignored, dirs_exist_ok=True)
            message = (
                f"the worker does not build on Lean {self.version}. It is tested on Lean "
                f"{load_pinned_versions().lean}: build the project with that, or port "
                "ragsolver/lean/worker, starting at Compat.lean. Output of Lake:"
            )
            self.run_program(["lake", "build"], directory, message)

        name = compute_digest(str(self.prefix), self.identity, hash_worker_source())[:16]
        directory = self.settings.cache_directory / "workers" / name
        return installation.build_directory_once(directory, build_package)


def _list_installed_prefixes(settings: Settings) -> Iterator[Path]:
    managed_prefix = settings.cache_directory / "tools" / f"lean-{load_pinned_versions().lean}"
    if installation.is_build_complete(managed_prefix):
        yield managed_prefix
    if program := shutil.which("lean", path=settings.search_path):
        yield Path(program).resolve().parent.parent
    yield from sorted(settings.elan_directory.glob("toolchains/*"))


def find_toolchain(
    settings: Settings, project_root: Path | None = None, olean_path: Path | None = None
) -> Toolchain:
    """Return the Lean that wrote `olean_path`, a module of `project_root`, or the pinned one."""
    pinned_version, requested_prefix = load_pinned_versions().lean, settings.lean_directory
    with open(olean_path or os.devnull, "rb") as module:
        olean_header = module.read(_OLEAN_HEADER_BYTES).decode("latin-1")

    def match_toolchain(prefix: Path) -> Toolchain | None:
        lean = Toolchain(prefix.resolve(), settings)
        if not (prefix / _INIT_MODULE).exists():
            return None
        if olean_path:
            return lean if (lean.commit or lean.version) in olean_header else None
        return lean if requested_prefix or lean.version == pinned_version else None

    for prefix in [requested_prefix] if requested_prefix else _list_installed_prefixes(settings):
        if lean := match_toolchain(prefix):
            return lean
    if requested_prefix:
        expected = f"a Lean toolchain, with {_INIT_MODULE}"
        if olean_path:
            expected = f"the Lean that built {project_root}"
        raise SetupError(
            f"RAGSOLVER_LEAN={requested_prefix} is not {expected}; correct it or unset it"
        )
    if not olean_path or pinned_version in olean_header:
        name, specs = f"lean-{pinned_version}", [f"lean4 =={pinned_version}"]
        if lean := match_toolchain(installation.install_conda_packages(settings, name, specs)):
            return lean
    raise SetupError(
        f"the Lean that built {project_root} is not installed. Run `lake build` there, so that "
        "elan installs it, or set RAGSOLVER_LEAN to the directory that holds its bin/ and lib/."
    )
