"""No verdict depends on what a worker or a cache has seen before."""

import sqlite3
from contextlib import closing
from itertools import permutations

import pytest

from ragsolver import Problem
from ragsolver.checking.cache import CheckerCache
from ragsolver.checking.checker import Checker
from ragsolver.support.deadline import Deadline
from tests.support.cases import CASES_DIRECTORY, TRUE
from tests.support.helpers import read_rows

# Lean's hash of these two literals is the same.
FIRST_LITERAL, SECOND_LITERAL = '"paddingĲn5ĔäĲn5Ĕä"', '"paddingĲ+O_zk3Ĳ+O_zk3"'
LARGE_PROPOSITION = "∀ a < 2, ∀ b < 2, ∀ c < 2, a + b + c < 9" + " ∧ a + b + c < 9" * 60
RAISE_LIMIT = "set_option synthInstance.maxSize 2000 in"


def get_statuses(checker, problem, proofs):
    return [checker.check_proof(problem, proof).status for proof in proofs]


def test_helper_of_one_proof_is_unknown_to_the_next(checker):
    problem = Problem(id="t", statement=TRUE)
    helper = "theorem h (a b : Nat) : a + b = b + a := by omega\n"
    assert checker.check_proof(problem, f"{helper}{TRUE} := h a b").status == "proved"
    assert checker.check_proof(problem, f"{TRUE} := h a b").reason == "unknown_name"


def test_candidates_that_share_blocks_get_their_own_verdicts(checker):
    statement = "theorem t (a b : Nat) (h : a % 7 = 3) (k : b = 14 * a + a) : b % 7 = 3"
    shared = "have s : (14 * a + a) % 7 = 3 := by\n  clear k\n  omega\n"
    expected = {
        f"{shared}rfl": "rejected",
        f"{shared}exact h": "rejected",
        f"{shared}exact k ▸ s": "proved",
        f"{shared}rw [k, s]": "proved",
        f"clear h\n{shared}exact k ▸ s": "rejected",
        f"rename b = _ => e\n{shared}exact e ▸ s": "rejected",
        f"{shared}omega": "proved",
    }
    statuses = get_statuses(checker, Problem(id="t", statement=statement), expected)
    assert statuses == list(expected.values())


def test_cached_block_is_not_used_without_its_universe(worker_set):
    for rows in permutations(read_rows(CASES_DIRECTORY / "runs/order_universe.jsonl")):
        checker = Checker(worker_set, CheckerCache(None), Deadline(60))
        verdicts = {row["id"]: checker.check_proof(Problem(**row), row["proof"]) for row in rows}
        statuses = {name: verdict.status for name, verdict in verdicts.items()}
        assert statuses == {"u1": "proved", "u2": "proved", "u3": "rejected"}


def test_cached_block_is_not_used_in_another_namespace(checker):
    block = "by\n  have h : ∀ l : List Nat, (l ++ []).length = l.length := by\n    intro l\n    simp only [append_nil]\n  trivial"
    proofs = [
        f"theorem {name} : True := {block}{' ' * n}"
        for n, name in enumerate(["List.t"] * 3 + ["t"] * 2)
    ]
    assert get_statuses(checker, Problem(id="file"), proofs) == ["proved"] * 3 + ["rejected"] * 2


def test_literals_have_the_same_hash(plain_lean):
    assert plain_lean(f'#guard hash r#"{FIRST_LITERAL}"# == hash r#"{SECOND_LITERAL}"#')


@pytest.mark.parametrize("is_bare", [False, True])
def test_header_is_not_taken_for_one_with_the_same_hash(checker, is_bare):
    def get_status(value):
        header, statement = f"def s := {value}\n", f"theorem t : s = {FIRST_LITERAL}"
        problem = (
            Problem(id="t") if is_bare else Problem(id="t", header=header, statement=statement)
        )
        return checker.check_proof(problem, f"{header}{statement} := rfl").status

    assert [get_status(FIRST_LITERAL), get_status(SECOND_LITERAL)] == ["proved", "rejected"]


