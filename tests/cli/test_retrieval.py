"""`index`, `search` and `contamination`, on the index of core Lean."""

import shutil

import orjson
import pytest

from ragsolver import Settings
from ragsolver.errors import UsageError
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.retrieval import declarations, search
from ragsolver.retrieval.corpora import open_corpora
from ragsolver.retrieval.pdf.ingest import ingest_pdf
from ragsolver.retrieval.premises import PremiseSelector
from ragsolver.retrieval.proofs import load_proof_chunks
from tests.support.corpora import build_lexical_table
from tests.support.helpers import run_cli, write_rows
from tests.support.pdfs import INLINE, create_pdf

PROOFS = [
    {"id": "gcd", "statement": "theorem a (n : Nat) : Nat.gcd n 12 ∣ 12", "proof": "exact Nat.gcd_dvd_right n 12", "redistributable": True},
    {"id": "list", "statement": "theorem b (l : List Nat) : l.reverse.reverse = l", "proof": "exact List.reverse_reverse l -- Sphinx"},
]  # fmt: skip


def open_home(home, *names):
    models = ModelRegistry(Settings.from_environment(cache_directory=home))
    return open_corpora(models, None, ModelSelection(), names)


@pytest.fixture(scope="module")
def corpora(core_index):
    return open_home(core_index, "declarations")


def run_search(*arguments):
    run = run_cli("search", "--json", *arguments)
    assert run.code == 0, run.stderr
    return [orjson.loads(line) for line in run.stdout.splitlines()]


def search_names(corpora, query, mode=None, **fields):
    mode, search_filter = mode or search.infer_mode(query), search.SearchFilter(**fields)
    return [
        chunk.name for chunk, _ in search.search_corpora(corpora, [query], mode, 10, search_filter)
    ]


@pytest.mark.parametrize(
    ("query", "mode", "name", "rank"),
    [
        ("addition of natural numbers is commutative", "nl", "Nat.add_comm", 3),
        ("reversing a list twice", "nl", "List.reverse_reverse", 10),
        ("∀ (x y : Nat), x * y = y * x", "formal", "Nat.mul_comm", 3),
        ("Nat.gcd_comm", "formal", "Nat.gcd_comm", 1),
        ("error: type mismatch in `Nat.le_refl`", "error", "Nat.le_refl", 1),
        ("Unknown constant `Nat.lt_irreflx`", "error", "Nat.lt_irrefl", 1),
    ],
)
def test_a_query_finds_its_declaration(corpora, query, mode, name, rank):
    assert search.infer_mode(query) == mode
    assert name in search_names(corpora, query)[:rank]


@pytest.mark.parametrize("query", ['"', "' OR 1=1 --", "a AND NOT (b", "x:y^2~ *", "\\", "", "`'`"])
def test_a_query_and_its_filters_stay_text(corpora, query):
    assert len(search_names(corpora, query)) <= 10
    assert (
        search_names(corpora, "add comm", kind=query + "?", module=query + "?", area=query + "?")
        == []
    )


def test_search_prints_ten_hits_with_filters_and_locators(indexed_home):
    hits = run_search("length of an append", "--kind", "theorem", "--module", "Init.Data.List")
    assert len(hits) == 10
    assert "List.length_append" in [hit["name"] for hit in hits]
    assert all(h["kind"] == "theorem" and h["locator"].startswith("Init.Data.List.") for h in hits)


def test_search_escapes_unicode_on_an_ascii_terminal(indexed_home):
    run = run_cli("search", "Nat.le_refl", env={"PYTHONIOENCODING": "ascii"})
    assert run.code == 0
    assert "n \\u2264 n" in run.stdout
    assert "Init.Prelude" in run.stdout


def test_index_contains_the_declarations_of_the_environment(corpora):
    table = corpora.tables["declarations"]
    assert table.manifest.rows > 20_000
    assert table.manifest.pins["library"] == "core"
    names = "Nat.add_right_comm", "List", "Prod", "Nat.add_left_cancel"
    lemma, inductive, structure, implication = table.find_chunks(names)
    assert "Nat.add_comm" in lemma.uses
    assert lemma.text.endswith("n + m + k = n + k + m")
    assert inductive.kind == "inductive"
    assert "Linked lists" in inductive.doc
    assert inductive.used > 1000
    assert structure.text.endswith(" where (fst : α) (snd : β)")
    assert implication.text == "∀ {n m k : Nat}, n + m = n + k → m = k"
    deprecated = table.read_chunks("deprecated AND successor != ''")[0]
    assert (
        deprecated.successor in search_names(corpora, f"unknown identifier '{deprecated.name}'")[:2]
    )


def test_missing_or_mismatched_index_is_rejected(indexed_home):
    manifest = indexed_home / "indexes/declarations-core/index.json"
    manifest.write_text(manifest.read_text().replace('"lean": "4.', '"lean": "3.'))
    with pytest.raises(UsageError, match=r"the lean 3\."):
        open_home(indexed_home, "declarations")
    shutil.rmtree(manifest.parent)
    run = run_cli("search", "add")
    assert run.code == 2
    assert "run `ragsolver index`" in run.stderr


