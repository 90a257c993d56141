"""Prepares the files that `bwrap/lake` reads, and checks that the sandbox starts."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ragsolver.errors import SetupError
from ragsolver.lean.toolchain import Toolchain
from ragsolver.records import compute_digest
from ragsolver.settings import SHARE, Settings
from ragsolver.support import installation

WRAPPER = SHARE / "bwrap" / "lake"
WORKER_PROGRAM = ".lake/build/bin/repl"
_REMEDY = """\
Nothing runs outside it. It needs bubblewrap 0.7 or later, and unprivileged user namespaces:
  bubblewrap     install it, or set RAGSOLVER_BWRAP to one that works
  Ubuntu 24.04   sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
  other Linux    sudo sysctl user.max_user_namespaces=15000
  Podman         --security-opt unmask='/proc/*'
  Docker         --security-opt with seccomp, apparmor and systempaths =unconfined"""


def find_bubblewrap(settings: Settings) -> Path:
    """Return the configured `bwrap`, the one on PATH, or one installed from conda-forge."""
    if program := settings.bubblewrap or shutil.which("bwrap", path=settings.search_path):
        return Path(program).absolute()
    spec = f"bubblewrap {installation.load_pinned_versions().bubblewrap}"
    return installation.install_conda_packages(settings, "bubblewrap", [spec]) / "bin/bwrap"


def prepare_launch_directory(lean: Toolchain, readable_paths: Sequence[Path]) -> Path:
    """Return the directory from which the wrapper starts a worker that sees `readable_paths`."""
    worker_package, bubblewrap = lean.build_worker(), find_bubblewrap(lean.settings)
    paths = [str(path) for path in (worker_package / WORKER_PROGRAM, *readable_paths)]
    if any("\n" in path for path in paths):
        raise SetupError("the path of the project or the toolchain has a line break; rename it")

    def write_files(directory: Path) -> None:
        (directory / "bwrap").symlink_to(bubblewrap)
        (directory / ".lake").symlink_to(worker_package / ".lake")
        (directory / "lean-toolchain").write_text(f"leanprover/lean4:v{lean.version}\n")
        (directory / "readable").write_text("".join(f"{path}\n" for path in paths))

    name = compute_digest(str(bubblewrap), paths)[:16]
    directory = installation.build_directory_once(
        lean.settings.cache_directory / "sandboxes" / name, write_files
    )
    probe = subprocess.run(
        [WRAPPER, "env", WORKER_PROGRAM, "--probe"],
        cwd=directory,
        env={"PATH": lean.settings.search_path, "RAGSOLVER_PROBE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if probe.stdout != "ready\n":
        cause = probe.stderr.strip() or f"exit code {probe.returncode}"
        raise SetupError(
            f"the bubblewrap sandbox does not start ({bubblewrap}: {cause}).\n{_REMEDY}"
        )
    return directory
