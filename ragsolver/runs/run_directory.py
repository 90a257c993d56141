"""A run directory: its manifest, selection and rows. It has one writer, which only appends rows."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout
from pydantic import ValidationError

from ragsolver.errors import SetupError, UsageError
from ragsolver.records import (
    FORMAT,
    Manifest,
    Record,
    Result,
    SelectedProblem,
    Selection,
    compute_digest,
)
from ragsolver.settings import format_validation_error
from ragsolver.support.file_io import write_atomically

_logger = logging.getLogger(__name__)

RESULTS, MANIFEST, SELECTION = "results.jsonl", "run.json", "selection.json"
_UNFINISHED = "unfinished"


def create_file_name(*parts: str) -> str:
    """Return a file name that is safe for any `parts`, and differs where they do."""
    readable_name = re.sub(r"[^A-Za-z0-9_-]", "_", "-".join(parts))[:100].lstrip("-")
    return f"{readable_name}-{compute_digest(*parts)[:10]}"


def get_trace_path(directory: Path, problem_id: str, config: str) -> Path:
    return directory / "traces" / f"{create_file_name(problem_id, config)}.jsonl"


@contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    """Raise `SetupError`, naming `path`, for an `OSError` in the `with` block."""
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"cannot write {path}: {error.strerror}. Fix that; the same command resumes."
        ) from error


def append_lines(path: Path, lines: bytes) -> None:
    """Append all of `lines` or none, so that a full disk leaves no partial line."""
    with convert_write_errors(path), path.open("ab", buffering=0) as stream:
        size = stream.tell()
        try:
            while lines:
                lines = lines[stream.write(lines) :]
        except OSError:
            stream.truncate(size)
            raise


def _load_record[R: Record](record_type: type[R], path: Path) -> R:
    try:
        return record_type.model_validate_json(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path.parent} is not a run: {path}: {error.strerror}") from error
    except ValidationError as error:
        raise UsageError(f"{path} is damaged: {format_validation_error(error)}") from error


def load_manifest(directory: Path) -> Manifest:
    manifest = _load_record(Manifest, directory / MANIFEST)
    if manifest.format > FORMAT:
        raise UsageError(f"{directory} was written by a later RagSolver; upgrade to read it")
    return manifest


def serialize_selection(selection: Selection) -> bytes:
    """Return the content of `selection.json`."""
    return selection.model_dump_json(exclude_defaults=True).encode() + b"\n"


def _read_lines(path: Path) -> Iterator[tuple[bytes, Result | None]]:
    """Yield each line with its row. A last line that a kill truncated has none."""
    try:
        with path.open("rb") as stream:
            for line_number, line in enumerate(stream, 1):
                try:
                    yield line, Result.model_validate_json(line) if line.strip() else None
                except ValidationError as error:
                    if line.endswith(b"\n") and stream.read().strip():
                        raise UsageError(
                            f"{path}:{line_number}: damaged row: {format_validation_error(error)}"
                        ) from error
                    yield line, None
    except FileNotFoundError:
        return
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from error


def read_results(directory: Path) -> Iterator[Result]:
    return (row for _, row in _read_lines(directory / RESULTS) if row)


def read_events(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the events of the trace at `path`, except for a line that a kill truncated."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(orjson.JSONDecodeError):
            yield orjson.loads(line)


@dataclass(frozen=True)
class Run:
    """A stored run or export. Every rate takes its denominator from `problems`."""

    directory: Path
    manifest: Manifest
    selection: Selection

    @property
    def configs(self) -> list[str]:
        return sorted(self.manifest.configurations)

    @cached_property
    def problems(self) -> dict[str, SelectedProblem]:
        """The selected problems by id, attempted or not, in input order."""
        return {problem.id: problem for problem in self.selection.problems if problem.is_counted}

    def read_rows(self) -> Iterator[Result]:
        """Yield the selected rows. Those of proofs with no problem have ids outside `problems`."""
        selected_ids = {problem.id for problem in self.selection.problems}
        return (row for row in read_results(self.directory) if row.id in selected_ids)

    @cached_property
    def rows(self) -> list[Result]:
        return list(self.read_rows())

    @cached_property
    def missing_row_count(self) -> int:
        stored_keys = {row.key for row in self.read_rows()}
        row_count = sum(problem.row_count for problem in self.selection.problems)
        return max(0, row_count * len(self.configs) - len(stored_keys))

    @property
    def is_marked_unfinished(self) -> bool:
        return (self.directory / _UNFINISHED).exists()

    @property
    def is_complete(self) -> bool:
        return not self.is_marked_unfinished and not self.missing_row_count


def _infer_selection(directory: Path) -> Selection:
    """Build the selection of a run that has no `selection.json` from its rows."""
    problems: dict[str, SelectedProblem] = {}
    row_counts: Counter[tuple[str, str]] = Counter()
    for row in read_results(directory):
        row_counts[row.id, row.config] += 1
        if row.id not in problems or problems[row.id].row_count < row_counts[row.id, row.config]:
            problems[row.id] = SelectedProblem(
                **row.model_dump(include={"id", "id_from_path", "split", "area", "level"}),
                row_count=row_counts[row.id, row.config],
                is_counted=row.reason not in ("no_problem", "ambiguous_problem"),
            )
    return Selection(problems=list(problems.values()))


def load_run(directory: Path) -> Run:
    """Open a run or an export. Rows are read on use."""
    manifest = load_manifest(directory)
    if (directory / SELECTION).exists():
        return Run(directory, manifest, _load_record(Selection, directory / SELECTION))
    _logger.info("%s has no %s, so only problems with rows are counted", directory, SELECTION)
    return Run(directory, manifest, _infer_selection(directory))


def join_devices(manifests: Iterable[Manifest]) -> str | None:
    """Return the distinct devices of `manifests`: a resume or a shard may use another one."""
    names = (name for manifest in manifests for name in (manifest.device or "").split("; ") if name)
    return "; ".join(dict.fromkeys(names)) or None


def list_differences(old: Any, new: Any, name: str = "") -> list[str]:
    """Describe each value that differs between two JSON trees, by its dotted key."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            difference
            for key in {**old, **new}
            for difference in list_differences(
                old.get(key), new.get(key), f"{name}.{key}".lstrip(".")
            )
        ]
    return [] if old == new else [f"{name} ({str(old)[:20]} before, {str(new)[:20]} now)"]


