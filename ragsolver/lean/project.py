"""Reads a built Lake project from its files. Its lakefile is code, and is never run."""

import hashlib
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import orjson

from ragsolver.errors import SetupError, UsageError
from ragsolver.lean.toolchain import find_toolchain
from ragsolver.records import compute_digest
from ragsolver.settings import Settings
from ragsolver.support.installation import build_directory_once, load_pinned_versions

_logger = logging.getLogger(__name__)


def _hash_module(name_and_path: tuple[str, str]) -> tuple[str, str]:
    name, path = name_and_path
    with open(path, "rb") as stream:
        return name, hashlib.file_digest(stream, "sha256").hexdigest()


@dataclass(frozen=True)
class Project:
    root: Path
    libraries: tuple[Path, ...]
    """The directories of compiled modules: the project's own, then those of its dependencies."""
    settings: Settings

    @property
    def has_mathlib(self) -> bool:
        return any((library / "Mathlib.olean").exists() for library in self.libraries)

    def find_any_olean(self) -> Path:
        return next(olean for library in self.libraries for olean in library.rglob("*.olean"))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the compiled modules. They are read again only if a size or time changes."""
        modules = sorted(
            (os.path.join(directory, name)[len(str(library)) :], os.path.join(directory, name))
            for library in self.libraries
            for directory, _, names in os.walk(library)
            for name in names
            if name.endswith((".olean", ".olean.private"))
        )
        stats = [(path, os.stat(path)) for _, path in modules]
        cache_key = compute_digest([(p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in stats])

        def write_hash(directory: Path) -> None:
            with ThreadPoolExecutor() as executor:
                hashes = sorted(executor.map(_hash_module, modules))
            (directory / "hash").write_text(compute_digest(hashes))

        directory = self.settings.cache_directory / "libraries" / cache_key[:16]
        return (build_directory_once(directory, write_hash) / "hash").read_text()


def _list_packages(root: Path) -> list[Path]:
    path = root / "lake-manifest.json"
    if not path.exists():
        return [root]
    try:
        manifest = orjson.loads(path.read_bytes())
        packages_directory = root / (manifest.get("packagesDir") or ".lake/packages")
        return [root] + [
            root / entry["dir"]
            if entry.get("type") == "path"
            else packages_directory / entry["name"].strip("«»") / (entry.get("subDir") or "")
            for entry in manifest["packages"]
        ]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SetupError(f"{path} is not a Lake manifest ({error!r}); run `lake update`") from error


def read_project(settings: Settings, root: Path) -> Project:
    root = root.expanduser().resolve()
    if not any((root / name).exists() for name in ("lakefile.lean", "lakefile.toml")):
        raise UsageError(f"{root} is not a Lake project: it has no lakefile")
    libraries = []
    for package in _list_packages(root):
        directory = package / ".lake/build/lib"
        if (directory / "lean").is_dir():  # Lake moved compiled modules one level down in 4.18.
            directory /= "lean"
        if any(directory.rglob("*.olean")):
            libraries.append(directory.resolve())
    if not libraries:
        raise SetupError(f"{root} is not built; run `lake exe cache get` and `lake build` there")
    return Project(root, tuple(libraries), settings)


def install_mathlib(settings: Settings) -> Path:
    """Create a project that requires the pinned Mathlib, and fill it from Mathlib's cache."""
    versions, lean = load_pinned_versions(), find_toolchain(settings)

    def build_project(directory: Path) -> None:
        release = versions.mathlib_release
        _logger.info("Fetching Mathlib %s into %s; it needs about 8 GiB", release, directory)
        (directory / "lean-toolchain").write_text(f"leanprover/lean4:v{versions.lean}\n")
        (directory / "lakefile.toml").write_text(
            'name = "problems"\n\n[[require]]\nname = "mathlib"\n'
            f'git = "{versions.mathlib_url}"\nrev = "{release}"\n'
        )
        for arguments in (["update"], ["exe", "cache", "get"], ["build", "Mathlib"]):
            message = f"`lake {' '.join(arguments)}` failed. It needs git, curl and a network:"
            lean.run_program(["lake", *arguments], directory, message)

    directory = settings.cache_directory / f"mathlib-{versions.mathlib_release}"
    return build_directory_once(directory, build_project, keep_partial_output=True)
