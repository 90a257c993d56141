"""The tokenizer, name suggestions, and tables of generated chunks."""

import numpy as np
import orjson
import pyarrow as pa
import pytest

from ragsolver import Settings
from ragsolver.records import Entry, Problem
from ragsolver.retrieval import proofs, search, tokenizer
from ragsolver.retrieval.name_suggestions import NameIndex
from ragsolver.retrieval.table import REDISTRIBUTABLE_SQL, Chunk, IndexManifest, Table, write_table
from tests.support.corpora import build_lexical_table


def test_lean_and_english_have_one_vocabulary():
    assert tokenizer.tokenize_text("Nat.dvd_antisymm") == ["nat", "dvd", "antisymm"]
    assert tokenizer.tokenize_text("(a b : ℕ) : a ∣ b → a ≤ b") == tokenizer.tokenize_text(
        "naturals: divides, leq"
    )


def test_shape_terms_ignore_notation_and_variable_names():
    shapes = tokenizer.compute_shape_terms("∀ {α : Type} [Ring α] (a b : α), b ∈ s → a * b ∈ s")
    assert tokenizer.compute_shape_terms("`y ∈ t → x * y ∈ t`") == shapes
    assert tokenizer.compute_shape_terms("y ∈ t → y * y ∈ t")[0] != shapes[0]
    assert tokenizer.compute_shape_terms(
        r"$x \le y \implies x \cdot z \le y$"
    ) == tokenizer.compute_shape_terms("a ≤ b → a * c ≤ b")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Fin.coe_mul", "Fin.val_mul"),
        ("Set.not_mem_empty", "Set.notMem_empty"),
        ("Int.coe_nat_dvd", "Int.natCast_dvd"),
        ("le_div_iff", "le_div_iff₀"),
        ("Fin.coe_ad", "Fin.val_add"),
    ],
)
def test_removed_name_is_matched_by_rewrite_spelling_or_successor(old, new):
    similar_names = [
        "Finset.coe_mul",
        "Fin.coe_mod",
        "Set.not_mem_empty'",
        "Int.coe_lcm_dvd",
        "le_div_iff'",
    ]
    successors = dict.fromkeys([new, "Fin.val_add", *similar_names]) | {
        "Fin.coe_add": "Fin.val_add"
    }
    successors |= {"lt_iff": "lt_iff'", "lt_iff'": None}
    assert NameIndex(successors.items()).find_similar(old)[0] == new


@pytest.mark.parametrize(
    ("problem_permission", "entry_fields", "expected"),
    [
        (True, {"proof_redistributable": True}, True),
        (True, {}, None),
        (None, {"proof_redistributable": True}, None),
        (True, {"proof_redistributable": False}, False),
        (False, {"proof_redistributable": True}, False),
        (True, {"proof_redistributable": True, "withheld_neighbors": ["secret"]}, False),
    ],
)
def test_corpus_proof_is_redistributable_only_if_every_source_is(
    problem_permission, entry_fields, expected
):
    entry = Entry(problem=Problem(id="t", redistributable=problem_permission), **entry_fields)
    assert proofs._combine_permissions(entry) is expected


def test_sql_filter_and_chunk_agree_on_what_is_redistributable(tmp_path):
    chunks = [
        Chunk(
            name=f"{kind} {module} {permission}",
            kind=kind,
            module=module,
            redistributable=permission,
        )
        for kind in ("theorem", "proof", "card")
        for module in ("Mathlib", "Init.Data", "MathlibExtras", "")
        for permission in (True, False, None)
    ]
    table = build_lexical_table(Settings(cache_directory=tmp_path), "proofs", chunks)
    selected = table.read_chunks(REDISTRIBUTABLE_SQL)
    assert selected == [chunk for chunk in chunks if chunk.is_redistributable]
    assert {chunk.name for chunk in selected if chunk.redistributable is None} == {
        "theorem Mathlib None",
        "theorem Init.Data None",
    }


def test_table_of_more_than_5000_rows_is_built_and_replaced(tmp_path):
    settings = Settings(cache_directory=tmp_path)
    chunks = [Chunk(name=f"p{n}", kind="proof", text=f"word{n}") for n in range(6000)]
    first = build_lexical_table(settings, "proofs", chunks)
    assert build_lexical_table(settings, "proofs", chunks).manifest == first.manifest
    second = build_lexical_table(settings, "proofs", chunks[:-1])
    assert first.read_rows(list(first.search_lexical(["5999"], 5))) == chunks[-1:]
    assert not second.search_lexical(["5999"], 5)


def test_approximate_search_finds_the_nearest_among_near_duplicates(tmp_path):
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(210, 32)), (100, 1)) + rng.normal(0, 0.3, (21000, 32))
    column = pa.FixedSizeListArray.from_arrays(vectors.astype("f4").ravel(), 32)
    data = pa.table({"name": ["n"] * 21000, "words": ["w"] * 21000, "vector": column})
    table = write_table(tmp_path, IndexManifest(embedder="e"), data)
    for query in rng.normal(size=(10, 32)).astype("f4"):
        exact = table.search_dense(query, 10, None, exact=True)
        assert list(table.search_dense(query, search.CHANNEL_DEPTH, None))[:10] == list(exact)


def test_manifest_is_stored_with_the_keys_of_format_1(tmp_path):
    table = write_table(tmp_path, IndexManifest(), pa.table({"name": ["n"], "words": ["w"]}))
    (path,) = tmp_path.glob("*.json")
    assert orjson.loads(path.read_bytes())["folder"] == table.manifest.subdirectory != ""
    assert Table.open(tmp_path).manifest == table.manifest