class RunDirectory:
    """The writer of a run directory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stored_keys: set[tuple[str, str, int]] = set()

    def _write_manifest(self, manifest: Manifest) -> None:
        path = self.path / MANIFEST
        stored = load_manifest(self.path) if path.exists() else None
        if stored:
            old, new = (value.model_dump(exclude={"device"}) for value in (stored, manifest))
            if differences := list_differences(old, orjson.loads(orjson.dumps(new))):
                raise UsageError(
                    f"{self.path} holds a run with a different {', '.join(differences)}. "
                    "Choose another --out (OUT= for make)."
                )
            manifest = stored.model_copy(update={"device": join_devices([stored, manifest])})
        elif names := [name for name in (RESULTS, SELECTION) if (self.path / name).exists()]:
            raise UsageError(f"{self.path} has {names[0]} but no {MANIFEST}; choose another --out")
        if manifest != stored:
            with write_atomically(path) as stream:
                options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
                stream.write(orjson.dumps(manifest.model_dump(), option=options))

    def _extend_selection(self, selection: Selection) -> Selection:
        """Store and return the union of `selection` and that of earlier commands."""
        path = self.path / SELECTION
        stored = _load_record(Selection, path) if path.exists() else _infer_selection(self.path)
        problems = {problem.id: problem for problem in (*stored.problems, *selection.problems)}
        other_ids = dict.fromkeys((*stored.other_shard_ids, *selection.other_shard_ids))
        union = Selection(problems=list(problems.values()), other_shard_ids=list(other_ids))
        with write_atomically(path) as stream:
            stream.write(serialize_selection(union))
        return union

    def _load_stored_keys(self, selected_ids: Collection[str]) -> None:
        """Drop a truncated last line, and the `error` rows of `selected_ids`, which are retried."""
        path, dropped_indexes = self.path / RESULTS, set()
        for index, (line, row) in enumerate(_read_lines(path)):
            is_retried = row and row.status == "error" and row.id in selected_ids
            if row and line.endswith(b"\n") and not is_retried:
                self.stored_keys.add(row.key)
            else:
                dropped_indexes.add(index)
        if dropped_indexes:
            with path.open("rb") as old, write_atomically(path) as new:
                new.writelines(line for i, line in enumerate(old) if i not in dropped_indexes)
        path.touch()

    @contextmanager
    def open(self, manifest: Manifest, selection: Selection) -> Iterator[None]:
        """Lock the directory, and create or resume the run.

        The run stays unfinished while a row that this or an earlier command selected is missing.
        """
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UsageError(
                f"another run is writing to {self.path}; choose another --out"
            ) from None
        except OSError as error:
            raise UsageError(f"--out {self.path} cannot be used: {error.strerror}") from error
        try:
            with convert_write_errors(self.path):
                self._write_manifest(manifest)
                (self.path / _UNFINISHED).touch()
                (self.path / "traces").mkdir(exist_ok=True)
                union = self._extend_selection(selection)
                self._load_stored_keys({problem.id for problem in selection.problems})
            yield
            row_count = sum(problem.row_count for problem in union.problems)
            if len(self.stored_keys) >= row_count * len(manifest.configurations):
                (self.path / _UNFINISHED).unlink()
        finally:
            lock.release()

    def load_unfinished_calls(self, record_cost: Callable[[float], None]) -> dict[Path, list[Any]]:
        """Return the model calls in each trace that has no row. Record the cost of every trace."""
        finished_paths = {get_trace_path(self.path, *key[:2]) for key in self.stored_keys}
        calls_by_path = {}
        for path in (self.path / "traces").glob("*.jsonl"):
            content = path.read_bytes()
            if not content.endswith(b"\n"):
                with convert_write_errors(path):
                    os.truncate(path, content.rfind(b"\n") + 1)
            calls = [event for event in read_events(path) if event["event"] == "model_call"]
            record_cost(sum(call["cost_usd"] + call.get("unknown_usd", 0) for call in calls))
            if path not in finished_paths:
                calls_by_path[path] = calls
        return calls_by_path

    def add_row(self, row: Result) -> None:
        fields = row.model_dump()
        leading_fields = {key: fields[key] for key in ("id", "config", "sample", "status")}
        append_lines(self.path / RESULTS, orjson.dumps(leading_fields | fields) + b"\n")
        self.stored_keys.add(row.key)
