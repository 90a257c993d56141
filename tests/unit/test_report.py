import csv
from itertools import combinations
from xml.etree import ElementTree

import orjson
import pytest
from scipy.stats import binomtest

from ragsolver.errors import UsageError
from ragsolver.records import SelectedProblem
from ragsolver.runs.report import formats, statistics, tables
from ragsolver.runs.report.writers import write_report
from tests.support.stored_runs import create_row, write_run

MARKUP_ID = "</script><img src=x onerror=alert(1)>|[a](b)\x1b"


def create_samples(problem_id, outcomes, **fields):
    """Return a row for each character of `outcomes`: `+` is proved, and `-` is rejected."""
    statuses = {"+": "proved", "-": "rejected", "!": "error"}
    return [create_row(problem_id, statuses[outcome], **fields) for outcome in outcomes]


@pytest.fixture
def create_report(tmp_path):
    def create(rows, unattempted=(), group_by=None, **manifest_fields):
        run = write_run(tmp_path / "run", rows, unattempted, **manifest_fields)
        return write_report([run], tmp_path / "report", group_by=group_by)

    return create


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def read_junit_outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): next(iter(case), None) for case in cases}


@pytest.mark.parametrize(("successes", "trials"), [(9, 60), (0, 5), (5, 5), (1, 1), (500, 1000)])
def test_wilson_interval_equals_that_of_scipy(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    interval = statistics.compute_wilson_interval(successes, trials)
    assert (interval["low"], interval["high"]) == pytest.approx(tuple(expected))


def test_wilson_interval_has_its_published_value():
    interval = statistics.compute_wilson_interval(9, 60)
    assert (round(interval["low"], 3), round(interval["high"], 3)) == (0.081, 0.261)


@pytest.mark.parametrize(
    ("first_only", "second_only", "expected"),
    [(13, 0, 0.000244), (7, 2, 0.1797), (2, 7, 0.1797), (0, 0, 1), (3, 3, 1)],
)
def test_mcnemar_p_has_its_known_values(first_only, second_only, expected):
    assert statistics.compute_mcnemar_p(first_only, second_only) == pytest.approx(expected, 1e-3)


def test_pass_at_k_equals_the_fraction_of_subsets_with_a_success():
    for successes in range(7):
        for k in range(1, 7):
            subsets = list(combinations([index < successes for index in range(6)], k))
            expected = sum(map(any, subsets)) / len(subsets)
            assert statistics.estimate_pass_at_k(k, 6, successes) == pytest.approx(expected)


def test_bootstrap_interval_of_many_values_has_the_normal_width():
    mean = statistics.estimate_mean([0, 1] * 50_000)
    assert mean["high"] - mean["low"] == pytest.approx(2 * 1.96 * 0.5 / 100_000**0.5, rel=0.1)


def test_rates_count_unattempted_problems_and_no_proof_without_a_problem(create_report, tmp_path):
    rows = [*create_samples("a", "+-+-"), create_row("stray", "invalid", reason="no_problem")]
    unattempted = [SelectedProblem(id=name, row_count=0) for name in "bc"]
    series = create_report(rows, unattempted)["series"]["verify"]

    assert (series["proved"], series["problems"], series["not_attempted"]) == (1, 3, 2)
    assert series["pass_at"] == pytest.approx({"1": 1 / 6, "2": 5 / 18, "4": 1 / 3})
    outcomes = read_junit_outcomes(tmp_path / "report/junit.xml")
    assert (outcomes["b"].tag, outcomes["stray"].tag) == ("skipped", "failure")


def test_pass_at_k_is_given_by_split_for_unequal_sample_counts(create_report, tmp_path):
    rows = [
        *create_samples("a", "+---", split="test"),
        *create_samples("b", "--", split="test"),
        *create_samples("c", "-+", split="valid"),
    ]
    series = create_report(rows)["series"]["verify"]

    test_split = series["strata"]["split"]["test"]
    assert test_split["pass_at"] == {"1": 0.125, "2": 0.25, "4": 0.5}
    assert test_split["pass_at_intervals"]["4"] == {
        "low": test_split["low"],
        "high": test_split["high"],
        "problems_with_fewer_samples": 1,
    }
    assert series["pass_at"]["4"] == pytest.approx(2 / 3)
    summary = {(row["split"], row["k"]): row for row in read_csv(tmp_path / "report/summary.csv")}
    record = summary["valid", "1"]
    assert float(record["low"]) < float(record["pass_at_k"]) == 0.5 < float(record["high"])
    assert (record["lean"], record["timeout"], record["memory"]) == ("4.99.0", "60.0", "4096")
    problems = read_csv(tmp_path / "report/problems.csv")
    counts = {row["id"]: (row["successes"], row["samples"]) for row in problems}
    assert counts == {"a": ("1", "4"), "b": ("0", "2"), "c": ("1", "2")}


def test_unfinished_sample_is_not_a_failed_sample(create_report):
    assert create_report(create_samples("a", "+!"))["series"]["verify"]["pass_at"] == {"1": 1}


def test_pass_at_k_of_eval_uses_the_provers_samples(create_report):
    rows = [
        create_row("sampled", samples=4, samples_proved=1),
        create_row("proved_before_sampling"),
        create_row("invalid", "invalid"),
        create_row("unsolved", "unsolved", samples=4, samples_proved=0),
    ]
    series = create_report(rows, command="eval")["series"]["verify"]
    assert series["pass_at"] == {"1": 1.25 / 4, "2": 1.5 / 4, "4": 2 / 4}


def test_unfinished_run_is_labelled_and_fails_in_junit(create_report, tmp_path):
    series = create_report([create_row("a")], [SelectedProblem(id="b")])["series"]["verify"]
    assert (series["proved"], series["problems"]) == (1, 2)
    assert "unfinished" in (tmp_path / "report/report.tex").read_text()
    assert read_junit_outcomes(tmp_path / "report/junit.xml")["b"].tag == "error"


def test_run_with_no_counted_problem_has_a_report(create_report):
    series = create_report([create_row("stray", "invalid", reason="no_problem")])["series"]
    assert (series["verify"]["proved"], series["verify"]["problems"]) == (0, 0)


def test_each_checkpoint_is_rated_on_all_problems(create_report):
    rows = [
        *create_samples("a", "+-", metadata={"checkpoint": 200}),
        *create_samples("a", "++", metadata={"checkpoint": 1000}),
        *create_samples("b", "+-", metadata={"checkpoint": 1000}),
    ]
    report = create_report(rows, group_by="checkpoint")

    rates = [
        (n, s["proved"], s["problems"], s["pass_at"]["1"]) for n, s in report["series"].items()
    ]
    assert rates == [("verify checkpoint=200", 1, 2, 0.25), ("verify checkpoint=1000", 2, 2, 0.75)]
    assert report["comparisons"][0]["second_only"] == 1
    assert report["repeats"] == []


def test_single_checkpoint_counts_unattempted_problems(create_report):
    rows = create_samples("a", "+", metadata={"checkpoint": "last"})
    report = create_report(rows, [SelectedProblem(id="b", row_count=0)], group_by="checkpoint")
    assert report["series"]["verify checkpoint=last"]["problems"] == 2


def test_column_with_one_value_for_each_problem_partitions_the_problems(create_report):
    rows = [
        *create_samples("a", "+-", metadata={"topic": "sets"}),
        *create_samples("b", "--", metadata={"topic": "sets"}),
        *create_samples("c", "+"),
    ]
    report = create_report(rows, group_by="topic")
    rates = {name: (s["proved"], s["problems"]) for name, s in report["series"].items()}
    assert rates == {"verify topic=sets": (1, 2), "verify topic=(none)": (1, 1)}


def test_unknown_group_column_is_refused_with_the_known_ones(create_report):
    with pytest.raises(UsageError, match="no row has the column step.*checkpoint"):
        create_report([create_row("a", metadata={"checkpoint": 1})], group_by="step")


def test_failures_by_honest_sorry_and_truncation_are_incomplete(create_report):
    rows = [
        create_row("a", "rejected", reason="sorry"),
        create_row("b", "rejected", reason="syntax", message="unexpected end of input"),
        create_row("c", "rejected", reason="axiom"),
    ]
    failures = create_report(rows)["series"]["verify"]["failures"]
    causes = {failure["reason"]: failure["cause"] for failure in failures}
    assert causes == {"sorry": "incomplete", "syntax": "incomplete", "axiom": "cheat"}


def test_audit_report_lists_findings_and_fails_defective_statements(create_report, tmp_path):
    rows = [
        create_row("clean", "unsolved"),
        create_row("slow", "timeout", reason="timeout"),
        create_row("suspicious", "unsolved", findings=["nat_subtraction"]),
        create_row("false", "disproved", findings=["false", "nat_subtraction"]),
        create_row("vacuous", "proved", findings=["vacuous"]),
        create_row("shadowing", "unsolved", findings=["shadowing"]),
        create_row("broken", "invalid", reason="syntax", findings=["does_not_elaborate"]),
    ]
    report = create_report(rows, command="audit")

    by_title = {table.title: table.rows for table in tables.build_tables(report)}
    assert "Problems proved" not in by_title
    assert by_title["Statements audited"] == [["verify", "7", "4", "5", "0"]]
    assert ["verify", "nat_subtraction", "2"] in by_title["Findings"]
    assert ["verify", "false", "false, nat_subtraction"] in by_title["Findings by problem"]
    outcomes = read_junit_outcomes(tmp_path / "report/junit.xml")
    failures = {name: item.get("type") for name, item in outcomes.items() if item is not None}
    assert failures == {
        **{name: name for name in ("false", "vacuous", "shadowing")},
        "broken": "does_not_elaborate",
    }


def test_audit_regression_is_a_new_defect(tmp_path):
    vacuous, clean = {"status": "proved", "findings": ["vacuous"]}, {"status": "unsolved"}
    old_rows = [create_row("fixed", **vacuous), create_row("broken", **clean)]
    new_rows = [create_row("fixed", **clean), create_row("broken", **vacuous)]
    old = write_run(tmp_path / "old", old_rows, command="audit")
    new = write_run(tmp_path / "new", new_rows, command="audit")
    regressions = write_report([new], tmp_path / "report", baseline=old)["regressions"]
    assert [(item["id"], item["now"]) for item in regressions] == [("broken", "vacuous")]


def test_junit_failure_has_the_whole_message_as_its_body(create_report, tmp_path):
    rows = [
        create_row("a", "rejected", reason="unsolved_goals", message="goals\n⊢ 1 < 2\0"),
        create_row("b", "rejected", reason="sorry"),
    ]
    create_report(rows)
    outcomes = read_junit_outcomes(tmp_path / "report/junit.xml")
    assert outcomes["a"].attrib == {"type": "unsolved_goals", "message": "goals"}
    assert outcomes["a"].text == "goals\n⊢ 1 < 2\\x00"
    assert outcomes["b"].text == "rejected: sorry"


def test_runs_are_compared_and_regressions_are_named(tmp_path):
    old_rows = [create_row(MARKUP_ID), create_row("b"), create_row("c", "rejected")]
    new_rows = [create_row(MARKUP_ID, "rejected"), create_row("b"), create_row("c")]
    old = write_run(tmp_path / "old", [*old_rows, create_row("dropped")])
    new = write_run(tmp_path / "new", new_rows)
    write_report([new, old], tmp_path / "report", baseline=old)

    report = orjson.loads((tmp_path / "report/report.json").read_bytes())
    regressions = [(item["id"], item["now"]) for item in report["regressions"]]
    assert regressions == [(MARKUP_ID, "rejected"), ("dropped", "missing")]
    (pair,) = report["comparisons"]
    assert (pair["shared"], pair["first_only"], pair["second_only"], pair["p"]) == (3, 1, 1, 1)
    assert "\x1b" not in "".join(map(formats.render_text, tables.build_tables(report)))
    for name in ("report.md", "report.html"):
        assert "<img" not in (tmp_path / "report" / name).read_text()


def test_baseline_with_a_configuration_that_no_run_has_is_refused(tmp_path):
    old = write_run(tmp_path / "old", [create_row("a", config=name) for name in ("auto", "full")])
    new = write_run(tmp_path / "new", [create_row("a", config="auto")])
    with pytest.raises(UsageError, match="no run has: full"):
        write_report([new], tmp_path / "report", baseline=old)


def test_csv_cells_are_not_formulas(create_report, tmp_path):
    ids = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "\r=1", 'a,"b"', "ℕ"]
    create_report([create_row(problem_id) for problem_id in ids])
    cells = [row["id"] for row in read_csv(tmp_path / "report/problems.csv")]
    assert cells == ["'=1+1", "'+cmd", "'-2+3", "'@SUM(A1)", "\\t=1", "\\r=1", 'a,"b"', "ℕ"]


def test_latex_escapes_text_and_names_the_version_and_limits(create_report, tmp_path):
    create_report([create_row("a", config="[x]_1", split=r"\input{/etc/x} & 5% $é")])
    latex = (tmp_path / "report/report.tex").read_text("ascii")
    assert r"\caption{By split. Lean 4.99.0, library core, timeout 60 s, memory 4096 MiB.}" in latex
    assert r"{}[x]\_1" in latex
    assert r"{\textbackslash}input\{/etc/x\} \& 5\% \$\'e" in latex
