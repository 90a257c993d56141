"""A *series* is what a report compares: one configuration of one run, or one group of its rows."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import orjson

from ragsolver.errors import UsageError
from ragsolver.records import SETTLED, Result, SelectedProblem
from ragsolver.runs.run_directory import Run, load_run
from ragsolver.runs.summary import escape_unprintable

_logger = logging.getLogger(__name__)

_MISSING_VALUE = "(none)"


@dataclass(frozen=True)
class Series:
    name: str
    """Unique within a report."""
    label: str
    """The configuration and the group. Runs with the same label are repeats of one another."""
    run: Run
    problems: dict[str, SelectedProblem]
    """The denominator of every rate."""
    rows: list[Result]
    """Includes the rows of proofs that match no problem."""

    @property
    def is_audit(self) -> bool:
        return self.run.manifest.command == "audit"

    @cached_property
    def rows_by_problem(self) -> dict[str, list[Result]]:
        """The rows of each of `problems`; an empty list if it was not attempted."""
        rows_by_problem: dict[str, list[Result]] = {problem_id: [] for problem_id in self.problems}
        for row in self.rows:
            if row.id in rows_by_problem:
                rows_by_problem[row.id].append(row)
        return rows_by_problem

    @cached_property
    def proved_ids(self) -> set[str]:
        return {row.id for row in self.rows if row.status == "proved" and row.id in self.problems}

    def is_passing(self, row: Result) -> bool:
        """An audit's row passes if its statement has no defect, and any other if it is settled."""
        if self.is_audit:
            return row.status in ("unsolved", "timeout") and "shadowing" not in row.findings
        return row.status in SETTLED


def load_series(directories: Sequence[Path]) -> list[Series]:
    """Return a series for each configuration of each run."""
    all_series = []
    for directory in dict.fromkeys(directories):
        run = load_run(directory)
        if not run.selection.problems:
            raise UsageError(f"{directory} has no results")
        if not run.is_complete:
            _logger.info("%s is unfinished; a problem with no row counts as unproved", directory)
        for config in run.configs:
            name = config if len(directories) == 1 else f"{directory} {config}"
            rows = [row for row in run.rows if row.config == config]
            all_series.append(Series(name, config, run, run.problems, rows))
    return all_series


def _format_group(value: object) -> str:
    if value is None:
        return _MISSING_VALUE
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _split_series(series: Series, column: str) -> Iterator[Series]:
    """Yield a series for each value of `column`.

    If each problem has one value, the column describes problems, as a topic does, and a group has
    only its own. Otherwise it describes samples, as a checkpoint does, and each group has all.
    """
    rows_by_group: dict[str, list[Result]] = defaultdict(list)
    for row in series.rows:
        rows_by_group[_format_group(row.metadata.get(column))].append(row)
    problems_by_group: dict[str, dict[str, SelectedProblem]] = defaultdict(dict)
    describes_problems, reads_proofs = True, series.run.manifest.command in ("verify", "repair")
    for problem_id, problem in series.problems.items():
        rows = series.rows_by_problem[problem_id]
        groups = {_format_group(row.metadata.get(column)) for row in rows}
        if len(groups) > 1 or (reads_proofs and not groups):
            describes_problems = False
        problems_by_group[min(groups, default=_MISSING_VALUE)][problem_id] = problem
    group_names = {*rows_by_group, *problems_by_group} if describes_problems else set(rows_by_group)
    # Sorting by length first puts `step-200` before `step-1000`.
    for group in sorted(group_names or [_MISSING_VALUE], key=lambda name: (len(name), name)):
        yield replace(
            series,
            name=f"{series.name} {column}={group}",
            label=f"{series.label} {column}={group}",
            problems=problems_by_group[group] if describes_problems else series.problems,
            rows=rows_by_group[group],
        )


def group_series(all_series: Sequence[Series], column: str) -> list[Series]:
    """Split each series by the `metadata` column `column`."""
    columns = {name for series in all_series for row in series.rows for name in row.metadata}
    if column not in columns:
        message = f"--group-by: no row has the column {column}; the columns in `metadata` are: "
        raise UsageError(escape_unprintable(message + (", ".join(sorted(columns)) or "none")))
    return [group for series in all_series for group in _split_series(series, column)]
