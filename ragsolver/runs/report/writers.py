"""Builds a report, and writes its files."""

import base64
import gzip
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import orjson

from ragsolver.runs import run_directory
from ragsolver.runs.report import formats, statistics, tables
from ragsolver.runs.report.series import Series, group_series, load_series
from ragsolver.runs.report.statistics import Statistics
from ragsolver.runs.summary import escape_unprintable
from ragsolver.support.file_io import write_atomically

_MAX_ROWS_WITH_TRACES = 5000
_PAGE_FIELDS = (
    *("id", "sample", "status", "reason", "findings", "seconds", "message"),
    *("statement", "informal", "lean_code", "citations"),
)


class _TestCase(NamedTuple):
    name: str
    seconds: float
    outcome: str | None = None
    """`failure`, `error` or `skipped`; None if the test passed."""
    failure_type: str = ""
    body: str = ""


def _generate_test_cases(series: Series) -> Iterator[_TestCase]:
    for row in series.rows:
        name = f"{row.id} [{row.sample}]" if row.sample else row.id
        if series.is_passing(row):
            yield _TestCase(name, row.seconds)
            continue
        failure_type = next(iter(row.findings), row.reason or row.status)
        # An export has no `message`.
        parts = row.message or f"{row.status}: {failure_type}", row.statement, row.source
        outcome = "error" if row.status == "error" else "failure"
        yield _TestCase(name, row.seconds, outcome, failure_type, "\n\n".join(filter(None, parts)))
    for problem_id in (key for key, rows in series.rows_by_problem.items() if not rows):
        if series.run.is_complete or not series.problems[problem_id].row_count:
            yield _TestCase(problem_id, 0, "skipped", "no_proof", "the input has no proof of it")
        else:
            yield _TestCase(problem_id, 0, "error", "unfinished", "the run is unfinished")


def _render_junit(all_series: Sequence[Series]) -> bytes:
    root = ElementTree.Element("testsuites")
    for series in all_series:
        name, cases = escape_unprintable(series.name), list(_generate_test_cases(series))
        outcomes = Counter(case.outcome for case in cases)
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=name,
            tests=str(len(cases)),
            failures=str(outcomes["failure"]),
            errors=str(outcomes["error"]),
            skipped=str(outcomes["skipped"]),
        )
        for case in cases:
            attributes = {"name": escape_unprintable(case.name), "time": str(case.seconds)}
            element = ElementTree.SubElement(suite, "testcase", attributes, classname=name)
            if case.outcome:
                lines = list(map(escape_unprintable, case.body.split("\n")))
                ElementTree.SubElement(
                    element, case.outcome, type=case.failure_type, message=lines[0]
                ).text = "\n".join(lines)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _read_traces(series: Series) -> dict[str, str]:
    paths = {
        row.id: run_directory.get_trace_path(series.run.directory, row.id, row.config)
        for row in series.rows
    }
    return {
        problem_id: path.read_text("utf-8", "replace") if path.exists() else ""
        for problem_id, path in paths.items()
    }


def _render_page(report: Statistics, all_series: Sequence[Series]) -> bytes:
    rows = [
        [series.name, *(getattr(row, field) for field in _PAGE_FIELDS)]
        for series in all_series
        for row in series.rows
    ]
    has_traces = len(rows) <= _MAX_ROWS_WITH_TRACES
    page_data = {
        "series": {
            name: {key: series[key] for key in ("proved", "rate", "low", "high", "solves_by_time")}
            for name, series in tables.select_rated_series(report).items()
        },
        "tables": [table._asdict() for table in tables.build_tables(report)],
        "fields": ["series", *_PAGE_FIELDS],
        "rows": rows,
        "traces": {s.name: _read_traces(s) for s in all_series} if has_traces else None,
    }
    # Base64 has no character that is special in HTML.
    encoded_data = base64.b64encode(gzip.compress(orjson.dumps(page_data), 1, mtime=0))
    return Path(__file__).with_name("page.html").read_bytes().replace(b"@DATA@", encoded_data)


def _render_latex_tables(report: Statistics) -> bytes:
    """Each caption names the Lean version and the limits, for each series if they differ."""
    descriptions = {name: tables.describe_run(s["run"]) for name, s in report["series"].items()}
    caption = "; ".join(f"{name}: {description}" for name, description in descriptions.items())
    if len(distinct_descriptions := set(descriptions.values())) == 1:
        caption = distinct_descriptions.pop()
    return "\n".join(formats.render_latex(t, caption) for t in tables.build_tables(report)).encode()


def write_report(
    run_directories: Sequence[Path],
    output_directory: Path,
    *,
    baseline: Path | None = None,
    group_by: str | None = None,
) -> Statistics:
    """Write the report of `run_directories`, and return the content of its `report.json`."""
    all_series = load_series(run_directories)
    regressions = statistics.find_regressions(
        all_series, load_series([baseline]) if baseline else []
    )
    if group_by is not None:
        all_series = group_series(all_series, group_by)
    rated_series = [series for series in all_series if not series.is_audit]
    report = {
        "series": {s.name: statistics.compute_series_statistics(s) for s in all_series},
        "comparisons": statistics.compare_series(rated_series),
        "repeats": statistics.summarize_repeats(rated_series),
        "claims": statistics.check_claims(all_series),
        "regressions": regressions,
    }
    contents = {
        "report.json": orjson.dumps(report, option=orjson.OPT_INDENT_2),
        "report.md": "\n".join(map(formats.render_markdown, tables.build_tables(report))).encode(),
        "report.tex": _render_latex_tables(report),
        "summary.csv": formats.render_csv(tables.generate_rate_records(report)),
        "problems.csv": formats.render_csv(tables.generate_problem_records(report)),
        "junit.xml": _render_junit(all_series),
        "report.html": _render_page(report, all_series),
    }
    with run_directory.convert_write_errors(output_directory):
        output_directory.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            with write_atomically(output_directory / name) as stream:
                stream.write(content)
    return report
