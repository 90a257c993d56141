"""`report` and `publish` on the runs that the other commands write."""

from xml.etree import ElementTree

import orjson

from tests.support.helpers import run_cli, write_rows

PROBLEMS = [
    {"id": "a", "statement": "theorem a (n : Nat) : n + 0 = n", "redistributable": True},
    {"id": "pub", "statement": "theorem pub (n : Nat) : 0 + n = n", "redistributable": True},
    {"id": "hidden", "statement": "theorem hidden (secret_a : Nat) : secret_a ≤ secret_a + 1"},
    {"id": "unattempted", "statement": "theorem unattempted : 1 < 2", "redistributable": True},
]


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_text() for path in paths}


def run_publish(run_directory, export_directory, *flags, **options):
    return run_cli("publish", run_directory, "--out", export_directory, *flags, **options)


def load_series(run_directory):
    report = orjson.loads((run_directory / "report/report.json").read_bytes())
    (series,) = report["series"].values()
    return series


def test_report_counts_all_problems_and_groups_by_a_column(tmp_path):
    problems = write_rows(tmp_path / "problems.jsonl", PROBLEMS[:3])
    proofs = [{"id": "a", "proof": text, "step": 1} for text in ("simp", "sorry", "rfl", "skip")]
    proofs_path, run = write_rows(tmp_path / "proofs.jsonl", proofs), tmp_path / "run"
    run_cli("verify", proofs_path, "--problems", problems, out=run)
    result = run_cli("report", run, "--group-by", "step", "--baseline", run)

    assert result.code == 0
    assert "verify step=1" in result.stdout
    assert "1 of 3" in result.stdout
    assert load_series(run)["pass_at"]["4"] == 1 / 3
    failures = ElementTree.parse(run / "report/junit.xml").iter("failure")
    assert sorted(failure.get("type") for failure in failures) == ["sorry", "unsolved_goals"]


def test_report_exits_1_if_one_of_two_files_with_the_same_name_regresses(tmp_path):
    for name, second_proof in (("old", "rfl"), ("new", "sorry")):
        for directory, proof in (("A", "rfl"), ("B", second_proof)):
            (tmp_path / name / directory).mkdir(parents=True)
            code = f"theorem {directory} : 1 + 1 = 2 := {proof}"
            (tmp_path / name / directory / "Basic.lean").write_text(code)
        run_cli("verify", tmp_path / name, out=tmp_path / f"{name}_run")
    result = run_cli("report", tmp_path / "new_run", "--baseline", tmp_path / "old_run")

    assert result.code == 1
    assert "No longer proved" in result.stdout
    assert "1 of 2" in result.stdout


def test_junit_of_an_audit_fails_broken_false_and_vacuous_statements(batch):
    statements = {
        "clean": "(a b : Nat) (h : a < b) : a + 1 ≤ b",
        "untrue": "(n : Nat) : n - 1 + 1 = n",
        "vacuous": "(x : Int) (h1 : 3 < x) (h2 : x < 2) : x = 100",
        "broken": "(n : Nat) : Missing.value = n",
    }
    rows = [{"statement": f"theorem {name} {text}"} for name, text in statements.items()]
    run = batch("audit", rows, "--timeout", 5).out

    assert "Findings by problem" in run_cli("report", run).stdout
    cases = ElementTree.parse(run / "report/junit.xml").iterfind(".//testcase[failure]")
    assert {case.get("name") for case in cases} == {"untrue", "vacuous", "broken"}


def test_export_has_no_private_proof_neighbor_or_file_name_and_can_be_confirmed(tmp_path):
    problems, proofs = write_rows(tmp_path / "problems.jsonl", PROBLEMS), tmp_path / "unreleased"
    proofs.mkdir()
    private_proof = {"id": "a", "proof": "-- CONFIDENTIAL\n  simp", "redistributable": False}
    (proofs / "exam.jsonl").write_bytes(orjson.dumps(private_proof) + b'\n{"id":"b", broken\n')
    code = "".join(f"{problem['statement']} := by omega\n" for problem in PROBLEMS[1:3])
    (proofs / "both.lean").write_text(code)
    run, export = tmp_path / "run", tmp_path / "export"
    run_cli("verify", proofs, "--problems", problems, out=run)
    run_files = read_files(run)

    dry_run = run_publish(run, export, "--dry-run")
    assert "without text and proof: hidden" in dry_run.stdout
    assert "without proof: a (sample 0): the proof is marked" in dry_run.stdout
    assert not export.exists()

    assert run_publish(run, export).code == 0
    assert read_files(run) == run_files
    for text in ("CONFIDENTIAL", "secret_a", "unreleased", "exam", "both", str(tmp_path)):
        assert text not in str(read_files(export))

    assert "3 of 4" in run_cli("report", export).stdout
    recheck = run_cli("verify", export, out=tmp_path / "recheck")
    assert (recheck.code, list(recheck.by_id)) == (0, ["pub"])
    (proof_path,) = (export / "proofs").iterdir()
    proof_path.write_text("sorry")
    altered = run_cli("verify", export, out=tmp_path / "altered")
    assert altered.code == 2
    assert proof_path.name in altered.stderr


def test_publish_and_verify_say_that_every_proof_is_withheld(batch, tmp_path):
    run = batch("eval", [{"statement": "theorem t : 1 < 2"}]).out
    published = run_publish(run, tmp_path / "export")
    recheck = run_cli("verify", tmp_path / "export", out=tmp_path / "recheck")

    for result in (published, recheck):
        assert result.code == 0
        assert "every proof is withheld" in result.stdout
        assert "--redistributable" in result.stdout


def test_repaired_private_proof_stays_withheld_also_after_a_recheck(batch, tmp_path):
    problems = write_rows(tmp_path / "problems.jsonl", PROBLEMS[:1])
    proof = {"id": "a", "proof": "-- CONFIDENTIAL\n  exact missing", "redistributable": False}
    repair = batch("repair", [proof], "--problems", problems)
    recheck = run_cli("verify", repair.out, out=tmp_path / "recheck")

    for index, result in enumerate((repair, recheck)):
        assert result.by_id["a"]["status"] == "proved"
        assert "1 rows and 0 proofs" in run_publish(result.out, tmp_path / f"export{index}").stdout


def test_publish_writes_nothing_if_a_proof_holds_the_api_key(batch, tmp_path):
    run = batch("verify", [PROBLEMS[0] | {"proof": "-- key-123\nomega"}]).out
    result = run_publish(run, tmp_path / "export", env={"RAGSOLVER_API_KEY": "key-123"})

    assert result.code == 2
    assert "the API key" in result.stderr
    assert not (tmp_path / "export").exists()
