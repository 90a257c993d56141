"""Converts one row, in any of the published layouts, to entries."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ragsolver.defaults import MAX_TEXT_CHARACTERS
from ragsolver.inputs.lean_files import create_invalid_entry
from ragsolver.records import SETTLED, Entry, Problem
from ragsolver.syntax.scanner import scan_theorems

_MAX_ID_CHARACTERS = 1000
_MAX_METADATA_DEPTH = 32

_GENERATED_PROOF_COLUMNS = (
    *("full_code", "proof_code", "predicted_proof", "answers"),
    *("generation", "model_output", "model_outputs"),
)
_REFERENCE_PROOF_COLUMNS = ("formal_proof", "formal_ground_truth")
COLUMNS = {
    "id": (
        *("id", "origin_problem_id", "name", "problem_id", "custom_id"),
        *("problem_name", "theorem_names"),
    ),
    "header": ("header",),
    "statement": ("statement", "formal_statement", "lean4_code", "autoformalization"),
    "informal": ("informal", "informal_prefix", "informal_statement", "informal statement"),
    "proof": (
        *("proof", "code", "full_proof", "lean_code"),
        *(*_GENERATED_PROOF_COLUMNS, *_REFERENCE_PROOF_COLUMNS),
    ),
    **{name: (name,) for name in ("split", "area", "level", "license", "credit")},
    "redistributable": ("redistributable",),
}
"""For each field, its columns in order of precedence."""
_LABEL_FIELDS = ("id", "split", "area", "level")
_RESULT_COLUMNS = frozenset(("id", "config", "sample", "status", "axioms", "seconds"))
_SURROGATE = re.compile("[\ud800-\udfff]")
_GOEDEL_SAMPLE_SUFFIX = re.compile(r"(?:_g\d+|_corr\d+){1,16}$")

Row = dict[str, Any]
ColumnOverrides = tuple[tuple[str, str], ...]
"""The pairs of field and column that `--field` gives."""


class Layout(NamedTuple):
    columns: Mapping[str, list[str]]
    """For each field that the row has, its columns in order of precedence."""
    is_result: bool
    """Whether RagSolver wrote the row."""


@lru_cache(maxsize=256)
def detect_layout(column_names: tuple[str, ...], overrides: ColumnOverrides = ()) -> Layout:
    """Match `column_names` to fields, ignoring case and surrounding spaces."""
    names = {name.strip().lower(): name for name in column_names} | {n: n for n in column_names}
    if "autoformalization" not in names:
        names.pop("answers", None)  # Only FormalMATH means proofs by it.
    if not names.keys().isdisjoint(_GENERATED_PROOF_COLUMNS):
        # A sample that is empty must not be replaced by the benchmark's own proof.
        names = {key: name for key, name in names.items() if key not in _REFERENCE_PROOF_COLUMNS}
    columns = {field: [names[k] for k in keys if k in names] for field, keys in COLUMNS.items()}
    for field, column in overrides:
        if column in column_names:
            columns = {f: [name for name in own if name != column] for f, own in columns.items()}
            columns[field] = [column]
        elif field == "proof":
            columns[field] = []
    present_columns = {field: own for field, own in columns.items() if own}
    return Layout(present_columns, _RESULT_COLUMNS.issubset(column_names))


def expand_request(row: object) -> list[object]:
    """Return the snippets of a request to Kimina's server, or else `row` alone.

    A snippet's id loses its sample number if what remains is the name of a theorem.
    """
    snippets = (row.get("codes") or row.get("snippets")) if isinstance(row, dict) else None
    if not isinstance(snippets, list) or not all(isinstance(item, dict) for item in snippets):
        return [row]
    texts = (str(snippet.get("proof") or snippet.get("code")) for snippet in snippets)
    theorem_names = {theorem.name for text in texts for theorem in scan_theorems(text)}
    for snippet in snippets:
        snippet_id = str(snippet.get("custom_id") or snippet.get("id"))
        problem_id = re.sub(r"[_-]\d+$", "", snippet_id)
        if problem_id in theorem_names and snippet_id not in theorem_names:
            snippet.update(id=problem_id, custom_id=snippet_id)
    return snippets


def _is_missing(value: object) -> bool:
    return value is None or value == "" or (isinstance(value, float) and math.isnan(value))


def _parse_text(column: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"`{column}` must be text, not {type(value).__name__}")
    if len(value) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"`{column}` exceeds the limit of {MAX_TEXT_CHARACTERS:,} characters")
    if _SURROGATE.search(value):
        raise ValueError(f"`{column}` is not valid Unicode; save the file as UTF-8")
    return value.removeprefix("\ufeff").replace("\r\n", "\n")


def _parse_permission(value: object) -> bool | None:
    """Any value other than `true` or a missing one means no."""
    return None if _is_missing(value) else str(value).strip().lower() == "true"


def _convert_to_json(value: object, depth: int = 0) -> Any:
    """Return `value` in types that `results.jsonl` can store and read back."""
    if isinstance(value, dict | list | tuple) and depth > _MAX_METADATA_DEPTH:
        return None
    match value:
        case dict():
            return {_convert_to_json(k): _convert_to_json(v, depth + 1) for k, v in value.items()}
        case list() | tuple():
            return [_convert_to_json(item, depth + 1) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case None | int() if abs(value or 0) < 2**63:
            return value
    return _SURROGATE.sub("\ufffd", str(value))


def _parse_proofs(row: Row, column: str | None) -> list[str]:
    if not column:
        return [""]
    samples = row[column] if isinstance(row[column], list) else [row[column]]
    if column in _GENERATED_PROOF_COLUMNS or "compilation_result" in row:
        # These tools write null or "None" for a sample from which they extracted no code.
        samples = ["" if sample in (None, "None") else sample for sample in samples]
    return [_parse_text(column, sample) for sample in samples if sample is not None] or [""]


def _parse_problem(row: Row, columns: Mapping[str, str], source: str, proof: str) -> Problem:
    fields: dict[str, Any] = {}
    for field, column in columns.items():
        if field == "redistributable":
            fields[field] = _parse_permission(row[column])
        elif field in _LABEL_FIELDS and isinstance(row[column], int | float):
            fields[field] = str(row[column])
        elif field in _LABEL_FIELDS:
            fields[field] = _parse_text(column, row[column]).strip()
        elif field != "proof":
            fields[field] = _parse_text(column, row[column])
    statement = fields.get("statement", "")
    if columns.get("statement") == "autoformalization":
        statement = statement.split("```lean4\n", 1)[-1]  # FormalMATH stores its prompt here.
    fields["statement"] = statement if statement.strip() else ""
    if not fields.get("id"):
        theorems = scan_theorems(fields["statement"] or proof)
        fields["id"] = (theorems and theorems[-1].name) or source
    elif "compilation_result" in row:
        fields["id"] = _GOEDEL_SAMPLE_SUFFIX.sub("", fields["id"]) or fields["id"]
    if len(fields["id"]) > _MAX_ID_CHARACTERS:
        raise ValueError(f"the id exceeds the limit of {_MAX_ID_CHARACTERS} characters")
    id_from_path = fields["id"] == source or row.get("id_from_path") is True
    return Problem(**fields, source=source, id_from_path=id_from_path)


def _parse_provenance(row: Row, problem: Problem, is_result: bool) -> dict[str, Any]:
    """The marks of a row cover its proof, unless it has `proof_…` columns, as a result has."""
    fields: dict[str, Any] = {}
    for name in ("license", "credit"):
        value = row.get(column := f"proof_{name}", getattr(problem, name))
        fields[column] = None if _is_missing(value) else _parse_text(column, value)
    permission = _parse_permission(row.get("proof_redistributable", problem.redistributable))
    if is_result and row["config"] not in ("verify", "repair"):
        permission = problem.redistributable if permission is None else permission  # A found proof.
    elif is_result and "proof_redistributable" not in row and "source" in row:
        permission = False  # Earlier versions replaced a given proof's permission by its problem's.
    fields["proof_redistributable"] = False if problem.redistributable is False else permission
    if isinstance(names := row.get("withheld_neighbors"), list):
        fields["withheld_neighbors"] = [_parse_text("withheld_neighbors", name) for name in names]
    return fields


def _is_truncated(metadata: Row) -> bool:
    finish_reason = metadata.get("finish_reason") or metadata.get("stop_reason")
    is_marked = str(metadata.get("truncated")).lower() == "true"
    return is_marked or finish_reason in ("length", "max_tokens")


def get_skip_reason(row: Row) -> str | None:
    """Say why a row that RagSolver wrote has no proof to recheck, or return None."""
    if row["status"] not in SETTLED:
        return "unsettled"
    return None if row.get("lean_code") else "withheld"


def _create_entries(
    row: object, source: str, proofs: bool, overrides: ColumnOverrides
) -> list[Entry]:
    if isinstance(row, ValueError):
        raise row
    if not isinstance(row, dict):
        raise ValueError(f"a row must be a JSON object, not {type(row).__name__}")
    layout, columns = detect_layout(tuple(row), overrides), {}
    for field, candidates in layout.columns.items():
        for column in candidates:
            if not _is_missing(row[column]):
                columns[field] = column
                break
    texts = _parse_proofs(row, columns.get("proof")) if proofs else [""]
    problem = _parse_problem(row, columns, source, texts[0])
    if not problem.statement and not proofs:
        raise ValueError("the row has no `statement` or `formal_statement`")
    if not problem.statement and "proof" not in columns and problem.id == source:
        raise ValueError("the row has no `proof`, `code`, `full_proof` or `lean_code`")
    if layout.is_result:
        metadata = row["metadata"] if isinstance(row.get("metadata"), dict) else {}
    else:
        used_columns = columns.values()
        metadata = {k: v for k, v in row.items() if k not in used_columns and not _is_missing(v)}
    metadata = _convert_to_json(metadata) if metadata else {}
    if not proofs:
        return [Entry(problem=problem, metadata=metadata)]
    provenance, entries = _parse_provenance(row, problem, layout.is_result), []
    # Beside a list of proofs, a list of the same length has one value for each.
    is_list = isinstance(row.get(columns.get("proof", "")), list)
    per_sample = {
        column: values
        for column, values in metadata.items()
        if is_list and isinstance(values, list) and len(values) == len(texts)
    }
    for index, text in enumerate(texts):
        sample_metadata = metadata | {column: own[index] for column, own in per_sample.items()}
        entry = Entry(
            problem=problem,
            proof=text,
            negate=layout.is_result and row["status"] == "disproved",
            is_lean_file=layout.is_result,
            is_truncated=_is_truncated(sample_metadata),
            metadata=sample_metadata,
            **provenance,
        )
        entries.append(entry)
    return entries


def parse_row(
    row: object, source: str, *, proofs: bool, overrides: ColumnOverrides = ()
) -> Iterator[Entry]:
    """Yield an entry for each proof of `row`, or without `proofs` one for its problem."""
    try:
        yield from _create_entries(row, source, proofs, overrides)
    except ValueError as error:
        yield create_invalid_entry(source, "malformed_row", str(error))
