"""The statistics of a report as tables, which every output format shows."""

from collections.abc import Iterator
from typing import NamedTuple

from ragsolver.runs.report.statistics import STRATUM_FIELDS, Statistics
from ragsolver.runs.summary import escape_unprintable

_RATE_COLUMNS = ("proved", "rate", "95% interval")
_COUNT_TABLES = {
    "findings": ("Findings", "finding", "problems"),
    "by_stage": ("By stage", "stage", "proofs"),
    "by_attempt": ("By attempt", "attempt", "proofs"),
    "error_types": ("Errors that the critic found", "type", "rows"),
    "unknown_names": ("Names that do not exist", "name", "rows"),
    "missed_lemmas": ("Lemmas needed and not retrieved", "name", "rows"),
}
_RUN_COLUMNS = ("lean", "library", "timeout", "memory", "is_complete")


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def _format_interval(interval: Statistics) -> str:
    return f"{interval['low']:.1%} to {interval['high']:.1%}"


def _format_rate(rates: Statistics) -> list[str]:
    fraction = f"{rates['proved']} of {rates['problems']}"
    return [fraction, f"{rates['rate']:.1%}", _format_interval(rates)]


def _format_statuses(statistics: Statistics) -> str:
    return ", ".join(f"{count} {status}" for status, count in statistics["statuses"].items())


def _format_cell(value: object) -> str:
    if isinstance(value, list):
        return f"{len(value)}: {', '.join(value[:5])}" if value else "0"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "" if value is None else str(value)


def _format_cells(statistics: Statistics) -> list[str]:
    return list(map(_format_cell, statistics.values()))


def describe_run(run: Statistics) -> str:
    """Name the Lean version, the library and the limits in `run`, the key of that name."""
    timeout = f"{run['timeout']:g} s" if run["timeout"] else "by configuration"
    limits = f"timeout {timeout}, memory {run['memory']} MiB"
    description = f"Lean {run['lean']}, library {run['library'][:12]}, {limits}"
    return description if run["is_complete"] else f"{description}, unfinished"


def select_rated_series(report: Statistics) -> dict[str, Statistics]:
    """Return the series that have a solve rate. In an audit, `proved` means vacuous."""
    items = report["series"].items()
    return {name: series for name, series in items if series["run"]["command"] != "audit"}


def _iterate_splits(report: Statistics) -> Iterator[tuple[str, str, Statistics]]:
    """Yield a series' name, a split and its rates. The split `(all)` is the whole series."""
    for name, series in select_rated_series(report).items():
        for split, rates in [("(all)", series), *series["strata"]["split"].items()]:
            yield name, split, rates


