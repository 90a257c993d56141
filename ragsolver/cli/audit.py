"""find statements that are broken, false, vacuous or suspicious"""

import argparse

from ragsolver.cli import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_batch_arguments(parser, "PROBLEMS")


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.commands import create_audit_batch

    with shared.create_solver(args) as solver:
        batch = create_audit_batch(shared.load_problem_set(solver, args))
        summary = shared.run_batch(solver, batch, args)
    has_defects = not summary.statuses <= {"unsolved", "timeout"} or "shadowing" in summary.findings
    return has_defects or summary.has_input_errors
