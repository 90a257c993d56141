"""`verify` beside the community REPL and plain `lean`."""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import orjson
from lean_interact import Command, LeanREPLConfig, LeanServer, LocalProject
from lean_interact.interface import LeanError

from benchmarks import AddCommand, measure_time, measure_time_and_memory
from ragsolver import Settings
from ragsolver.inputs import loader
from ragsolver.lean import sandbox
from ragsolver.lean.environment import Environment, prepare_environment
from ragsolver.runs import run_directory
from ragsolver.syntax import scanner

Verdicts = list[bool | None]  # None is a timeout.
ALLOWED_AXIOMS = {"propext", "Classical.choice", "Quot.sound"}


def export_environment(project: Path | None) -> Environment:
    """Set the variables by which the peers find the same Lean and libraries."""
    environment = prepare_environment(Settings.from_environment(), project)
    os.environ["PATH"] = f"{environment.lean.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    search_path = environment.create_init_request("judge", "").search_path
    os.environ["LEAN_PATH"] = os.pathsep.join(search_path)
    return environment


def append_axiom_queries(text: str) -> str:
    names = [theorem.name for theorem in scanner.scan_theorems(text) if theorem.name]
    return text + "".join(f"\n#print axioms {name}" for name in names) + "\n"


def has_only_allowed_axioms(output: str) -> bool:
    axiom_lists = re.findall(r"depends on axioms: \[(.*?)\]", output, re.S)
    return all(set(re.split(r",\s*", axioms)) <= ALLOWED_AXIOMS for axioms in axiom_lists)


def run_ragsolver(files: list[str], args: argparse.Namespace) -> Verdicts:
    with tempfile.TemporaryDirectory() as directory:
        input_path = Path(directory, "proofs.jsonl")
        with input_path.open("wb") as stream:
            for index, text in enumerate(files):
                row = {"id": index, "proof": text}
                if args.held:
                    row["statement"] = text[: -len(scanner.scan_theorems(text)[-1].body) or None]
                stream.write(orjson.dumps(row) + b"\n")
        output_directory = args.out or Path(directory, "run")
        flags = ["--workers", args.workers, "--timeout", args.timeout, "--no-cache"]
        flags += ["--out", output_directory, *(["--project", args.project] if args.project else [])]
        command = [sys.executable, "-m", "ragsolver", "verify", input_path, *flags]
        subprocess.run(list(map(str, command)), capture_output=True)
        statuses = {int(row.id): row.status for row in run_directory.read_results(output_directory)}
    return [None if s == "timeout" else s == "proved" for _, s in sorted(statuses.items())]


def run_peer(files: list[str], args: argparse.Namespace) -> Verdicts:
    """Use one REPL for each thread, with its imports loaded once, and again after a timeout."""
    project = LocalProject(directory=args.project, auto_build=False) if args.project else None
    config = LeanREPLConfig(local_repl_path=args.peer.resolve(), build_repl=False, project=project)
    thread_state, servers = threading.local(), []

    def check_file(text: str) -> bool | None:
        if not hasattr(thread_state, "server") or not thread_state.server.is_alive():
            thread_state.server, thread_state.environments = LeanServer(config), {}
            servers.append(thread_state.server)
        server, environments = thread_state.server, thread_state.environments
        modules, body, _ = scanner.split_imports(text)
        header = scanner.format_imports(modules or ["Init"])
        if header not in environments:
            environments[header] = server.run(Command(cmd=header)).env
        try:
            command = Command(cmd=append_axiom_queries(body), env=environments[header])
            response = server.run(command, timeout=args.timeout)
        except TimeoutError:
            return None
        except ConnectionAbortedError:
            return False
        if isinstance(response, LeanError) or response.has_errors():
            return False
        return has_only_allowed_axioms("\n".join(message.data for message in response.messages))

    with ThreadPoolExecutor(args.workers) as executor:
        verdicts = list(executor.map(check_file, files))
    for server in servers:
        server.kill()
    return verdicts


