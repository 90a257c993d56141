"""Exports and imports indexes, documents and cached samples."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
from pyarrow import parquet

from ragsolver.errors import UsageError
from ragsolver.inputs import checksums, files
from ragsolver.models.messages import Sample
from ragsolver.models.registry import open_sample_cache
from ragsolver.models.selection import ModelSelection
from ragsolver.records import Result
from ragsolver.retrieval import table
from ragsolver.retrieval.corpora import Corpora
from ragsolver.retrieval.pdf import store
from ragsolver.retrieval.table import Chunk
from ragsolver.runs import run_directory
from ragsolver.settings import Settings
from ragsolver.solver import Solver

_logger = logging.getLogger(__name__)

SAMPLES = "samples.ndjson"


def _remove_file_names(proofs: pa.Table) -> pa.Table:
    """A proof's `locator` is `FILE:LINE`, and so is its `name` if its row had no id."""
    names = [
        f"proof-{index}" if re.search(r"\.\w+:\d+(#\d+)?$", name) else name
        for index, name in enumerate(proofs["name"].to_pylist(), 1)
    ]
    for column, values in {"name": names, "locator": ["imported"] * len(names)}.items():
        proofs = proofs.set_column(proofs.column_names.index(column), column, pa.array(values))
    return proofs


def export_indexes(solver: Solver) -> Iterator[tuple[str, bytes]]:
    """Yield the public libraries' declarations, and the redistributable proofs and documents."""
    pins = solver.environment.pins.library_pins
    corpora = Corpora(solver.project, pins, solver.models, ModelSelection())
    corpora.open_tables("declarations", "proofs", dense=False)
    for corpus, corpus_table in corpora.tables.items():
        embedder = corpus_table.manifest.embedder
        columns = [*Chunk.model_fields, "vector"] if embedder else list(Chunk.model_fields)
        if len(rows := corpus_table.read_arrow(*columns, where=table.REDISTRIBUTABLE_SQL)):
            rows = _remove_file_names(rows) if corpus == "proofs" else rows
            rows = rows.replace_schema_metadata({"embedder": embedder or ""})
            # Uncompressed, so that the leak scan can read it.
            parquet.write_table(rows, sink := pa.BufferOutputStream(), compression="none")
            yield f"indexes/{corpus}.parquet", sink.getvalue().to_pybytes()
    for directory, document in store.load_documents(solver.settings):
        if document.redistributable:
            figure_names = {figure.path for card in document.cards for figure in card.figures}
            for name in (store.DOCUMENT_FILE_NAME, *sorted(figure_names)):
                with files.convert_read_errors(directory / name):
                    yield f"documents/{document.key}/{name}", (directory / name).read_bytes()


def export_samples(directory: Path, rows: Sequence[Result]) -> bytes:
    """Return the finished samples of local models in the traces of `rows`, one a line."""
    lines = {}
    for row in rows:
        trace_path = run_directory.get_trace_path(directory, row.id, row.config)
        for event in run_directory.read_events(trace_path):
            if event.get("cached") is not None and event["finish"] != "cancelled":
                sample = Sample.model_validate(event).model_dump(exclude={"cached"})
                lines[event["key"]] = orjson.dumps({"key": event["key"], **sample}) + b"\n"
    return b"".join(lines.values())


def _import_chunks(settings: Settings, path: Path) -> list[Chunk]:
    """Also cache their vectors, so that `index` need not compute them."""
    rows = parquet.read_table(path)
    chunks = [Chunk(**row) for row in rows.select(list(Chunk.model_fields)).to_pylist()]
    if embedder := (rows.schema.metadata or {}).get(b"embedder"):
        vectors = np.asarray(rows["vector"].combine_chunks().flatten(), np.float32)
        table.cache_vectors(settings, embedder.decode(), chunks, vectors.reshape(len(chunks), -1))
    return chunks


def _import_samples(settings: Settings, path: Path) -> None:
    rows = list(map(orjson.loads, path.read_bytes().splitlines()))
    with closing(open_sample_cache(settings)) as cache:
        new_rows = [row for row in rows if not cache.get(row["key"])]
        cache.put((row["key"], Sample(**row).model_dump_json().encode()) for row in new_rows)
    _logger.info("%d samples are in the cache", len(rows))


def import_export_artifacts(settings: Settings, export: Path) -> list[Chunk]:
    """Store the samples, documents and vectors of `export`, and return its corpus of proofs."""
    run_directory.load_manifest(export)
    checksums.verify_export(export)
    try:
        with files.convert_read_errors(export):
            if (export / SAMPLES).exists():
                _import_samples(settings, export / SAMPLES)
            stored_keys = {document.key for _, document in store.load_documents(settings)}
            for path in sorted(export.glob(f"documents/*/{store.DOCUMENT_FILE_NAME}")):
                document = store.Document.model_validate_json(path.read_bytes())
                if document.key not in stored_keys:
                    store.save_document(settings, document, path.parent, replace=False)
            paths = export.glob("indexes/*.parquet")
            chunks_by_corpus = {path.stem: _import_chunks(settings, path) for path in paths}
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{export} is not a valid export: {error!r:.300}") from error
    return chunks_by_corpus.get("proofs", [])
