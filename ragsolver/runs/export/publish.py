"""`publish`: a copy of a run that is safe to upload. Only listed fields are copied."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from ragsolver.checking.minimize import MinimizedProof
from ragsolver.errors import UsageError
from ragsolver.inputs import checksums
from ragsolver.records import SETTLED, Result, Selection
from ragsolver.runs import run_directory
from ragsolver.runs.export import leak_scan
from ragsolver.runs.export.card import render_card
from ragsolver.runs.export.permissions import Permissions, assign_public_ids
from ragsolver.runs.run_directory import Run
from ragsolver.runs.summary import escape_unprintable
from ragsolver.solver import Solver
from ragsolver.support.progress import create_progress_bar

_COMMON_FIELDS = (
    *("id", "config", "sample", "status", "reason", "split", "area", "level", "license", "credit"),
    *("redistributable", "proof_redistributable", "axioms", "findings", "solved_by", "seconds"),
    *("llm_calls", "tokens", "cost_usd", "statement_updates", "attempt", "samples"),
    *("samples_proved", "error_types", "second_search", "claims_proof", "citations"),
)
_PROBLEM_FIELDS = ("header", "statement", "informal")
_PROOF_FIELDS = (
    *("lean_code", "answer", "proof_license", "proof_credit"),
    *("used_constants", "unknown_names", "missed_lemmas"),
)
_EVENT_FIELDS = {
    *("event", "sample", "at", "name", "effort", "status", "reason", "found", "heartbeats"),
    *("mode", "role", "model", "finish", "cached", "tokens", "cost_usd"),
    *("prompt_tokens", "completion_tokens"),
}
# The hub allows 10,000 entries in a directory.
_MAX_DIRECTORY_ENTRIES = 9999


@dataclass(frozen=True)
class Export:
    files: dict[str, bytes]
    """The content of each file, by its relative path."""
    row_count: int
    proof_count: int
    withheld_problem_ids: list[str]
    withheld_proofs: list[tuple[Result, str]]
    """Each settled row whose proof is left out, with the cause."""


def load_publishable_run(directory: Path) -> Run:
    run = run_directory.load_run(directory)
    if not run.manifest.screen:
        raise UsageError(f"{directory} ran with RAGSOLVER_TEST_NO_SCREEN; run it again without")
    if not run.is_complete:
        raise UsageError(f"{directory} is unfinished; run its command again to resume it")
    return run


def check_output_directory(run: Run, output_directory: Path) -> None:
    with run_directory.convert_write_errors(output_directory):
        is_used = output_directory.exists() and (
            not output_directory.is_dir() or any(output_directory.iterdir())
        )
    if is_used or run.directory.resolve() in output_directory.resolve().parents:
        raise UsageError(f"--out {output_directory} must be a new directory, outside the run")


def _minimize_proofs(solver: Solver, run: Run) -> Iterator[tuple[Result, MinimizedProof | None]]:
    """Yield each row, and if it is settled its rechecked proof. Raise an error if that fails."""
    pins = solver.environment.pins.library_pins
    if differences := run_directory.list_differences(run.manifest.pins.library_pins, pins):
        raise UsageError(f"the run had a different {', '.join(differences)}; pass its --project")
    # A job checks the whole file, and then reductions of it.
    timeout = 4 * run.manifest.options["timeout"]
    jobs = (
        (row, solver.submit_minimize(row, timeout) if row.status in SETTLED else None)
        for row in run.rows
    )
    pending_jobs = deque(islice(jobs, solver.max_pending_jobs))
    with create_progress_bar(solver.settings, "recheck", total=len(run.rows), unit="row") as bar:
        while pending_jobs:
            row, future = pending_jobs.popleft()
            proof = future.wait_for_result() if future else None
            if proof and proof.verdict.status != row.status:
                message = f"{row.id} no longer checks: {proof.verdict.message}"
                raise UsageError(escape_unprintable(message))
            pending_jobs.extend(islice(jobs, 1))
            bar.update()
            yield row, proof


def _create_public_row(
    row: Result, proof: MinimizedProof | None, permissions: Permissions
) -> tuple[dict[str, Any], str | None]:
    """Return the fields of `row` that may be exported, and why its proof is withheld, if it is."""
    cause, code = permissions.explain_withheld_proof(row), proof and proof.verdict.lean_code
    if proof and not cause:
        cause = permissions.explain_withheld_code(row, code or "", proof.declarations)
    private_ids = permissions.find_private_citations(row) if row.citations else set()
    citations = []
    for words in map(str.split, row.citations):
        # A citation keeps its id and its use, and the name of a public lemma, but not its locator.
        has_name = not cause and words[0].startswith("M") and words[0] not in private_ids
        citations.append(" ".join(words[: 3 if has_name else 2]))
    values = dict(row) | {
        "redistributable": permissions.allows_problem(row),
        "proof_redistributable": not cause,
        "citations": citations,
        "lean_code": code,
        "answer": proof and proof.verdict.answer,
        "used_constants": proof.verdict.used_constants if proof else [],
    }
    if permissions.has_withheld_neighbors(row):
        values |= {"unknown_names": [], "missed_lemmas": []}  # These describe the whole file.
    names = [*_COMMON_FIELDS]
    if values["redistributable"]:
        names += _PROBLEM_FIELDS
    if not cause:
        names += _PROOF_FIELDS
    return {name: values[name] for name in names}, cause


def _serialize_lines(records: Sequence[Mapping[str, Any]]) -> bytes:
    return b"".join(orjson.dumps(record) + b"\n" for record in records)


def _assign_paths(directory: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Put `files` into `directory`, or into numbered subdirectories if they are too many."""
    if len(files) <= _MAX_DIRECTORY_ENTRIES:
        return {f"{directory}/{name}": content for name, content in files.items()}
    return {
        f"{directory}/{index // _MAX_DIRECTORY_ENTRIES}/{name}": content
        for index, (name, content) in enumerate(files.items())
    }


