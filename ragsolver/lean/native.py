"""Compiles a project's tactics to native code. Lean would otherwise interpret them."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ragsolver.lean.project import Project
from ragsolver.lean.toolchain import Toolchain
from ragsolver.support.installation import build_directory_once, is_build_complete
from ragsolver.support.progress import create_progress_bar

_DEFINED_MODULE = re.compile(rb"^LEAN_EXPORT lean_object\* initialize_(\w+)\(", re.M)
_IMPORTED_MODULE = re.compile(rb"^lean_object\* (?:runtime_|meta_)?initialize_(\w+)\(", re.M)
_TACTIC_DIRECTORIES = {"Tactic", "Aesop", "Qq"}
_LIBRARY_NAME = "tactics.so"


def _get_build_directory(project: Project, lean: Toolchain) -> Path:
    name = f"{lean.identity}-{project.fingerprint[:16]}"
    return (project.settings.cache_directory / "native" / name).resolve()


def find_native_library(project: Project, lean: Toolchain) -> Path | None:
    path = _get_build_directory(project, lean) / _LIBRARY_NAME
    return path if is_build_complete(path.parent) and path.exists() else None


def _list_c_sources(project: Project) -> list[Path]:
    """Return the C files of the tactic modules and of all that they import, largest first."""
    modules: dict[bytes, tuple[Path, list[bytes]]] = {}
    required_modules = []
    for library in project.libraries:
        c_directory = next(parent for parent in library.parents if parent.name == "build") / "ir"
        for path in c_directory.rglob("*.c"):
            code, relative_path = path.read_bytes(), path.relative_to(c_directory)
            is_compiled = (library / relative_path).with_suffix(".olean").exists()
            if is_compiled and (match := _DEFINED_MODULE.search(code)):
                modules[match[1]] = path, _IMPORTED_MODULE.findall(code)
                if _TACTIC_DIRECTORIES.intersection(relative_path.parts):
                    required_modules.append(match[1])
    paths = []
    while required_modules:
        if module := modules.pop(required_modules.pop(), None):
            paths.append(module[0])
            required_modules += module[1]
    return sorted(paths, key=lambda path: -path.stat().st_size)


def build_native_library(project: Project, lean: Toolchain) -> None:
    def build_library(directory: Path) -> None:
        if not (sources := _list_c_sources(project)):
            return
        object_directory = directory / "objects"
        object_directory.mkdir()

        def compile_source(index: int, path: Path) -> None:
            flags = ["-c", "-O1", "-DNDEBUG", "-DLEAN_EXPORTING", "-o", f"{index}.o"]
            lean.run_program(["leanc", *flags, path], object_directory, f"cannot compile {path}:")

        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            jobs = executor.map(compile_source, range(len(sources)), sources)
            description = "Compiling tactics"
            list(create_progress_bar(lean.settings, description, iterable=jobs, total=len(sources)))
        # Lean's own symbols stay undefined: the worker supplies them.
        objects = sorted(os.listdir(object_directory))
        command = ["leanc", "-shared", "-o", f"../{_LIBRARY_NAME}", *objects]
        lean.run_program(command, object_directory, "cannot link the tactics:")
        shutil.rmtree(object_directory)

    build_directory_once(_get_build_directory(project, lean), build_library)
