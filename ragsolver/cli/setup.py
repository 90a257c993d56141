"""install what is missing, without root"""

import argparse

from ragsolver.cli import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what",
        nargs="?",
        choices=("core", "mathlib", "models"),
        default="core",
        help="core: Lean, bubblewrap and the worker; mathlib: also a Mathlib project, with its "
        "tactics compiled to native code; models: llama.cpp with Vulkan, and the models",
    )
    shared.add_project_argument(parser)
    parser.add_argument("--no-download", action="store_true", help="models: only the libraries")
    shared.add_model_arguments(parser)


def _install_models(args: argparse.Namespace) -> None:
    """Install the libraries, and the models that the flags name or else all the defaults."""
    from ragsolver.models import install, model_files

    settings = shared.create_settings()
    install.install_libraries(settings)
    generator_names = [args.prover, *([] if args.endpoint else args.model or [])]
    requested_names = list(filter(None, [*generator_names, args.embedder, args.reranker]))
    default_names = model_files.load_catalog().defaults.values()
    for name in () if args.no_download else requested_names or default_names:
        path = model_files.locate_model(settings, name, download_defaults=True)
        path = model_files.locate_gguf(settings, name) if name in generator_names else path
        print(f"{name} is ready in {path}")
    print("The model libraries are ready; `ragsolver doctor` shows their device")


def run(args: argparse.Namespace) -> int:
    from ragsolver.lean import environment, native, project

    if args.what == "models":
        _install_models(args)
        return 0
    settings = shared.create_settings()
    root = args.project or (project.install_mathlib(settings) if args.what == "mathlib" else None)
    installed = environment.prepare_environment(settings, root)
    if installed.project:
        native.build_native_library(installed.project, installed.lean)
    print(f"Lean {installed.lean.version} and the sandbox are ready")
    if root:
        print(f"Use the project with --project {root}")
    return 0