def _generate_tables(report: Statistics) -> Iterator[Table]:
    all_series, rated_series = report["series"].items(), select_rated_series(report).items()
    yield Table(
        "No longer proved" if rated_series else "No longer free of defects",
        ["configuration", "problem", "now"],
        list(map(_format_cells, report["regressions"])),
    )
    yield Table(
        "Problems proved",
        ["configuration", *_RATE_COLUMNS, "not attempted", "rows"],
        [
            [name, *_format_rate(series), str(series["not_attempted"]), _format_statuses(series)]
            for name, series in rated_series
        ],
    )
    for field in STRATUM_FIELDS:
        strata = [
            [name, label, *_format_rate(rates)]
            for name, series in rated_series
            for label, rates in series["strata"][field].items()
        ]
        yield Table(f"By {field}", ["configuration", field, *_RATE_COLUMNS], strata)
    yield Table(
        "pass@k",
        ["configuration", "split", "k", "estimate", "95% interval", "problems under k samples"],
        [
            [name, split, k, f"{rates['pass_at'][k]:.1%}", _format_interval(interval)]
            + [str(interval["problems_with_fewer_samples"])]
            for name, split, rates in _iterate_splits(report)
            for k, interval in rates["pass_at_intervals"].items()
            if len(report["series"][name]["pass_at"]) > 1
        ],
    )
    yield Table(
        "Statements audited",
        ["configuration", "problems", "failing", "with findings", "not attempted"],
        [
            [name, str(series["problems"]), str(sum(item["rows"] for item in series["failures"]))]
            + [str(sum(bool(problem["findings"]) for problem in series["by_problem"].values()))]
            + [str(series["not_attempted"])]
            for name, series in all_series
            if series["run"]["command"] == "audit"
        ],
    )
    for key, (title, *columns) in _COUNT_TABLES.items():
        counts = [
            [name, label, str(count)]
            for name, series in all_series
            for label, count in series[key].items()
        ]
        yield Table(title, ["configuration", *columns], counts)
    yield Table(
        "Findings by problem",
        ["configuration", "problem", "findings"],
        [
            [name, problem_id, ", ".join(problem["findings"])]
            for name, series in all_series
            for problem_id, problem in series["by_problem"].items()
            if problem["findings"]
        ],
    )
    yield Table(
        "Failures by cause",
        ["configuration", "cause", "reason", "rows"],
        [[name, *_format_cells(item)] for name, s in rated_series for item in s["failures"]],
    )
    yield Table(
        "Cost of a row",
        ["configuration", "measure", "mean", "95% interval", "total"],
        [
            [name, field, f"{cost['mean']:.3g}", f"{cost['low']:.3g} to {cost['high']:.3g}"]
            + [f"{cost['total']:.6g}"]
            for name, series in all_series
            for field, cost in series["costs"].items()
            if cost["total"]
        ],
    )
    yield Table(
        "Exact McNemar tests",
        ["first", "second", "shared problems", "first only", "second only", "p", "Bonferroni p"],
        list(map(_format_cells, report["comparisons"])),
    )
    yield Table(
        "Repeated runs",
        ["configuration", "runs", "mean proved", "deviation", "in every run", "in any run"],
        list(map(_format_cells, report["repeats"])),
    )
    yield Table(
        "Retrieval",
        ["configuration", "lemmas", "in the proof", "precision", "second searches", "used"],
        [
            [name, *_format_cells(series["retrieval"])]
            for name, series in all_series
            if any(series["retrieval"].values())
        ],
    )
    yield Table(
        "Proofs claimed in words",
        ["configuration", "claimed", "not confirmed", "disproved"],
        list(map(_format_cells, report["claims"])),
    )
    yield Table(
        "Environment",
        ["configuration", "checked with"],
        [[name, describe_run(series["run"])] for name, series in all_series],
    )


def build_tables(report: Statistics) -> list[Table]:
    """Return the tables that have rows. Their cells hold only printable characters."""
    return [
        table._replace(rows=[list(map(escape_unprintable, row)) for row in table.rows])
        for table in _generate_tables(report)
        if table.rows
    ]


def generate_rate_records(report: Statistics) -> Iterator[list[object]]:
    """Yield the header and the rows of `summary.csv`: one for each series, split and k."""
    columns = "split", "proved", "problems", "k", "pass_at_k", "low", "high"
    yield ["configuration", *columns, "problems_with_fewer_samples", *_RUN_COLUMNS]
    for name, split, rates in _iterate_splits(report):
        run_cells = [report["series"][name]["run"][column] for column in _RUN_COLUMNS]
        for k, interval in rates["pass_at_intervals"].items():
            counts = rates["proved"], rates["problems"]
            yield [name, split, *counts, k, rates["pass_at"][k], *interval.values(), *run_cells]


def generate_problem_records(report: Statistics) -> Iterator[list[object]]:
    """Yield the header and the rows of `problems.csv`: one for each series and problem."""
    columns = "split", "samples", "successes", "is_proved"
    yield ["configuration", "id", *columns, "findings", *_RUN_COLUMNS]
    for name, series in report["series"].items():
        run_cells = [series["run"][column] for column in _RUN_COLUMNS]
        for problem_id, problem in series["by_problem"].items():
            cells = (problem[column] for column in columns)
            yield [name, problem_id, *cells, " ".join(problem["findings"]), *run_cells]
