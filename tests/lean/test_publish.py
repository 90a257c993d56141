from dataclasses import replace
from itertools import count

import orjson
import pytest
import yaml

from ragsolver import Problem, Solver
from ragsolver.errors import UsageError
from ragsolver.inputs import checksums
from ragsolver.models.selection import ModelSelection
from ragsolver.retrieval.corpora import Corpora
from ragsolver.retrieval.table import Chunk
from ragsolver.runs import run_directory
from ragsolver.runs.export import artifacts, publish
from tests.support.helpers import create_home, read_rows, write_rows
from tests.support.stored_runs import create_row, write_run

PUBLIC = Problem(
    id="public",
    source="all.lean:1",
    statement="theorem pub (n : Nat) : n + 0 = n",
    license="MIT",
    credit="Benchmark Authors",
    redistributable=True,
)
PRIVATE = Problem(
    id="private",
    source="all.lean:1",
    header="def secretValue : Nat := 86420\ntheorem secretLemma (n : Nat) : n + 0 = n := rfl\n",
    statement="theorem hidden (secret_a : Nat) : secret_a + secretValue = 86420 + secret_a",
    informal="Sphinx",
)
HIDDEN_PROOF = f"{PRIVATE.statement} := by unfold secretValue; omega\n"
WITH_PROBLEMS = {"inputs": {"problems": "hash"}}


@pytest.fixture
def verify_proof(solver):
    def verify(problem, proof, **fields):
        return solver.verify(problem, proof).model_copy(update=fields)

    return verify


@pytest.fixture
def store_run(solver, tmp_path):
    indexes = count()

    def store(rows, **manifest_fields):
        directory = tmp_path / f"run{next(indexes)}"
        return write_run(directory, rows, pins=solver.environment.pins, **manifest_fields)

    return store


@pytest.fixture
def export_run(solver):
    def export(directory, **flags):
        return publish.build_export(solver, publish.load_publishable_run(directory), **flags)

    return export


def get_rows(export):
    rows = map(orjson.loads, export.files["results.jsonl"].splitlines())
    return {row["id"]: row for row in rows}


def get_all_text(export):
    return "\n".join(f"{name}\n{content.decode()}" for name, content in export.files.items())


def test_unmarked_problem_is_withheld_unless_the_flag_is_given(verify_proof, store_run, export_run):
    failed = Problem(id="failed", statement="theorem failed : 86420 < 1")
    rows = [
        verify_proof(PUBLIC, "simp", metadata={"note": "Gryphon"}),
        verify_proof(PRIVATE, HIDDEN_PROOF),
        verify_proof(failed, "decide"),
    ]
    run = store_run(rows)
    export = export_run(run)

    assert export.withheld_problem_ids == ["private", "failed"]
    assert get_rows(export)["private"]["status"] == "proved"
    for text in ("86420", "Sphinx", "Gryphon", "all.lean"):
        assert text not in get_all_text(export)
    complete_export = export_run(run, redistributable=True)
    assert get_rows(complete_export)["private"]["informal"] == "Sphinx"
    assert complete_export.proof_count == 2
    assert "Gryphon" not in get_all_text(complete_export)


def test_private_proof_needs_own_proofs(verify_proof, store_run, export_run):
    marks = {"proof_redistributable": False, "proof_license": "Proprietary"}
    run = store_run([verify_proof(PUBLIC, "-- NDA\nsimp", **marks)], **WITH_PROBLEMS)
    export = export_run(run, redistributable=True)

    assert "NDA" not in get_all_text(export)
    assert get_rows(export)["public"]["statement"] == PUBLIC.statement
    assert "lean_code" not in get_rows(export)["public"]
    assert "NDA" in get_all_text(export_run(run, own_proofs=True))


def test_redistributable_overrides_the_mark_of_a_row_with_problem_and_proof(
    verify_proof, store_run, export_run
):
    row = verify_proof(PUBLIC, "simp", redistributable=False, proof_redistributable=False)
    assert export_run(store_run([row]), redistributable=True).proof_count == 1


def test_proof_is_exported_under_its_own_license(verify_proof, store_run, export_run):
    row = verify_proof(PUBLIC, "simp", proof_license="Custom 1.0", proof_credit="Proof Author")
    export = export_run(store_run([row], **WITH_PROBLEMS))

    public_row, card = get_rows(export)["public"], export.files["README.md"].decode()
    assert (public_row["license"], public_row["proof_license"]) == ("MIT", "Custom 1.0")
    assert "`Custom 1.0; Proof Author`: 1 rows" in card
    assert yaml.safe_load(card.split("---")[1])["license"] == ["mit", "other"]


def test_proof_is_withheld_if_the_run_did_not_record_its_mark(verify_proof, store_run, export_run):
    run = store_run([verify_proof(PUBLIC, "simp")], **WITH_PROBLEMS)
    (row,) = read_rows(run / "results.jsonl")
    del row["proof_redistributable"]
    write_rows(run / "results.jsonl", [row])
    ((_, cause),) = export_run(run).withheld_proofs
    assert "did not record" in cause