def test_descriptions_are_searchable(indexed_home, tmp_path):
    path = write_rows(
        tmp_path / "d.jsonl", [{"name": "Nat.gcd_rec", "description": "Anthyphairesis"}]
    )
    assert run_cli("index", "--descriptions", path).code == 0
    assert (
        search_names(open_home(indexed_home, "declarations"), "anthyphairesis")[0] == "Nat.gcd_rec"
    )
    with pytest.raises(UsageError, match=r"d\.jsonl:1"):
        declarations.load_descriptions(write_rows(path, [{"name": "x"}]))


def test_exemplars_come_from_runs_and_documents_and_only_redistributable_ones_are_exported(
    batch, indexed_home, tmp_path
):
    run = batch(
        "verify", [*PROOFS, {"id": "bad", "statement": "theorem c : 1 = 2", "proof": "rfl"}]
    )
    assert run_cli("index", "--proofs", run.out).stdout.startswith("proofs: 2 rows")
    create_pdf(INLINE).save(tmp_path / "book.pdf")
    for key in ("free", "closed"):
        ingest_pdf(
            Settings.from_environment(),
            tmp_path / "book.pdf",
            key=key,
            redistributable=key == "free",
        )
    assert (
        search_names(open_home(indexed_home, "proofs"), "theorem x (k : Nat) : Nat.gcd k 7 ∣ k")[0]
        == "gcd"
    )
    (card,) = run_search("apples", "--mode", "exemplar", "--document", "closed")
    assert card["body"].endswith("Pair the apples.")
    assert card["locator"].endswith("item 1; pages 1")

    export = tmp_path / "export"
    assert run_cli("publish", run.out, "--indexes", "--out", export).code == 0
    assert not any(b"Sphinx" in path.read_bytes() for path in export.rglob("*.*"))
    for name in ("indexes/proofs", "indexes/cards", "documents"):
        shutil.rmtree(indexed_home / name)
    assert run_cli("index", "--import", export).code == 0
    imported = open_home(indexed_home, "proofs", "cards")
    assert set(search_names(imported, "apples gcd reverse", "exemplar")) == {"gcd", "free/1"}


def test_proof_of_a_public_problem_enters_the_corpus_with_its_own_permission(batch, tmp_path):
    problem = {"id": "t", "statement": "theorem t : 1 = 1", "redistributable": True}
    marks = {"rfl": {"redistributable": True}, "simp": {}, "omega": {"redistributable": False}}
    rows = [{"id": "t", "proof": proof, **mark} for proof, mark in marks.items()]
    run = batch("verify", rows, "--problems", write_rows(tmp_path / "problems.jsonl", [problem]))
    permissions = {c.body.split()[-1]: c.redistributable for c in load_proof_chunks([run.out])}
    assert permissions == {"rfl": True, "simp": None, "omega": False}


def test_excluded_and_private_proofs_do_not_vote_for_premises(corpora, tmp_path):
    row = {"id": "odd", "statement": "theorem a (n : Nat) : n % 7 < 7", "proof": "exact Nat.lt_of_lt_of_eq (by omega) rfl"}  # fmt: skip
    chunks = load_proof_chunks([write_rows(tmp_path / "p.jsonl", [row, *PROOFS])])
    table = build_lexical_table(Settings(cache_directory=tmp_path), "proofs", chunks)
    selector, goal = PremiseSelector(corpora.tables["declarations"], table), "k : Nat\n⊢ k % 5 < 5"
    assert selector.select_premises(goal)[0] == "Nat.lt_of_lt_of_eq"
    assert "Nat.lt_of_lt_of_eq" not in selector.select_premises(goal, [0])
    assert "Nat.lt_of_lt_of_eq" not in selector.select_premises(goal, redistributable_only=True)
    assert "Nat.mod_lt" in selector.select_premises(goal, [0])


def test_contamination_lists_duplicates_by_id_and_by_statement(temporary_home, tmp_path):
    problem = {"id": "t", "statement": "theorem t (a b : Nat) (h : a ≤ b) : a * b ≤ b * b"}
    copy = {"id": "copy", "statement": "theorem c (x y : Nat) (k : x ≤ y) : x * y ≤ y * y"}
    rows = [row | {"proof": "grind"} for row in (problem, copy)] + PROOFS
    chunks = load_proof_chunks([write_rows(tmp_path / "proofs.jsonl", rows)])
    build_lexical_table(Settings.from_environment(), "proofs", chunks)
    run = run_cli("contamination", write_rows(tmp_path / "problems.jsonl", [problem]))
    assert [orjson.loads(line)["copy"] for line in run.stdout.splitlines()] == ["copy", "t"]