def test_signature_is_not_taken_for_one_with_the_same_hash(checker):
    problem = Problem(id="t", statement=f"theorem t : {FIRST_LITERAL} = {FIRST_LITERAL}")
    proof = f"theorem t : {FIRST_LITERAL} = {SECOND_LITERAL} := rfl"
    assert checker.check_proof(problem, proof).status == "rejected"


def test_header_is_parsed_again_where_later_text_continues_it(checker):
    commands = "".join(f"def d{n} := {n}\n" for n in range(4)) + "def k := 1\n"
    for continuation, status in (("", "proved"), ("  + 1\n", "rejected"), ("-- + 1\n", "proved")):
        problem = Problem(id="t", header=commands + continuation, statement="theorem t : k = 1")
        assert checker.check_proof(problem, "rfl").status == status


def test_answer_is_read_again_when_only_its_comment_changes(checker):
    for answer, status in (("1", "proved"), ("2", "rejected"), ("1", "proved")):
        header = f"abbrev t_solution : Nat := sorry\n-- {answer}\nopen Nat\nopen List\nopen Int\n"
        problem = Problem(id="t", header=header, statement="theorem t : t_solution = 1")
        assert checker.check_proof(problem, "rfl").status == status


@pytest.mark.parametrize(
    ("header", "proof_with_option"),
    [
        ("", f"{RAISE_LIMIT} decide"),
        (
            f'set_option quotPrecheck false\nnotation "raised" => by {RAISE_LIMIT} decide\n',
            "exact raised",
        ),
    ],
    ids=["written", "in a notation"],
)
def test_cached_instances_respect_the_options_of_a_proof(checker, header, proof_with_option):
    statement = f"theorem t : {LARGE_PROPOSITION}"
    problem = Problem(id="t", header=f"{header}open List\n", statement=statement)
    statuses = get_statuses(checker, problem, ["try decide\nskip", proof_with_option, "decide"])
    assert statuses == ["rejected", "proved", "rejected"]


def test_options_of_one_problem_do_not_change_how_the_next_is_read(checker):
    def get_status(prefix):
        block = f"have : {LARGE_PROPOSITION} := by {prefix} decide\n  exact True"
        problem = Problem(id="t", header="open Int\n", statement=f"theorem t : (by\n  {block})")
        return checker.check_proof(problem, "trivial").status

    assert [get_status(RAISE_LIMIT), get_status("")] == ["proved", "invalid"]


def test_timeout_of_a_statement_is_not_cached(worker_set):
    cache = CheckerCache(None)
    problem = Problem(id="t", statement="theorem t : (by sleep 300; exact True)")
    verdicts = [
        Checker(worker_set, cache, Deadline(seconds)).check_proof(problem, "trivial")
        for seconds in (0.05, 60)
    ]
    assert [verdict.status for verdict in verdicts] == ["timeout", "proved"]


def test_failure_to_import_is_not_cached(worker_set, tmp_path):
    checker = Checker(worker_set, CheckerCache(tmp_path / "cache"), Deadline(60))
    problem = Problem(id="t", header="import Gone", statement=TRUE)
    assert checker.check_proof(problem, "omega").reason == "import"
    assert count_entries(tmp_path / "cache") == 0


def test_damaged_verdict_is_computed_again(worker_set, tmp_path):
    def check_proof():
        checker = Checker(worker_set, CheckerCache(tmp_path / "cache"), Deadline(60))
        return checker.check_proof(Problem(id="t", statement=TRUE), "omega")

    verdict = check_proof()
    assert count_entries(tmp_path / "cache") == 1
    with closing(sqlite3.connect(tmp_path / "cache")) as database, database:
        database.execute("UPDATE entries SET value = x'7b2273'")
    assert check_proof() == verdict


def count_entries(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM entries").fetchone()[0]
