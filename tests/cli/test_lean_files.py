"""`.lean` files as proofs and as problems, through the command line."""

import orjson

from tests.support.cases import CASES_DIRECTORY
from tests.support.helpers import run_cli

INPUTS = CASES_DIRECTORY / "runs"


def test_bare_files_are_never_read_as_markdown_and_each_gets_a_row(tmp_path):
    result = run_cli("verify", INPUTS / "bare", INPUTS / "left_sorry.lean", out=tmp_path)
    assert result.code == 1
    assert {name: row["reason"] for name, row in result.by_id.items()} == {
        "def_sorry": "sorry",
        "doc_fence": "sorry",
        "good": None,
        "left_sorry": "sorry",
        "unclosed_comment": "syntax",
    }
    assert "`main_result`" in result.by_id["def_sorry"]["message"]
    assert "`free`" in result.by_id["left_sorry"]["message"]
    assert orjson.loads((tmp_path / "run.json").read_bytes())["screen"] is True


def test_file_with_a_fence_in_a_comment_proves_its_problem(tmp_path):
    problems = INPUTS / "bench.jsonl"
    assert run_cli("verify", INPUTS / "fence_good", "--problems", problems, out=tmp_path).code == 0


def test_answer_to_an_open_hole_is_recorded(tmp_path):
    result = run_cli(
        "verify", INPUTS / "hole_ans", "--problems", INPUTS / "hole.lean", out=tmp_path
    )
    assert [(row["status"], row["answer"]) for row in result.rows] == [("proved", "42")]