def _render_files(
    run: Run, public_rows: Sequence[dict[str, Any]], public_ids: Mapping[str, str]
) -> dict[str, bytes]:
    problems = [
        problem.model_copy(update={"id": public_ids[problem.id], "id_from_path": False})
        for problem in run.selection.problems
    ]
    columns = (*_COMMON_FIELDS, *_PROBLEM_FIELDS, *_PROOF_FIELDS)
    proofs, traces = {}, {}
    for row in (row for row in public_rows if row.get("lean_code")):
        name = run_directory.create_file_name(row["id"], row["config"], str(row["sample"]))
        proofs[f"{name}.lean"] = row["lean_code"].encode()
    for problem_id, config in dict.fromkeys((row.id, row.config) for row in run.rows):
        path = run_directory.get_trace_path(run.directory, problem_id, config)
        events = [
            {key: value for key, value in event.items() if key in _EVENT_FIELDS}
            for event in run_directory.read_events(path)
        ]
        name = run_directory.get_trace_path(Path(), public_ids[problem_id], config).name
        traces[name] = _serialize_lines(events)
    return {
        run_directory.MANIFEST: orjson.dumps(run.manifest.model_dump(), option=orjson.OPT_INDENT_2),
        run_directory.SELECTION: run_directory.serialize_selection(Selection(problems=problems)),
        run_directory.RESULTS: _serialize_lines(public_rows),
        "README.md": render_card(run.manifest, public_rows, columns).encode(),
        **_assign_paths("proofs", proofs),
        **_assign_paths("traces", traces),
    }


def build_export(
    solver: Solver,
    run: Run,
    *,
    redistributable: bool = False,
    own_proofs: bool = False,
    indexes: bool = False,
    samples: bool = False,
) -> Export:
    """Recheck and minimize the proofs of `run`, and return its export if that has no leak."""
    permissions = Permissions(run, redistributable=redistributable, own_proofs=own_proofs)
    public_ids, public_rows, withheld_proofs = assign_public_ids(run), [], []
    for row, proof in _minimize_proofs(solver, run):
        public_row, cause = _create_public_row(row, proof, permissions)
        public_rows.append(public_row | {"id": public_ids[row.id]})
        if proof and cause:
            withheld_proofs.append((row, cause))
    files = _render_files(run, public_rows, public_ids)
    allowed_rows = [row for row in run.rows if permissions.allows_problem(row)]
    withheld_rows = [row for row in run.rows if not permissions.allows_problem(row)]
    if indexes or samples:
        from ragsolver.runs.export import artifacts

        if indexes:
            files.update(artifacts.export_indexes(solver))
        if samples:
            # A sample may quote any part of its prompt.
            rows = [row for row in allowed_rows if not permissions.find_private_citations(row)]
            files[artifacts.SAMPLES] = artifacts.export_samples(run.directory, rows)
    leak_scan.scan_files(solver.settings, files, run.directory, allowed_rows, withheld_rows)
    proof_count = sum(bool(row.get("lean_code")) for row in public_rows)
    withheld_ids = list(dict.fromkeys(row.id for row in withheld_rows))
    return Export(files, len(public_rows), proof_count, withheld_ids, withheld_proofs)


def write_export(export: Export, output_directory: Path) -> None:
    """Create `output_directory` with all files, or not at all."""
    output_directory = output_directory.resolve()
    with run_directory.convert_write_errors(output_directory):
        output_directory.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
            staging_directory = Path(temporary_directory, "export")
            for name, content in export.files.items():
                (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
                (staging_directory / name).write_bytes(content)
            checksums.write_checksums(staging_directory)
            staging_directory.replace(output_directory)
