"""show what is installed, prove that the sandbox holds, and name the fix for each failure"""

import argparse

from ragsolver.cli import shared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project_argument(parser)
    shared.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ragsolver.runs.doctor import check_installation
    from ragsolver.solver import Solver

    all_passed = True
    with Solver(args.project, workers=1, cache=False, settings=shared.create_settings()) as solver:
        for passed, component, message in check_installation(
            solver, shared.create_model_selection(args)
        ):
            print(f"{'ok  ' if passed else 'FAIL'}  {component:<10}{message}", flush=True)
            all_passed = all_passed and passed
    return 0 if all_passed else 3
