"""Writes run directories from given rows, for tests of what reads them."""

from collections import Counter

import orjson

from ragsolver.records import Manifest, Pins, Result, SelectedProblem, Selection
from ragsolver.runs import run_directory

PINS = Pins(ragsolver="0", checker="c", lean="4.99.0", toolchain="t", library="core")


def create_row(problem_id, status="proved", **fields):
    return Result(**{"id": problem_id, "status": status, "config": "verify", **fields})


def write_run(directory, rows, unattempted=(), **manifest_fields):
    """Number the samples of `rows` in order. `unattempted` are further `SelectedProblem`s."""
    sample_counts, problems, numbered_rows = Counter(), {}, []
    for row in rows:
        numbered_rows.append(row.model_copy(update={"sample": sample_counts[row.id, row.config]}))
        sample_counts[row.id, row.config] += 1
        problems[row.id] = SelectedProblem(
            **row.model_dump(include={"id", "id_from_path", "split", "area", "level"}),
            row_count=sample_counts[row.id, row.config],
            is_counted=row.reason != "no_problem",
        )
    defaults = {
        "command": "verify",
        "pins": PINS,
        "inputs": {},
        "configurations": dict.fromkeys(row.config for row in rows),
        "options": {"timeout": 60.0, "memory": 4096},
        "screen": True,
    }
    selection = Selection(problems=[*problems.values(), *unattempted])
    (directory / "traces").mkdir(parents=True)
    (directory / "run.json").write_text(Manifest(**defaults | manifest_fields).model_dump_json())
    (directory / "selection.json").write_bytes(run_directory.serialize_selection(selection))
    lines = (orjson.dumps(row.model_dump()) + b"\n" for row in numbered_rows)
    (directory / "results.jsonl").write_bytes(b"".join(lines))
    return directory
