"""list the near copies between the corpus of proofs and a problem set"""

import argparse
import logging
from pathlib import Path

from ragsolver.cli import shared

_logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="PROBLEMS")
    shared.add_project_argument(parser)
    shared.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import orjson

    from ragsolver.inputs import loader
    from ragsolver.retrieval.corpora import open_corpora

    contaminated_count = problem_count = 0
    with shared.create_solver(args) as solver:
        corpora = open_corpora(solver.models, None, shared.create_model_selection(args), ["proofs"])
        for entry in loader.load_problems(args.inputs, solver.outline_problem_file):
            if entry.input_error:
                _logger.info("Skipping a row: %r", entry.input_error.message)
                continue
            duplicates = dict(sorted(corpora.find_duplicates(entry.problem).values()))
            for name, similarity in duplicates.items():
                pair = {"id": entry.problem.id, "copy": name, "likeness": round(similarity, 3)}
                print(orjson.dumps(pair).decode())
            contaminated_count += 1 if duplicates else 0
            problem_count += 1
    _logger.info(f"{contaminated_count} of {problem_count} problems have a near copy in the corpus")
    return 0
