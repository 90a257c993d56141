"""Counts a run's selected rows, for the summary on stdout and for the exit code."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ragsolver.checking.reasons import get_reason_group
from ragsolver.records import SETTLED, Result
from ragsolver.runs.run_directory import RESULTS, Run

if TYPE_CHECKING:
    from ragsolver.inputs.loader import InputNotes

_MAX_EXAMPLES = 3
_MAX_LISTED_FILES = 10
_MAX_LISTED_ERRORS = 20
_SKIPPED_ROW_DESCRIPTIONS = {
    "repeated": "rows that repeat an earlier problem",
    "unsettled": "rows of a run that have no accepted proof to recheck",
    "withheld": "rows of an export whose proof is withheld",
}


def escape_unprintable(text: str) -> str:
    """Return `text` on one line, with an escape sequence for each control character."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@dataclass
class ConfigurationCounts:
    status_counts: Counter[str] = field(default_factory=Counter)
    reason_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By group and reason, or by `finding` and finding."""
    example_ids: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    proved_ids: set[str] = field(default_factory=set)
    bare_proof_count: int = 0
    updated_count: int = 0

    def add_row(self, row: Result) -> None:
        self.status_counts[row.status] += 1
        if row.status == "proved":
            self.proved_ids.add(row.id)
            self.bare_proof_count += not row.statement
        self.updated_count += bool(row.statement_updates)
        keys = [("finding", finding) for finding in row.findings]
        if row.status == "rejected" and row.reason:
            keys.append((get_reason_group(row.reason, row.message), row.reason))
        elif row.status not in SETTLED and row.reason:
            keys.append((row.status, row.reason))
        for key in keys:
            self.reason_counts[key] += 1
            if len(self.example_ids[key]) <= _MAX_EXAMPLES and row.id not in self.example_ids[key]:
                self.example_ids[key].append(row.id)

    def format_lines(self, config: str, problem_count: int) -> Iterator[str]:
        counts = ", ".join(f"{n} {status}" for status, n in self.status_counts.most_common())
        yield f"{config}: {self.status_counts.total()} rows: {counts}".removesuffix(": ")
        if config != "audit" and problem_count:
            proved_count = len(self.proved_ids)
            rate = proved_count / problem_count
            yield f"  problems proved: {proved_count} of {problem_count} ({rate:.1%})"
        for key, count in sorted(
            self.reason_counts.items(), key=lambda item: (item[0][0], -item[1])
        ):
            names = [problem_id[:50] for problem_id in self.example_ids[key]]
            if len(names) > _MAX_EXAMPLES:
                names[-1] = "…"
            yield f"  {key[0]:<15}{key[1]:<20}{count:>6}  {', '.join(names)}"
        if self.updated_count:
            description = "rows have a statement whose syntax was brought up to date"
            yield f"  {self.updated_count} {description}"
        if self.bare_proof_count:
            yield (
                f"  {self.bare_proof_count} proofs were held only to their own statements; "
                "--problems holds them to a benchmark's"
            )


def _format_notes(notes: InputNotes) -> Iterator[str]:
    for skip_reason, count in notes.skipped_rows.items():
        yield f"{_SKIPPED_ROW_DESCRIPTIONS[skip_reason]}: {count}"
    if file_count := len(notes.skipped_names):
        # The files that could be mistaken for input come first.
        ranks = (".jsonl", ".lean"), (".json", ".csv", ".tsv")
        sorted_names = sorted(notes.skipped_names, key=lambda n: [not n.endswith(r) for r in ranks])
        names = ", ".join(sorted_names[:_MAX_LISTED_FILES])
        ellipsis = ", …" if file_count > _MAX_LISTED_FILES else ""
        yield f"files that are not input: {file_count} ({names}{ellipsis})"
    for message in notes.errors[:_MAX_LISTED_ERRORS]:
        yield f"cannot be read: {message[:500]}"
    if len(notes.errors) > _MAX_LISTED_ERRORS:
        yield f"cannot be read: {len(notes.errors) - _MAX_LISTED_ERRORS} more"


class RunSummary:
    def __init__(self, run: Run, notes: InputNotes | None = None) -> None:
        self._run, self._notes = run, notes
        self.configs = {config: ConfigurationCounts() for config in run.configs}
        self.statuses: set[str] = set()
        self.findings: set[str] = set()
        self.has_input_errors = bool(notes and notes.errors)
        self._has_import_errors = False
        for row in run.read_rows():
            self.configs.setdefault(row.config, ConfigurationCounts()).add_row(row)
            self.statuses.add(row.status)
            self.findings.update(row.findings)
            self._has_import_errors |= row.reason == "import"

    def _generate_lines(self) -> Iterator[str]:
        run, problems = self._run, self._run.problems.values()
        for config, counts in self.configs.items():
            yield from counts.format_lines(config, len(problems))
        if "problems" in run.manifest.inputs:
            unattempted_count = sum(not problem.row_count for problem in problems)
            yield f"problems without a proof: {unattempted_count} of {len(problems)}"
            unpaired_count = sum(p.row_count for p in run.selection.problems if not p.is_counted)
            yield f"proofs without a problem: {unpaired_count}"
        if self._has_import_errors and run.manifest.pins.library == "core":
            yield "only core Lean is loaded; to import Mathlib, pass --project with a built copy"
        if self._notes:
            yield from _format_notes(self._notes)
        if run.is_marked_unfinished:
            yield "the run is unfinished: rows that an earlier command selected are missing"
        yield f"results: {run.directory / RESULTS}"

    def format_lines(self) -> list[str]:
        return list(map(escape_unprintable, self._generate_lines()))
