"""The `Batch` of each batch command."""

import difflib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ragsolver.inputs.loader import ProblemSet, ProofSet
from ragsolver.records import Entry
from ragsolver.runs import run_directory
from ragsolver.runs.runner import Batch, Plan
from ragsolver.solver import Solver
from ragsolver.tasks.verify import VERIFY_TASK

if TYPE_CHECKING:
    from ragsolver.strategies.configuration import Configuration


def create_verify_batch(proofs: ProofSet) -> Batch:
    return Batch("verify", proofs, lambda: Plan([VERIFY_TASK], {"verify": None}))


def _write_repaired_file(output_directory: Path, entry: Entry, before: str, after: str) -> None:
    name = run_directory.create_file_name(entry.problem.id, str(entry.sample))
    old_lines, new_lines = before.splitlines(keepends=True), after.splitlines(keepends=True)
    diff = "".join(difflib.unified_diff(old_lines, new_lines, f"a/{name}.lean", f"b/{name}.lean"))
    directory = output_directory / "repaired"
    with run_directory.convert_write_errors(directory):
        directory.mkdir(exist_ok=True)
        (directory / f"{name}.lean").write_text(after, "utf-8")
        (directory / f"{name}.diff").write_text(diff, "utf-8")


def create_repair_batch(proofs: ProofSet, output_directory: Path) -> Batch:
    from ragsolver.strategies.configuration import hash_search_source
    from ragsolver.tasks.repair import create_repair_task

    task = create_repair_task(partial(_write_repaired_file, output_directory))
    plan = Plan([task], {"repair": {"search": hash_search_source()}})
    return Batch("repair", proofs, lambda: plan)


def create_audit_batch(problems: ProblemSet) -> Batch:
    from ragsolver.strategies.configuration import hash_search_source
    from ragsolver.tasks.audit import create_audit_task, find_duplicates

    def create_plan() -> Plan:
        duplicates = find_duplicates(
            e.problem for e in problems.read_entries() if not e.input_error
        )
        return Plan([create_audit_task(duplicates)], {"audit": {"search": hash_search_source()}})

    return Batch("audit", problems, create_plan)


def create_eval_batch(
    solver: Solver, problems: ProblemSet, configurations: dict[str, Configuration]
) -> Batch:
    from ragsolver.tasks.prove import create_prove_task

    def create_plan() -> Plan:
        resources, device = solver.prepare_resources(configurations)
        options: dict[str, object] = {"seed": solver.models.seed}
        if solver.models.replay:
            options["replay"] = True
        if solver.send_private:
            options["send_private"] = True
        uses_models = any(
            configuration.requires_model("prover") or configuration.requires_model("model")
            for configuration in configurations.values()
        )
        return Plan(
            [create_prove_task(name, resources[name]) for name in configurations],
            {name: resources[name].description for name in configurations},
            options,
            device,
            solver.models.cost_budget.record_cost if uses_models else None,
        )

    return Batch("eval", problems, create_plan)
