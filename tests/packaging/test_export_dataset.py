"""An export as a Hugging Face dataset."""

from collections import Counter

import pytest

from ragsolver import Problem
from ragsolver.inputs import checksums
from ragsolver.runs.export import publish
from tests.support.stored_runs import create_row, write_run

ROW_COUNT = 10_001


@pytest.fixture(scope="module")
def large_export(solver, tmp_path_factory):
    """Only the last row has a proof, a split or any list item, and the first has no text."""
    directory = tmp_path_factory.mktemp("large")
    problem = Problem(id="last", statement="theorem t : 1 < 2", split="test", redistributable=True)
    last_row = solver.verify(problem, "omega").model_copy(
        update={"attempt": 2, "claims_proof": True, "findings": ["trivial"], "cost_usd": 0.5}
    )
    rows = [
        create_row(f"p{index}", "rejected", informal="text " * 150, redistributable=index > 0)
        for index in range(ROW_COUNT - 1)
    ]
    run = write_run(directory / "run", [*rows, last_row], pins=solver.environment.pins)
    export = publish.build_export(solver, publish.load_publishable_run(run))
    publish.write_export(export, directory / "export")
    return directory / "export"


def test_large_export_loads_with_datasets(large_export, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    assert (large_export / "results.jsonl").stat().st_size > 11 * 2**20
    dataset = datasets.load_dataset(str(large_export), split="train", cache_dir=tmp_path)
    first_row, last_row = dataset[0], dataset[-1]
    assert len(dataset) == ROW_COUNT
    assert (first_row["informal"], first_row["lean_code"]) == (None, None)
    assert (last_row["split"], last_row["attempt"], last_row["cost_usd"]) == ("test", 2, 0.5)
    assert (last_row["findings"], last_row["claims_proof"]) == (["trivial"], True)
    assert "omega" in last_row["lean_code"]


def test_no_directory_of_a_large_export_has_10000_entries(large_export):
    assert max(Counter(path.parent for path in large_export.rglob("*")).values()) < 10_000
    assert len(list(large_export.glob("traces/**/*.jsonl"))) == ROW_COUNT
    assert checksums.verify_export(large_export)
