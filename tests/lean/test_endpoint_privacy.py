"""What reaches an endpoint, by a loopback server that records every request."""

import orjson
import pytest

from ragsolver import Problem, Settings
from ragsolver.retrieval.pdf.store import Card, Document, save_document
from ragsolver.retrieval.proofs import load_proof_chunks
from ragsolver.retrieval.search import search_corpora
from ragsolver.retrieval.table import Chunk
from tests.support.corpora import build_lexical_table
from tests.support.helpers import write_rows
from tests.support.stages import replay_samples, select_endpoint

PROBLEM = Problem(id="t", statement="theorem t (n : Nat) : Nat.gcd n 6 = n", informal="gcd")
PERMISSIONS = {
    "public_proof": {"redistributable": True},
    "secret_unmarked_proof": {},
    "secret_private_proof": {"redistributable": False},
}
SUBGOAL = {"statement": "gcd", "lean_hint": "", "queries": ["gcd"], "area": ""}
SCRIPT = {
    "Plan": [{"strategy": "gcd", "subgoals": [SUBGOAL]}],
    "Sketch": [{"sketch": "gcd", "citations": []}],
    "Tactics": [{"tactics": "sorry"}],
    "Fillings": [{"fillings": []}],
    "Critique": [{"error_type": "missing_lemma", "missing_identifiers": ["gcd_lemm"], "action": "retry", "feedback": ""}],
}  # fmt: skip
CONFIGURATION = """
retrieval = ["proofs", "lemmas", "premises"]
stages = [{ name = "rag_proofs" }, { name = "agents" }]
[agents]
attempts = 2
close = false
"""
SECRETS = ["secret_unmarked_proof", "secret_private_proof", "secret_card", "secret_gcd_lemma"]


@pytest.fixture(scope="module")
def settings(tmp_path_factory, environment):
    """A home in which each corpus has redistributable text and private text."""
    directory = tmp_path_factory.mktemp("home")
    settings = Settings(cache_directory=directory)
    modules = {"public_gcd_lemma": "Init.Data", "secret_gcd_lemma": "Shop", "Nat.gcd_hint": "Init"}
    declarations = [
        Chunk(
            name=name,
            kind="theorem",
            module=module,
            text="x = x" if "hint" in name else "gcd n m = n",
        )
        for name, module in modules.items()
    ]
    build_lexical_table(settings, "declarations", declarations, environment.pins.library_pins)
    rows = [
        {"id": name, "statement": f"theorem {name} (a b c : Int) : Int.gcd a (b * c) ≥ {index}", "proof": "exact secret_gcd_lemma" if "secret" in name else "simp", **permission}
        for index, (name, permission) in enumerate(PERMISSIONS.items())
    ]  # fmt: skip
    build_lexical_table(
        settings, "proofs", load_proof_chunks([write_rows(directory / "p.jsonl", rows)])
    )
    for key in ("public", "secret"):
        card = Card(item="1", section="", pages=[1], problem=f"gcd {key}_card", solution="", solution_pages=[], figures=[])  # fmt: skip
        document = Document(key=key, title="", authors="", year=None, license=None, redistributable=key == "public", sha256="", cards=[card])  # fmt: skip
        save_document(settings, document, directory, replace=False)
    return settings


@pytest.fixture
def run_agents(solver, settings, endpoint, configuration, monkeypatch):
    """Return the text of all requests to the endpoint, and of the local prover's prompts."""
    monkeypatch.setattr("ragsolver.strategies.citations.search_corpora", search_all_rows)

    def run(problem=PROBLEM, **options):
        endpoint.script, prompts = SCRIPT, []
        config, selection = configuration(CONFIGURATION), select_endpoint(endpoint)
        replay_samples(
            solver, settings, prompts.append, config, problem, selection=selection, **options
        )
        return orjson.dumps(endpoint.requests).decode(), "".join(prompts)

    return run


def search_all_rows(corpora, queries, mode, count, search_filter):
    """Raise `count`, so that only the filter can keep a row from the endpoint."""
    return search_corpora(corpora, queries, mode, 100, search_filter)


def test_only_redistributable_text_reaches_the_endpoint(run_agents, endpoint):
    requests, prover_prompts = run_agents()
    assert set(endpoint.contracts) == set(SCRIPT)
    assert "secret" not in requests
    assert all(name in requests for name in ("public_proof", "public_card", "public_gcd_lemma"))
    # A local sample may quote its prompt, and its goals are sent later.
    assert "public_proof" in prover_prompts
    assert "secret" not in prover_prompts


def test_send_private_sends_every_corpus(run_agents):
    requests, _ = run_agents(send_private=True)
    assert [name for name in SECRETS if name in requests] == SECRETS


def test_private_problem_sends_nothing_and_may_use_private_proofs_locally(run_agents):
    requests, prover_prompts = run_agents(PROBLEM.model_copy(update={"redistributable": False}))
    assert requests == "[]"
    assert "secret_unmarked_proof" in prover_prompts