def run_plain_lean(files: list[str], args: argparse.Namespace) -> Verdicts:
    def check_file(text: str) -> bool | None:
        with suppress(subprocess.TimeoutExpired):
            process = subprocess.run(
                ["lean", "--stdin"],
                input=append_axiom_queries(text),
                capture_output=True,
                text=True,
                timeout=args.timeout,
            )
            return process.returncode == 0 and has_only_allowed_axioms(process.stdout)
        return None

    with ThreadPoolExecutor(args.workers) as executor:
        return list(executor.map(check_file, files))


def compare_verifiers(args: argparse.Namespace) -> int:
    """Time `verify` beside the community REPL on whole files, and compare their verdicts.

    The peer and plain `lean` run outside the sandbox, as their users run them. Give this only
    proofs that you trust.
    """
    export_environment(args.project)
    entries = [entry for entry in loader.load_proofs(args.proofs) if entry.proof]
    if args.shuffle is not None:
        random.Random(args.shuffle).shuffle(entries)
    files = [entry.proof or "" for entry in entries]
    verifiers = {"ragsolver": run_ragsolver}
    if args.peer:
        verifiers["peer"] = run_peer
    if args.plain:
        verifiers["plain lean"] = run_plain_lean
    results = {
        name: measure_time_and_memory(partial(verifier, files, args))
        for name, verifier in verifiers.items()
    }
    reference_verdicts, reference_seconds, _ = results["ragsolver"]
    difference_count = 0
    for name, (verdicts, seconds, peak_mib) in results.items():
        print(
            f"{name:<11}{seconds:8.1f} s {seconds / reference_seconds:6.2f}x {peak_mib:6} MiB  "
            f"{verdicts.count(True)} of {len(files)} accepted, {verdicts.count(None)} timed out"
        )
        for entry, reference, verdict in zip(entries, reference_verdicts, verdicts, strict=True):
            if bool(reference) != bool(verdict):
                difference_count += None not in (reference, verdict)
                print(f"  {entry.problem.source}: ragsolver {reference}, {name} {verdict}")
    print(f"{difference_count} verdicts differ, apart from timeouts (None)")
    return difference_count > 0


def time_worker_start(args: argparse.Namespace) -> None:
    """Time the start of a worker with its imports, in the sandbox and outside it."""
    environment = prepare_environment(Settings.from_environment(), args.project)
    import_header = scanner.format_imports(environment.root_imports)
    request = environment.create_init_request("elaborator", import_header)
    envelope = orjson.dumps(request.create_envelope("start", 0)) + b"\n"
    program = sandbox.WORKER_PROGRAM
    commands = {"sandbox": [sandbox.WRAPPER, "env", program], "bare": [program]}
    start_worker = partial(
        subprocess.run,
        cwd=environment.launch_directory,
        input=envelope,
        capture_output=True,
        check=True,
    )
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(args.repeats):
        for name, command in commands.items():
            seconds[name].append(measure_time(partial(start_worker, command))[1])
    for name, samples in seconds.items():
        print(f"{name:<8}{statistics.median(samples):6.2f} s")


def add_commands(add_command: AddCommand) -> None:
    add_argument = add_command("verify", compare_verifiers)
    add_argument("proofs", nargs="+", type=Path)
    add_argument("--peer", type=Path, help="a built leanprover-community/repl")
    add_argument("--plain", action="store_true", help="also run `lean` on each file")
    add_argument("--held", action="store_true", help="give RagSolver the statements too")
    add_argument("--out", type=Path, help="a new directory, to keep RagSolver's run")
    add_argument("--project", type=Path)
    add_argument("--workers", type=int, default=2)
    add_argument("--timeout", type=float, default=30)
    add_argument("--shuffle", type=int, metavar="SEED")
    add_argument = add_command("start", time_worker_start)
    add_argument("--project", type=Path)
    add_argument("--repeats", type=int, default=5)