@pytest.mark.parametrize("has_neighbor_row", [True, False])
@pytest.mark.parametrize(
    ("proof", "is_exported"),
    [
        ("theorem helper : 0 = 0 := rfl\n{statement} := by have := helper; simp", True),
        ("{statement} := by have := hidden n; simp", False),
        ("{statement} := by have : secretValue = secretValue := rfl; simp", False),
    ],
)
def test_proof_is_minimized_and_withheld_if_it_needs_a_private_neighbor(
    verify_proof, store_run, export_run, plain_lean, proof, is_exported, has_neighbor_row
):
    code = f"{PRIVATE.header}-- Sphinx\n{HIDDEN_PROOF}{proof.format(statement=PUBLIC.statement)}"
    rows = [verify_proof(PUBLIC, code, withheld_neighbors=["hidden"])]
    if has_neighbor_row:
        rows.append(verify_proof(PRIVATE, code))
    export = export_run(store_run(rows, **WITH_PROBLEMS))

    assert {row.status for row in rows} == {"proved"}
    assert "secret" not in get_all_text(export)
    assert "Sphinx" not in get_all_text(export)
    assert export.proof_count == is_exported
    if is_exported:
        assert plain_lean(get_rows(export)["public"]["lean_code"])


def test_proof_that_needs_a_lemma_of_a_private_header_is_withheld(
    verify_proof, store_run, export_run
):
    code = f"{PRIVATE.header}{HIDDEN_PROOF}{PUBLIC.statement} := secretLemma n"
    rows = [verify_proof(PUBLIC, code, withheld_neighbors=["hidden"]), verify_proof(PRIVATE, code)]
    run = store_run(rows, **WITH_PROBLEMS)
    assert export_run(run).proof_count == 0
    assert export_run(run, redistributable=True).proof_count == 2


@pytest.mark.parametrize(
    ("private_id", "is_exported"), [("P1", False), ("I1", False), ("M1", True)]
)
def test_proof_is_withheld_if_private_text_was_retrieved_for_it(
    verify_proof, store_run, export_run, private_id, is_exported
):
    citations = [f"{private_id} consulted secret (secret.pdf)", "M2 consulted Nat.add_zero (url)"]
    run = store_run([verify_proof(PUBLIC, "simp", citations=citations)], command="eval")
    events = [{"event": "search", "hits": {private_id: "secret"}, "withheld": [private_id]}]
    write_rows(run_directory.get_trace_path(run, "public", "verify"), events)
    export = export_run(run)

    assert export.proof_count == is_exported
    assert ("Nat.add_zero" in str(get_rows(export)["public"]["citations"])) == is_exported
    assert "secret" not in get_all_text(export)


def test_leak_in_a_proof_stops_the_export(verify_proof, store_run, export_run):
    proof = f"-- {PRIVATE.statement}\nsimp"
    rows = [verify_proof(PUBLIC, proof), verify_proof(PRIVATE, "sorry", source="other.lean:1")]
    with pytest.raises(UsageError, match="would hold text of private"):
        export_run(store_run(rows))


def test_row_that_no_longer_checks_stops_the_export(verify_proof, store_run, export_run):
    row = verify_proof(PUBLIC, "simp", statement="theorem pub : 2 < 1")
    with pytest.raises(UsageError, match="public no longer checks"):
        export_run(store_run([row]))


def test_unscreened_run_is_refused(store_run, export_run):
    with pytest.raises(UsageError, match="NO_SCREEN"):
        export_run(store_run([create_row("a")], screen=False))


def test_run_with_a_missing_row_is_refused(store_run, export_run):
    run = store_run([create_row("a", "rejected"), create_row("b", "rejected")])
    write_rows(run / "results.jsonl", read_rows(run / "results.jsonl")[:1])
    with pytest.raises(UsageError, match="unfinished"):
        export_run(run)


def test_samples_are_exported_only_if_their_whole_prompt_may_be(store_run, export_run):
    marks = {"public": True, "unmarked": None, "retrieved": True}
    rows = [create_row(name, "unsolved", redistributable=mark) for name, mark in marks.items()]
    run = store_run(rows, command="eval")
    for name in marks:
        search = {"event": "search", "withheld": ["P1"] if name == "retrieved" else []}
        call = {"event": "model_call", "key": name, "text": name, "finish": "stop", "cached": False}
        write_rows(run_directory.get_trace_path(run, name, "verify"), [search, call])

    lines = export_run(run, samples=True).files["samples.ndjson"].splitlines()
    assert [orjson.loads(line)["text"] for line in lines] == ["public"]


def test_exported_index_has_only_marked_proofs_and_no_file_name(solver, store_run, tmp_path):
    marks = {"named": True, "exam.jsonl:2": True, "unmarked": None, "private": False}
    chunks = [
        Chunk(name=name, kind="proof", text=": True", locator="exam.jsonl:1", redistributable=mark)
        for name, mark in marks.items()
    ]
    settings = replace(solver.settings, cache_directory=create_home(tmp_path / "home"))
    with Solver(settings=settings) as own_solver:
        pins = own_solver.environment.pins.library_pins
        corpora = Corpora(None, pins, own_solver.models, ModelSelection())
        with corpora.lock_table("proofs"):
            corpora.build_table("proofs", chunks, None)
        files = dict(artifacts.export_indexes(own_solver))
    export = publish.Export(files, 0, 0, [], [])
    export.files["run.json"] = (store_run([create_row("a")]) / "run.json").read_bytes()
    publish.write_export(export, tmp_path / "export")

    assert b"exam" not in files["indexes/proofs.parquet"]
    imported_chunks = artifacts.import_export_artifacts(settings, tmp_path / "export")
    assert [chunk.name for chunk in imported_chunks] == ["named", "proof-2"]


def test_export_without_its_checksums_is_refused(store_run, export_run, tmp_path):
    run = store_run([create_row("a", "rejected")])
    publish.write_export(export_run(run), tmp_path / "export")
    (tmp_path / "export/SHA256SUMS").unlink()
    (run / "proofs").mkdir()

    assert not checksums.verify_export(run)
    with pytest.raises(UsageError, match="SHA256SUMS"):
        checksums.verify_export(tmp_path / "export")
