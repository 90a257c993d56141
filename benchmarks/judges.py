"""The judge beside leanprover/comparator."""

import argparse
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import orjson

from benchmarks import AddCommand
from benchmarks.verify import export_environment
from ragsolver import Problem, Solver
from ragsolver.checking.checker import Checker
from ragsolver.errors import JobError
from ragsolver.syntax.scanner import format_imports
from ragsolver.syntax.source_map import render_lean_file

LAKEFILE = 'name = "c"\n[[lean_lib]]\nname = "Challenge"\n[[lean_lib]]\nname = "Solution"\n'
CONFIG = {
    "challenge_module": "Challenge",
    "solution_module": "Solution",
    "permitted_axioms": ["propext", "Quot.sound", "Classical.choice"],
    "enable_nanoda": False,
}


def write_case(directory: Path, problem: Problem, proof: str, checker: Checker) -> str | None:
    """Write the comparator's input files. Return RagSolver's reason, or None if it accepts."""
    statement = checker.elaborate_statement(problem)
    verdict = checker.check_proof(problem, proof)
    reading = next(checker.generate_readings(statement, proof))
    imports = statement.written_imports
    challenge = render_lean_file(format_imports(imports), statement.attach_tactics("sorry"))
    solution = render_lean_file(format_imports(imports + reading.modules), reading.source.text)
    (directory / "Challenge.lean").write_text(challenge)
    (directory / "Solution.lean").write_text(verdict.lean_code or solution)
    config = CONFIG | {"theorem_names": [statement.name]}
    (directory / "config.json").write_bytes(orjson.dumps(config))
    return verdict.reason


def compare_judges(args: argparse.Namespace) -> None:
    """Give the dishonest and honest cases of the tests to comparator, and to RagSolver."""
    from tests.support.cases import VERDICT_CASES

    comparator, exporter, landrun = map(os.path.abspath, args.programs)
    export_environment(None)
    os.environ.update(COMPARATOR_LEAN4EXPORT=exporter, COMPARATOR_LANDRUN=landrun)
    agreement_count = case_count = 0
    with tempfile.TemporaryDirectory() as name, Solver(workers=1, cache=False) as solver:
        directory = Path(name)
        (directory / "lakefile.toml").write_text(LAKEFILE)
        for case in VERDICT_CASES:
            job = partial(write_case, directory, Problem(**case), case["proof"])
            try:
                reason = solver.submit_job(job, 60).wait_for_result()
            except JobError:
                continue  # comparator trusts its challenge, so a broken problem is no case for it.
            command = ["lake", "env", comparator, "config.json"]
            process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
            case_count += 1
            if (process.returncode == 0) == (reason is None):
                agreement_count += 1
            else:
                last_line = (process.stdout + process.stderr).strip().split("\n")[-1]
                print(f"{case['id']}: RagSolver {reason or 'proved'}; comparator: {last_line}")
    print(f"{agreement_count} of {case_count} verdicts agree")


def add_commands(add_command: AddCommand) -> None:
    add_argument = add_command("judges", compare_judges)
    add_argument("programs", nargs=3, help="comparator, lean4export and landrun")
