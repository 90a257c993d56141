"""A toolchain, a library and a working sandbox: all that is needed to start workers."""

from dataclasses import dataclass
from pathlib import Path

from ragsolver.lean import native, sandbox
from ragsolver.lean.project import Project, read_project
from ragsolver.lean.protocol import InitRequest, Role, ScreenRules
from ragsolver.lean.toolchain import Toolchain, find_toolchain, hash_worker_source
from ragsolver.records import Pins, compute_digest
from ragsolver.settings import CONFIGS, PACKAGE, Settings, load_toml
from ragsolver.support.file_io import hash_sources
from ragsolver.version import __version__


@dataclass(frozen=True)
class Environment:
    settings: Settings
    lean: Toolchain
    project: Project | None
    native_library: Path | None
    pins: Pins
    launch_directory: Path
    """The working directory of the sandbox wrapper."""
    root_imports: tuple[str, ...]
    screen_rules: ScreenRules

    def create_init_request(self, role: Role, import_header: str) -> InitRequest:
        libraries = self.project.libraries if self.project else ()
        return InitRequest(
            role=role,
            import_header=import_header,
            # The toolchain comes first, so that no project can replace `Init`.
            search_path=[str(path) for path in (self.lean.prefix / "lib/lean", *libraries)],
            native_library=str(self.native_library) if self.native_library else None,
            has_kernel_bugs=self.lean.has_kernel_bugs,
            enforce_screen=self.settings.screen,
            screen=self.screen_rules,
        )


def _hash_checker_source() -> str:
    python_patterns = "lean/*.py", "checking/*.py", "syntax/*.py", "inputs/lean_files.py"
    return compute_digest(
        hash_worker_source(),
        hash_sources(PACKAGE, *python_patterns),
        hash_sources(CONFIGS, "screen.toml", "updates.toml"),
    )[:16]


def locate_installation(
    settings: Settings, project_root: Path | None
) -> tuple[Project | None, Toolchain, Pins]:
    """Find the project and its toolchain, without starting a sandbox."""
    project = read_project(settings, project_root) if project_root else None
    lean = find_toolchain(settings, project_root, project.find_any_olean() if project else None)
    pins = Pins(
        ragsolver=__version__,
        checker=_hash_checker_source(),
        lean=lean.version,
        toolchain=lean.identity,
        library=project.fingerprint if project else "core",
    )
    return project, lean, pins


def prepare_environment(settings: Settings, project_root: Path | None) -> Environment:
    """Return the environment of a Lake project, or of core Lean. Installs what is missing."""
    project, lean, pins = locate_installation(settings, project_root)
    readable_paths = [lean.prefix / "lib", *(project.libraries if project else ())]
    if native_library := native.find_native_library(project, lean) if project else None:
        readable_paths.append(native_library)
    return Environment(
        settings=settings,
        lean=lean,
        project=project,
        native_library=native_library,
        pins=pins,
        launch_directory=sandbox.prepare_launch_directory(lean, readable_paths),
        root_imports=("Mathlib",) if project and project.has_mathlib else (),
        screen_rules=load_toml(ScreenRules, CONFIGS / "screen.toml"),
    )
