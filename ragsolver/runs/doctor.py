"""`doctor`: checks the installation, and tests the sandbox's isolation from inside a worker."""

import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

import orjson

from ragsolver.defaults import DEFAULT_MEMORY_MIB
from ragsolver.errors import FatalError, JobError
from ragsolver.lean.environment import Environment
from ragsolver.lean.protocol import CheckRequest
from ragsolver.lean.sandbox import find_bubblewrap
from ragsolver.lean.worker_set import WorkerSet
from ragsolver.models import model_files
from ragsolver.models.prompt_formats import find_prompt_format
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.records import Problem
from ragsolver.solver import Solver
from ragsolver.support.deadline import Deadline

_TIMEOUT_SECONDS = 120


class CheckResult(NamedTuple):
    passed: bool
    component: str
    message: str


def _check_sandbox_isolation(environment: Environment) -> Iterator[CheckResult]:
    """Run a Lean program for each property, with the screen off. It returns whether that holds."""
    bubblewrap = find_bubblewrap(environment.settings)
    yield CheckResult(True, "sandbox", f"starts, with {bubblewrap}")
    unscreened = replace(environment, settings=replace(environment.settings, screen=False))
    with (
        tempfile.NamedTemporaryFile() as host_file,
        socket.socket(socket.AF_UNIX) as listener,
        closing(WorkerSet(unscreened, DEFAULT_MEMORY_MIB)) as workers,
    ):
        host_path, toolchain_path = (
            orjson.dumps(str(path)).decode()
            for path in (host_file.name, environment.lean.prefix / "lib" / secrets.token_hex(8))
        )
        # An abstract socket is listed for every process in the same network namespace.
        listener.bind(f"\0{(name := secrets.token_hex(8))}")
        tests = {
            "sees no file outside": f"return !(← System.FilePath.pathExists {host_path})",
            "cannot write to the toolchain": (
                f'return !(← (IO.FS.writeFile {toolchain_path} "").toBaseIO).isOk'
            ),
            "has an empty environment": 'return (← IO.FS.readFile "/proc/1/environ").isEmpty',
            "has no network": f'return !(← IO.FS.lines "/proc/net/unix").any (·.endsWith "{name}")',
        }
        for description, test in tests.items():
            program = f'#eval do unless ← ((do {test}) : IO Bool) do throw (IO.userError "open")'
            request = CheckRequest(text=f"{program}\ntheorem done : True := trivial")
            try:
                workers.send_request("elaborator", (), request, Deadline(_TIMEOUT_SECONDS))
                yield CheckResult(True, "sandbox", f"a proof {description}")
            except JobError as error:
                yield CheckResult(
                    False,
                    "sandbox",
                    f"cannot show that a proof {description} ({error}); "
                    f"check that {bubblewrap} is the real bubblewrap",
                )


def _check_verdicts(solver: Solver) -> CheckResult:
    problem = Problem(id="doctor", statement="example (a b : Nat) : a + b = b + a")
    valid, incomplete = solver.verify(problem, "omega"), solver.verify(problem, "sorry")
    if (valid.status, incomplete.reason) == ("proved", "sorry"):
        return CheckResult(True, "checker", "accepts a proof, and rejects `sorry`")
    cause = valid.message or incomplete.message
    return CheckResult(False, "checker", f"{cause}; run `lake build` in the project")


def _check_models(models: ModelRegistry, selection: ModelSelection) -> Iterator[CheckResult]:
    """A missing model fails only if `selection` names it."""
    installed_names = {}
    for role, default in model_files.load_catalog().defaults.items():
        name = getattr(selection, role) or default
        if model_files.is_model_installed(models.settings, name):
            installed_names[role] = name
            yield CheckResult(True, role, name)
        else:
            message = f"{name} is not installed; `setup models` installs it"
            yield CheckResult(name == default, role, message)
    if not find_spec("llama_cpp"):
        message = "none, as llama.cpp is not built; `setup models` builds it"
        yield CheckResult(not selection.prover, "device", message)
        return
    from ragsolver.models.llama.devices import select_device

    with models.plan_memory():
        for role, name in installed_names.items():
            if role == "prover":
                models.register_generator(name, find_prompt_format(name).sampling.max_tokens)
            else:
                models.register_encoder(name)
    device = select_device(models.settings)
    note = "" if device.handle else "; Vulkan offers no GPU"
    message = f"{device.name}, with {device.free_bytes / 2**30:.1f} GiB free{note}"
    yield CheckResult(True, "device", message)


def check_installation(solver: Solver, selection: ModelSelection) -> Iterator[CheckResult]:
    """`solver` must have no cache, so that its verdicts come from Lean."""
    yield CheckResult(True, "home", str(solver.settings.cache_directory))
    try:
        environment = solver.environment
        lean, project = environment.lean, environment.project
        note = "; proofs may declare no inductive type" if lean.has_kernel_bugs else ""
        yield CheckResult(True, "toolchain", f"Lean {lean.version} in {lean.prefix}{note}")
        if project:
            mode = "native" if environment.native_library else "interpreted (`setup` compiles them)"
            mathlib = "with Mathlib" if project.has_mathlib else "without Mathlib"
            yield CheckResult(True, "project", f"{project.root}, {mathlib}; tactics are {mode}")
        else:
            yield CheckResult(
                True, "project", "none, so core Lean; `setup mathlib` installs Mathlib"
            )
        yield from _check_sandbox_isolation(environment)
        yield _check_verdicts(solver)
        yield from _check_models(solver.models, selection)
    except FatalError as error:
        yield CheckResult(False, "setup", str(error))
