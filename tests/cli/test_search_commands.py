"""`eval`, `audit` and `repair` as commands: gates, exit codes, files, traces and reports."""

import subprocess

import pytest

from tests.support.agent_scripts import SKELETON, STATEMENT, create_agent_script, create_critique
from tests.support.helpers import ROOT, read_rows, run_cli, write_rows

BUNDLED_ROWS = read_rows(ROOT / "data/problems.jsonl")


@pytest.fixture
def run_on_rows(tmp_path_factory):
    def run(command, rows, *args):
        directory = tmp_path_factory.mktemp(command)
        input_path = write_rows(directory / "rows.jsonl", rows)
        input_bytes = input_path.read_bytes()
        result = run_cli(command, input_path, "--workers", 1, *args, out=directory / "out")
        assert input_path.read_bytes() == input_bytes
        return result

    return run


def test_make_eval_settles_the_easy_problems_with_files_that_lean_accepts(tmp_path, plain_lean):
    easy_ids = " ".join(row["id"] for row in BUNDLED_ROWS if row["level"] == "easy")
    flags = f"ARGS=--no-cache --min-proved 17 --only {easy_ids}"
    command = ["make", "eval", f"OUT={tmp_path}", flags]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout
    assert "17 proved, 3 disproved" in process.stdout
    files = [row["lean_code"] for row in read_rows(tmp_path / "results.jsonl")]
    assert plain_lean("".join(f"namespace N{n}\n{text}end N{n}\n" for n, text in enumerate(files)))


def test_proofs_are_independent_of_the_order_of_problems(run_on_rows):
    rows = [row for row in BUNDLED_ROWS if row["level"] == "medium" and row["area"] == "algebra"]
    runs = [run_on_rows("eval", order).rows for order in (rows, rows[::-1])]
    forward, backward = ({row["id"]: row["lean_code"] for row in run} for run in runs)
    assert forward == backward
    assert all(forward.values())


def test_eval_exits_1_below_min_proved_with_a_custom_configuration(run_on_rows, tmp_path):
    (path := tmp_path / "tiny.toml").write_text('[[stages]]\nname = "auto"\neffort = 1\n')
    rows = [r for r in BUNDLED_ROWS if r["id"] in ("root_two_is_irrational", "gcd_of_two_years")]
    rows.append({"id": "bad", "statement": "theorem t : missing"})
    run = run_on_rows("eval", rows, "--config", path, "--min-proved", 2)
    assert run.code == 1
    assert "below --min-proved 2" in run.stderr
    assert sorted(row["status"] for row in run.rows) == ["invalid", "proved", "unsolved"]
    assert {row["config"] for row in run.rows} == {"tiny"}


def test_eval_exits_2_on_a_misspelt_configuration_key(run_on_rows, tmp_path):
    (path := tmp_path / "tiny.toml").write_text('[[stages]]\nname = "auto"\nefort = 1\n')
    run = run_on_rows("eval", BUNDLED_ROWS[:1], "--config", path)
    assert run.code == 2
    assert "efort" in run.stderr


def test_audit_exits_1_on_a_false_statement_and_reports_duplicates(run_on_rows):
    statements = [
        "theorem sound (a b : Nat) (h : b ≤ a) : a - b + b = a",
        "theorem same (x y : Nat) (k : y ≤ x) :\n  x - y + y = x",
        "theorem wrong (n : Nat) : n = 2",
    ]
    run = run_on_rows("audit", [{"statement": text} for text in statements], "--timeout", 10)
    assert run.code == 1
    findings = {row["id"]: row["findings"] for row in run.rows}
    assert findings == {"sound": [], "same": ["duplicate"], "wrong": ["false"]}


def test_audit_exits_0_on_a_lint_alone(run_on_rows):
    run = run_on_rows(
        "audit", [{"statement": "theorem t (a b : Nat) : a - b ≤ a"}], "--timeout", 10
    )
    assert (run.code, run.rows[0]["findings"]) == (0, ["nat_subtraction"])


def test_repair_writes_the_file_and_its_diff_and_exits_1_on_a_rejection(run_on_rows, plain_lean):
    rows = [
        {"id": "too_long", "statement": "theorem t : True", "proof": "trivial\nomega\nrfl"},
        {"id": "false", "proof": "theorem t (n : Nat) : n < 5 := by\n  omega\n"},
    ]
    run = run_on_rows("repair", rows)
    (path,) = (run.out / "repaired").glob("*.lean")
    assert run.code == 1
    assert path.name.startswith("too_long")
    assert plain_lean(path.read_text())
    assert "\n-  omega\n-  rfl\n" in path.with_suffix(".diff").read_text()


def test_citation_ids_are_stable_and_a_missing_lemma_is_retrieved(
    run_on_rows, endpoint, indexed_home, tmp_path
):
    proof = "exact ⟨Nat.lt_succ_of_le h, Nat.mul_le_mul_right b h⟩"
    critique = create_critique("retry", "Nat.lt_succ_of_le'")
    endpoint.script = create_agent_script(SKELETON, proof, critique=critique)
    path = tmp_path / "cited.toml"
    path.write_text('retrieval = ["lemmas"]\nstages = [{ name = "agents" }]\nagents.close = false')

    run = run_on_rows("eval", [{"statement": STATEMENT}], "--config", path, *endpoint.flags)

    (row,) = run.rows
    hits = {hit for event in run.read_events("search") for hit in event["hits"].items()}
    assert len(hits) == len(dict(hits)) == len({name for _, name in hits})
    use_by_name = {citation.split()[2]: citation.split()[1] for citation in row["citations"]}
    assert use_by_name["Nat.lt_succ_of_le"] == "used_in_proof"
    assert row["second_search"] == "used"
    assert row["citations"][0].split()[1] in ("used_in_sketch", "used_in_proof")
    assert "consulted" in use_by_name.values()
    assert "Init/Prelude.html#Nat.lt_succ_of_le" in str(row["citations"])
    assert "precision" in run_cli("report", run.out).stdout


def test_informal_proof_is_unverified_and_reported_if_false(run_on_rows, endpoint):
    endpoint.script = {"Argument": [{"proof": "Clearly.", "is_correct": True}]}
    rows = [{"statement": STATEMENT}, {"id": "false", "statement": "theorem f : 1 = 2"}]
    run = run_on_rows("eval", rows, "--config", "baseline_b", "--config", "auto", *endpoint.flags)
    assert [r["status"] for r in run.rows if r["config"] == "baseline_b"] == ["unverified"] * 2
    assert "baseline_b 2 1: false 1: false" in " ".join(run_cli("report", run.out).stdout.split())
