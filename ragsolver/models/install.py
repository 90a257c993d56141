"""Installs the model libraries. llama-cpp-python is built with Vulkan, and its wheel is cached."""

import logging
import os
import shutil
import sys
from functools import partial
from importlib import import_module, invalidate_caches, metadata
from pathlib import Path
from types import ModuleType

from ragsolver.errors import SetupError
from ragsolver.records import compute_digest
from ragsolver.settings import SHARE, Settings
from ragsolver.support import installation

_logger = logging.getLogger(__name__)

_LLAMA_PACKAGE = "llama-cpp-python"


def import_library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except (ImportError, RuntimeError) as error:
        raise SetupError(f"cannot import {name} ({error}); run `ragsolver setup models`") from error


def _get_requirements() -> tuple[str, list[str]]:
    """Return the requirements of the `models` extra: llama-cpp-python, and the others."""
    lines = metadata.requires("ragsolver") or []
    extra = [line.partition(";")[0] for line in lines if "'models'" in line.replace('"', "'")]
    llama_requirement = next(line for line in extra if line.startswith(_LLAMA_PACKAGE))
    return llama_requirement, [line for line in extra if line != llama_requirement]


def _run_pip(settings: Settings, *arguments: str | Path, **variables: str) -> None:
    installation.run_command(
        [sys.executable, "-m", "pip", *arguments],
        {**settings.build_variables, **variables},
        "cannot install the model libraries; they need pip, a network and a C++ compiler:",
    )


def _get_build_directory(settings: Settings) -> Path:
    build_inputs = (
        _get_requirements()[0],
        installation.load_pinned_versions().vulkan,
        sys.implementation.cache_tag,
    )
    return settings.cache_directory / "llama.cpp" / compute_digest(build_inputs)[:16]


def find_converter_script(settings: Settings) -> Path:
    """Return the safetensors-to-GGUF converter in the source of the installed llama.cpp."""
    if not installation.is_build_complete(directory := _get_build_directory(settings)):
        raise SetupError("llama.cpp is not built; run `ragsolver setup models`")
    return next(directory.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py"))


def _build_wheel(settings: Settings, directory: Path) -> None:
    vulkan_prefix = installation.install_conda_packages(
        settings, "vulkan", installation.load_pinned_versions().vulkan
    )
    _logger.info("Building llama.cpp with Vulkan; this takes about ten minutes on two cores, once")
    download_flags = "--no-deps", "--no-binary", _LLAMA_PACKAGE, "--dest", directory
    _run_pip(settings, "download", *download_flags, _get_requirements()[0])
    archive = next(directory.glob("*.tar.gz"))
    shutil.unpack_archive(archive, directory)
    user_flags = settings.build_variables.get("CMAKE_ARGS", "")
    _run_pip(
        settings,
        *("wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", directory, archive),
        CMAKE_ARGS=f"-DGGML_VULKAN=on -DLLAVA_BUILD=off {user_flags}",
        CMAKE_PREFIX_PATH=str(vulkan_prefix),
        PATH=f"{vulkan_prefix / 'bin'}{os.pathsep}{settings.search_path}",
    )
    shutil.copy(vulkan_prefix / "lib/libvulkan.so.1", directory)


def install_libraries(settings: Settings) -> None:
    directory = installation.build_directory_once(
        _get_build_directory(settings), partial(_build_wheel, settings)
    )
    installed = next(iter(metadata.distributions(name=_LLAMA_PACKAGE)), None)
    if installed and directory.name not in (installed.read_text("direct_url.json") or ""):
        _run_pip(settings, "uninstall", "--yes", _LLAMA_PACKAGE)
    _logger.info("Installing the model libraries")
    requirements = [str(next(directory.glob("*.whl"))), *_get_requirements()[1]]
    _run_pip(settings, "install", "--constraint", SHARE / "constraints.txt", *requirements)
    invalidate_caches()
    # With the Vulkan loader beside llama.cpp, the machine needs only a GPU driver, if any.
    loader = metadata.distribution(_LLAMA_PACKAGE).locate_file("llama_cpp/lib/libvulkan.so.1")
    if not loader.exists():
        shutil.copy(directory / "libvulkan.so.1", str(loader))
