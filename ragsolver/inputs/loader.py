"""Whole sets of problems and proofs: unique ids, sample numbers, and what gave no entry."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ragsolver.defaults import MAX_TEXT_CHARACTERS
from ragsolver.errors import JobError, UsageError
from ragsolver.inputs import rows, tables
from ragsolver.inputs.files import Document, DocumentFinder, convert_read_errors
from ragsolver.inputs.lean_files import OutlineProblemFile, create_invalid_entry, split_problem_file
from ragsolver.inputs.pairing import LeanPath, ProblemIndex
from ragsolver.records import Entry, Problem, compute_digest
from ragsolver.syntax import scanner

_OUTLINE_THREAD_COUNT = 8
_MAX_ROWS_WITHOUT_COLUMN = 10_000
_MAX_LISTED_COLUMNS = 40
_LIBRARY_ROOTS = ("Mathlib", "Aesop", "Batteries", "Std", "Lean", "Init")
_AUXILIARY_SUFFIXES = (".json", ".csv", ".tsv")  # Sets keep labels and settings in such files.
_LEAN_THEOREM = re.compile(r"\b(?:theorem|lemma|example)\b[^:]{0,200}:.{0,2000}?:=", re.S)


@dataclass(frozen=True)
class InputOptions:
    overrides: rows.ColumnOverrides = ()
    output_directory: Path | None = None
    problems_path: Path | None = None


@dataclass
class InputNotes:
    """What one pass over the input found, apart from its entries."""

    skipped_names: dict[str, None] = field(default_factory=dict)
    """The files that are not input."""
    skipped_rows: Counter[str] = field(default_factory=Counter)
    """Counts the rows that are `repeated`, `unsettled` or `withheld`."""
    errors: list[str] = field(default_factory=list)
    """One message for each file, or problem of `--problems`, that cannot be read."""
    column_names: set[str] = field(default_factory=set)
    entry_count: int = 0

    def __add__(self, other: InputNotes) -> InputNotes:
        return InputNotes(
            self.skipped_names | other.skipped_names,
            self.skipped_rows + other.skipped_rows,
            self.errors + other.errors,
            self.column_names | other.column_names,
            self.entry_count + other.entry_count,
        )


class _LocatedEntry(NamedTuple):
    entry: Entry
    lean_path: LeanPath = ()
    row_index: int = 0
    """Tells apart rows that have no id of their own. It is 0 for all others."""


def _get_lean_path(path: PurePosixPath) -> LeanPath:
    return (*path.parent.parts, path.stem)


def _count_shared_directories(paths: set[LeanPath]) -> int:
    directories = [PurePosixPath(*path[:-1]) for path in paths]
    return len(PurePosixPath(os.path.commonpath(directories)).parts)


def _replace_id(entry: Entry, problem_id: str, *, from_path: bool = False) -> Entry:
    update = {"id": problem_id, "id_from_path": from_path or entry.problem.id_from_path}
    return entry.model_copy(update={"problem": entry.problem.model_copy(update=update)})


def _read_lean_text(document: Document, *, is_proof: bool) -> str | Entry | None:
    """Return the text, or an invalid entry, or None for a module that only imports others."""
    with convert_read_errors(document.name):
        text = document.open_text().read(MAX_TEXT_CHARACTERS + 1)
    if len(text) > MAX_TEXT_CHARACTERS:
        message = f"the file exceeds the limit of {MAX_TEXT_CHARACTERS:,} characters"
        return create_invalid_entry(f"{document.name}:1", "malformed_row", message)
    if surrogate := re.search("[\ud800-\udfff]", text):
        source = f"{document.name}:{text.count('\n', 0, surrogate.start()) + 1}"
        return create_invalid_entry(source, "malformed_row", "the file is not UTF-8")
    modules, body, _ = scanner.split_imports(text)
    roots = {module.partition(".")[0] for module in modules}
    if is_proof and document.path.stem not in roots:
        roots.difference_update(_LIBRARY_ROOTS)  # `import Mathlib` alone is an empty proof.
    return None if roots and not scanner.normalize_source(body) else text


class _IdAllocator:
    """Gives different problems that share an id the ids `ID`, `ID#2`, `ID#3`."""

    def __init__(self) -> None:
        self._ids: dict[tuple[bytes, str | None], str] = {}
        self._used_ids: set[str] = set()
        self._last_numbers: Counter[str] = Counter()

    def assign_id(self, located: _LocatedEntry) -> Entry:
        """A problem listed in two splits gets two ids. A row with no split joins the first."""
        entry, problem = located.entry, located.entry.problem
        digest = compute_digest(problem.id, *problem.get_content_key(), *located[1:])
        key = bytes.fromhex(digest[:32])
        if not (problem_id := self._ids.get((key, problem.split))):
            problem_id = problem.id
            while problem_id in self._used_ids:
                self._last_numbers[problem.id] += 1
                problem_id = f"{problem.id}#{self._last_numbers[problem.id] + 1}"
            self._used_ids.add(problem_id)
            self._ids[key, problem.split] = problem_id
            self._ids.setdefault((key, None), problem_id)
        return entry if problem_id == problem.id else _replace_id(entry, problem_id)


class _InputSet:
    """Input that can be read repeatedly. Rows are streamed, and `.lean` problem files are kept."""

    def __init__(
        self, paths: Sequence[Path], outline: OutlineProblemFile | None, options: InputOptions
    ) -> None:
        """The set holds problems if `outline` is given, and proofs otherwise."""
        self._paths, self._outline, self.options = paths, outline, options
        self._kind = "problem" if outline else "proof"
        self._row_count = 0
        self._skipped_columns: list[str] = []
        """Those of the first file that was skipped for its columns."""
        self.notes = InputNotes()
        self._problem_files: dict[PurePosixPath, tuple[list[Entry], bool]] = {}
        self._paths_by_id: dict[str, set[LeanPath]] = defaultdict(set)
        self._index_lean_files()
        self._prefix_lengths = {
            problem_id: _count_shared_directories(lean_paths)
            for problem_id, lean_paths in self._paths_by_id.items()
            if len(lean_paths) > 1
        }
        """For each id that several files have, how many directories their paths share."""

    def _create_finder(self) -> DocumentFinder:
        options = self.options
        return DocumentFinder(
            options.output_directory, options.problems_path, self.notes.skipped_names
        )

    def _split_lean_file(
        self, document: Document, text: str | Entry | None
    ) -> tuple[list[Entry], bool]:
        """Return the entries for a result of `_read_lean_text`, and whether it is readable."""
        if not isinstance(text, str):
            return ([text], False) if text else ([], True)
        source = f"{document.name}:1"
        if not self._outline:
            problem = Problem(id=document.path.stem, source=source)
            return [Entry(problem=problem, proof=text, is_lean_file=True)], True
        try:
            entries = list(split_problem_file(document.name, text, self._outline(text)))
        except JobError as error:
            return [create_invalid_entry(source, error.reason, error.message)], False
        is_readable = not any(entry.input_error for entry in entries)
        no_theorem = create_invalid_entry(source, "malformed_row", "the file states no theorem")
        return entries or [no_theorem], is_readable

    def _index_lean_files(self) -> None:
        """Find the ids that several `.lean` files have. Problem files are outlined in parallel."""
        finder = self._create_finder()
        documents = chain.from_iterable(map(finder.open_documents, self._paths))
        lean_documents = (document for document in documents if document.suffix == ".lean")
        if not self._outline:
            for document in lean_documents:
                self._paths_by_id[document.path.stem].add(_get_lean_path(document.path))
            return
        executor = ThreadPoolExecutor(_OUTLINE_THREAD_COUNT)
        try:
            self._problem_files = dict(
                executor.map(
                    lambda item: (item[0].path, self._split_lean_file(*item)),
                    ((d, _read_lean_text(d, is_proof=False)) for d in lean_documents),
                    buffersize=2 * _OUTLINE_THREAD_COUNT,
                )
            )
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
        for path, (entries, _) in self._problem_files.items():
            for entry in (entry for entry in entries if not entry.input_error):
                self._paths_by_id[entry.problem.id].add(_get_lean_path(path))

    def _read_lean_file(self, document: Document) -> Iterator[_LocatedEntry]:
        if self._outline:
            entries, is_readable = self._problem_files.get(document.path, ([], True))
        else:
            text = _read_lean_text(document, is_proof=True)
            entries, is_readable = self._split_lean_file(document, text)
        if not entries:
            self.notes.skipped_names[document.name] = None
        lean_path = _get_lean_path(document.path)
        for entry in entries:
            problem_id = entry.problem.id
            is_theorem_name = not entry.input_error and (
                problem_id != document.path.stem
                or any(t.name == problem_id for t in scanner.scan_theorems(entry.problem.statement))
            )
            if entry.input_error and not is_readable:
                self.notes.errors.append(entry.input_error.message or "")
            if problem_id in self._prefix_lengths:
                path_id = "/".join(lean_path[self._prefix_lengths[problem_id] :])
                path_id = f"{path_id}/{problem_id}" if is_theorem_name else path_id
                entry = _replace_id(entry, path_id, from_path=True)
            elif not is_theorem_name:
                entry = _replace_id(entry, problem_id, from_path=True)
            yield _LocatedEntry(entry, lean_path)

    def _read_checked_rows(self, document: Document) -> tables.NumberedRows:
        """Yield the rows of `document`, once one of them has shown the required column."""
        numbered_rows = (
            (line_number, row)
            for line_number, value in tables.read_rows(document)
            if value is not None
            for row in rows.expand_request(value)
        )
        field_name = "statement" if self._outline else "proof"
        is_auxiliary = document.is_member and document.suffix in _AUXILIARY_SUFFIXES
        leading_rows, column_names, first_error = [], dict[str, None](), None
        for line_number, row in numbered_rows:
            leading_rows.append((line_number, row))
            if isinstance(row, dict):
                layout = rows.detect_layout(tuple(row), self.options.overrides)
                if field_name in layout.columns or layout.is_result:
                    yield from chain(leading_rows, numbered_rows)
                    return
                column_names |= dict.fromkeys(row)
                default_columns = rows.detect_layout(tuple(row)).columns
                has_lean = {*layout.columns, *default_columns} & {"statement", "proof"}
                is_auxiliary = is_auxiliary and not (has_lean or _LEAN_THEOREM.search(str(row)))
            elif isinstance(row, ValueError):
                first_error = first_error or f"{document.name}:{line_number}: {row}"
            if len(leading_rows) >= _MAX_ROWS_WITHOUT_COLUMN:
                break
        if not leading_rows or (is_auxiliary and not first_error):
            self.notes.skipped_names[document.name] = None
            self._skipped_columns = self._skipped_columns or list(column_names)
            return
        if first_error and not column_names:
            raise UsageError(f"no {self._kind} can be read: {first_error}")
        raise UsageError(f"{document.name}: {self._describe_missing_column(list(column_names))}")

    def _describe_missing_column(self, column_names: Sequence[str]) -> str:
        field_name = "statement" if self._outline else "proof"
        listed_names = ", ".join(name[:100] for name in column_names[:_MAX_LISTED_COLUMNS])
        return (
            f"no {self._kind} can be read: there is no {field_name} column. The columns are: "
            f"{listed_names or 'none'}. Name one with --field {field_name}=COLUMN"
        )

    def _read_table(self, document: Document) -> Iterator[_LocatedEntry]:
        overrides, has_proofs = self.options.overrides, not self._outline
        for line_number, row in self._read_checked_rows(document):
            self._row_count += 1
            if isinstance(row, dict):
                self.notes.column_names.update(row)
                is_result = has_proofs and rows.detect_layout(tuple(row), overrides).is_result
                if is_result and (skip_reason := rows.get_skip_reason(row)):
                    self.notes.skipped_rows[skip_reason] += 1
                    continue
            source = f"{document.name}:{line_number}"
            for entry in rows.parse_row(row, source, proofs=has_proofs, overrides=overrides):
                if entry.problem.id == source:
                    entry = _replace_id(entry, source, from_path=True)
                    yield _LocatedEntry(entry, row_index=self._row_count)
                else:
                    yield _LocatedEntry(entry)

    def _read_path(self, path: Path) -> Iterator[_LocatedEntry]:
        """The results of runs under `path` are input only if nothing else is."""
        has_entry, has_valid_entry, first_error = False, False, None
        withheld_count, finder = self.notes.skipped_rows["withheld"], self._create_finder()
        for run_results in (False, True):
            if has_entry:
                break
            for document in finder.open_documents(path, run_results=run_results):
                is_lean = document.suffix == ".lean"
                for located in (self._read_lean_file if is_lean else self._read_table)(document):
                    has_entry = True
                    self.notes.entry_count += 1
                    has_valid_entry = has_valid_entry or not located.entry.input_error
                    first_error = first_error or located.entry.input_error
                    yield located
        if has_valid_entry or self.notes.skipped_rows["withheld"] > withheld_count:
            return
        if self._skipped_columns and not first_error:
            raise UsageError(f"{path}: {self._describe_missing_column(self._skipped_columns)}")
        cause = f" ({first_error.message})" if first_error else ""
        raise UsageError(f"{path}: no {self._kind} can be read{cause}")

    def _read_located_entries(self) -> Iterator[_LocatedEntry]:
        self.notes, self._row_count = InputNotes(), 0
        return chain.from_iterable(map(self._read_path, self._paths))


class ProblemSet(_InputSet):
    def read_located_entries(self) -> Iterator[tuple[Entry, LeanPath]]:
        allocator, seen_ids = _IdAllocator(), set()
        for located in self._read_located_entries():
            if (entry := allocator.assign_id(located)).problem.id in seen_ids:
                self.notes.skipped_rows["repeated"] += 1
            else:
                seen_ids.add(entry.problem.id)
                yield entry, located.lean_path

    def read_entries(self) -> Iterator[Entry]:
        """Yield each problem once, under an id of its own."""
        return (entry for entry, _ in self.read_located_entries())


class Benchmark:
    """The problems that proofs are held to."""

    def __init__(
        self, path: Path, outline: OutlineProblemFile, options: InputOptions | None = None
    ) -> None:
        problem_set = ProblemSet([path], outline, options or InputOptions())
        located_entries = list(problem_set.read_located_entries())
        self.entries = [entry for entry, _ in located_entries]
        self.index = ProblemIndex((e.problem, p) for e, p in located_entries if not e.input_error)
        self.notes = problem_set.notes
        errors = (entry.input_error.message or "" for entry in self.entries if entry.input_error)
        self.notes.errors = list(errors)


class ProofSet(_InputSet):
    def __init__(
        self, paths: Sequence[Path], benchmark: Benchmark | None, options: InputOptions
    ) -> None:
        super().__init__(paths, None, options)
        self.benchmark = benchmark

    def read_entries(self) -> Iterator[Entry]:
        """Yield each proof with the problem that counts for it, and with its sample number."""
        allocator, sample_counts = _IdAllocator(), Counter[str]()
        for located in self._read_located_entries():
            if self.benchmark and not located.entry.input_error:
                entries = list(self.benchmark.index.pair_proof(located.entry, located.lean_path))
            else:
                entries = [allocator.assign_id(located)]
            for entry in entries:
                sample = sample_counts[entry.problem.id]
                sample_counts[entry.problem.id] += 1
                yield entry.model_copy(update={"sample": sample}) if sample else entry


def load_problems(paths: Sequence[Path], outline: OutlineProblemFile) -> Iterator[Entry]:
    return ProblemSet(paths, outline, InputOptions()).read_entries()


def load_proofs(paths: Sequence[Path], benchmark: Benchmark | None = None) -> Iterator[Entry]:
    return ProofSet(paths, benchmark, InputOptions()).read_entries()
