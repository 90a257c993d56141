"""One corpus in LanceDB. A new version is built beside the current one, and swapped atomically."""

import secrets
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, ValidationError

from ragsolver.errors import SetupError
from ragsolver.records import Record, compute_digest
from ragsolver.retrieval import tokenizer
from ragsolver.settings import Settings, format_validation_error
from ragsolver.support.file_io import write_atomically
from ragsolver.support.key_value_store import KeyValueStore
from ragsolver.support.progress import create_progress_bar

if TYPE_CHECKING:
    from ragsolver.models.encoders import Encoder, FloatArray

_MANIFEST_FILE_NAME, _VECTOR_CACHE_FILE_NAME = "index.json", "embeddings.sqlite"
_BATCH_ROWS = 2048
_MAX_EXACT_SEARCH_ROWS = 20_000
_PARTITION_COUNT, _PROBE_COUNT = 128, 48  # of the IVF index of a larger table
_MAX_QUERY_TERMS = 200
_PUBLIC_LIBRARIES = "Init", "Std", "Batteries", "Mathlib"
REDISTRIBUTABLE_SQL = (
    "(redistributable IS TRUE OR "
    f"(kind NOT IN ('proof', 'card') AND split_part(module, '.', 1) IN {_PUBLIC_LIBRARIES}))"
)
"""`Chunk.is_redistributable` as a filter."""
# lean-interact forks only to start a worker, and the child never uses LanceDB.
warnings.filterwarnings("ignore", "lancedb fork support", RuntimeWarning)


class Chunk(Record):
    """A declaration, a proof, or a problem from a PDF."""

    name: str
    kind: str
    module: str = ""
    """A declaration's module, or a card's document."""
    text: str = ""
    """The signature, the statement or the problem."""
    doc: str = ""
    body: str = ""
    """The file with the proof, or the solution."""
    locator: str = ""
    area: str = ""
    deprecated: bool = False
    successor: str = ""
    uses: list[str] = []
    used: int = 0
    """The number of library proofs and signatures that refer to this declaration."""
    license: str = ""
    redistributable: bool | None = None

    @property
    def is_redistributable(self) -> bool:
        """Whether it may be exported or sent to an endpoint. Unmarked text may not."""
        is_declaration = self.kind not in ("proof", "card")
        is_in_public_library = is_declaration and self.module.partition(".")[0] in _PUBLIC_LIBRARIES
        return bool(self.redistributable) or is_in_public_library

    @property
    def passage(self) -> str:
        """The input of the embedder and the reranker."""
        return "\n".join(filter(None, [self.name, self.doc, self.text]))

    @property
    def words(self) -> str:
        """The terms that BM25 indexes."""
        name_terms, suffix_terms = (
            tokenizer.tokenize_text(self.name),
            tokenizer.tokenize_text(self.name.rpartition(".")[2]),
        )
        summary, _, details = self.doc.partition("\n\n")
        doc_terms = (
            tokenizer.tokenize_text(summary)
            + list(dict.fromkeys(tokenizer.tokenize_text(details)))[:30]
        )
        text_terms = dict.fromkeys(
            tokenizer.tokenize_text(f"{self.text} {self.module.rpartition('.')[2]}")
        )
        solution_terms = (
            dict.fromkeys(tokenizer.tokenize_text(self.body)) if self.kind == "card" else {}
        )
        return " ".join(
            [
                *name_terms,
                *suffix_terms,
                *doc_terms,
                *text_terms,
                *solution_terms,
                *tokenizer.compute_shape_terms(self.text),
            ]
        )


class IndexManifest(Record):
    format: int = Field(1, le=1)
    subdirectory: str = Field("", alias="folder", pattern=r"^\w*$")
    """The subdirectory of the current version. The alias is its key in format 1."""
    content: str = ""
    """A hash of the chunks."""
    rows: int = 0
    embedder: str | None = None
    """The embedder's model id. `embedder_name` is the name or path that loads it."""
    embedder_name: str | None = None
    pins: dict[str, str] = {}


def quote_sql(*texts: str) -> str:
    """Return `texts` as comma-separated SQL string literals."""
    return ", ".join("'" + text.replace("'", "''") + "'" for text in texts)


class Table:
    def __init__(self, directory: Path, manifest: IndexManifest) -> None:
        self._directory, self.manifest = directory, manifest

    @classmethod
    def open(cls, directory: Path) -> Table | None:
        try:
            return cls(
                directory,
                IndexManifest.model_validate_json((directory / _MANIFEST_FILE_NAME).read_bytes()),
            )
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise SetupError(
                f"{directory / _MANIFEST_FILE_NAME}: {format_validation_error(error)}; "
                "delete that directory"
            ) from error

    @cached_property
    def _lance_table(self) -> Any:
        import lancedb

        return lancedb.connect(self._directory / self.manifest.subdirectory).open_table("chunks")

    def read_arrow(self, *names: str, where: str | None = None) -> Any:
        query = self._lance_table.search().select(list(names)).limit(None)
        return (query.where(where) if where else query).to_arrow()

    def read_columns(self, *names: str, where: str | None = None) -> dict[str, list[Any]]:
        return self.read_arrow(*names, where=where).to_pydict()  # type: ignore[no-any-return]

    def read_chunks(self, where: str | None = None) -> list[Chunk]:
        columns = self.read_columns(*Chunk.model_fields, where=where)
        return [
            Chunk(**dict(zip(columns, row, strict=True)))
            for row in zip(*columns.values(), strict=True)
        ]

    def find_chunks(self, names: Sequence[str], where: str | None = None) -> list[Chunk]:
        """Return the chunks with `names` that satisfy `where`, in the order of `names`."""
        clause = f"name IN ({quote_sql(*names)}) AND {where or 'true'}"
        return sorted(self.read_chunks(clause), key=lambda c: names.index(c.name)) if names else []

    def read_rows(self, rows: Sequence[int]) -> list[Chunk]:
        if not rows:
            return []
        query = (
            self._lance_table.take_row_ids(list(rows))
            .select(list(Chunk.model_fields))
            .with_row_id()
        )
        chunks = {row.pop("_rowid"): Chunk(**row) for row in query.to_list()}
        return [chunks[row] for row in rows]

    def _run_query(
        self, query: Any, score_column: str, count: int, where: str | None
    ) -> dict[int, float]:
        query = query.where(where, prefilter=True) if where else query
        results = query.select([score_column]).with_row_id(True).limit(count).to_arrow()
        return dict(
            zip(results["_rowid"].to_pylist(), results[score_column].to_pylist(), strict=True)
        )

    def search_lexical(
        self, terms: Iterable[str], count: int, where: str | None = None
    ) -> dict[int, float]:
        """Return row ids with their BM25 scores, best first."""
        from lancedb.query import MatchQuery

        if not (text := " ".join(islice(dict.fromkeys(terms), _MAX_QUERY_TERMS))):
            return {}
        return self._run_query(
            self._lance_table.search(MatchQuery(text, "words")), "_score", count, where
        )

    def search_dense(
        self, vector: FloatArray, count: int, where: str | None = None, *, exact: bool = False
    ) -> dict[int, float]:
        """Return row ids with their cosine similarities, best first."""
        query = self._lance_table.search(vector, vector_column_name="vector").distance_type(
            "cosine"
        )
        query = (
            query.bypass_vector_index() if exact else query.nprobes(_PROBE_COUNT).refine_factor(1)
        )
        return {
            row: 1 - distance
            for row, distance in self._run_query(query, "_distance", count, where).items()
        }


def cache_vectors(
    settings: Settings, embedder: str, chunks: Sequence[Chunk], vectors: FloatArray
) -> None:
    pairs = zip(chunks, vectors, strict=True)
    with closing(KeyValueStore(settings.cache_directory / _VECTOR_CACHE_FILE_NAME)) as cache:
        cache.put((compute_digest(embedder, chunk.passage), row.tobytes()) for chunk, row in pairs)


def _compute_vectors(
    settings: Settings, chunks: Sequence[Chunk], model_id: str, load_embedder: Callable[[], Encoder]
) -> FloatArray:
    """Embed only the chunks that the cache lacks, so that a build resumes."""
    keys = [compute_digest(model_id, chunk.passage) for chunk in chunks]
    with closing(KeyValueStore(settings.cache_directory / _VECTOR_CACHE_FILE_NAME)) as cache:
        if missing_chunks := [c for c, key in zip(chunks, keys, strict=True) if not cache.get(key)]:
            cache_vectors(
                settings,
                model_id,
                missing_chunks,
                load_embedder().embed_texts([chunk.passage for chunk in missing_chunks]),
            )
        return np.stack([np.frombuffer(cache.get(key) or b"", np.float32) for key in keys])


def _create_record_batches(
    settings: Settings,
    chunks: Sequence[Chunk],
    model_id: str | None,
    load_embedder: Callable[[], Encoder] | None,
) -> Iterator[Any]:
    import pyarrow as pa

    types = {"uses": pa.list_(pa.string()), "used": pa.int64()}
    types |= dict.fromkeys(("deprecated", "redistributable"), pa.bool_())
    with create_progress_bar(settings, "index", total=len(chunks), unit="row") as progress:
        for start in range(0, len(chunks), _BATCH_ROWS):
            batch = chunks[start : start + _BATCH_ROWS]
            columns = {
                field: pa.array([getattr(c, field) for c in batch], types.get(field, pa.string()))
                for field in (*Chunk.model_fields, "words")
            }
            if model_id and load_embedder:
                vectors = _compute_vectors(settings, batch, model_id, load_embedder)
                columns["vector"] = pa.FixedSizeListArray.from_arrays(
                    vectors.ravel(), len(vectors[0])
                )
            progress.update(len(batch))
            yield pa.RecordBatch.from_pydict(columns)


def write_table(directory: Path, manifest: IndexManifest, data: Any) -> Table:
    """Make the Arrow table `data` the corpus in `directory`. The caller holds its lock."""
    import lancedb
    from lancedb.index import FTS, BTree, IvfSq

    old_table = Table.open(directory)
    manifest = manifest.model_copy(update={"subdirectory": secrets.token_hex(8), "rows": len(data)})
    try:
        table = lancedb.connect(directory / manifest.subdirectory).create_table("chunks", data)
        text_index = FTS(base_tokenizer="whitespace", stem=True, remove_stop_words=False)
        table.create_index("words", config=text_index)
        table.create_index("name", config=BTree())
        if manifest.embedder and len(data) > _MAX_EXACT_SEARCH_ROWS:
            # A graph index has low recall among a library's many near duplicates.
            vector_index = IvfSq(
                distance_type="cosine", num_partitions=_PARTITION_COUNT, sample_rate=64
            )
            table.create_index("vector", config=vector_index)
        with write_atomically(directory / _MANIFEST_FILE_NAME) as stream:
            stream.write(manifest.model_dump_json(indent=1, by_alias=True).encode())
    except (OSError, RuntimeError) as error:
        raise SetupError(
            f"cannot write {directory}: {error}. Free disk space; the same command resumes."
        ) from error
    # A running command may still read the previous version.
    live_versions = {manifest.subdirectory, old_table and old_table.manifest.subdirectory}
    for stale_directory in [
        path for path in directory.iterdir() if path.is_dir() and path.name not in live_versions
    ]:
        shutil.rmtree(stale_directory)
    return Table(directory, manifest)


def build_table(
    settings: Settings,
    directory: Path,
    chunks: Sequence[Chunk],
    manifest: IndexManifest,
    load_embedder: Callable[[], Encoder] | None,
) -> Table:
    """Write `chunks` to `directory`, unless it has the same chunks and `manifest` already."""
    import pyarrow as pa

    content = compute_digest(
        [compute_digest(chunk.__dict__) for chunk in chunks],
        tokenizer.load_retrieval_config().model_dump(),
    )[:16]
    manifest = manifest.model_copy(update={"content": content})
    generated_fields = {"subdirectory", "rows"}
    old_table = Table.open(directory)
    if old_table and old_table.manifest.model_dump(exclude=generated_fields) == manifest.model_dump(
        exclude=generated_fields
    ):
        return old_table
    batches = _create_record_batches(settings, chunks, manifest.embedder, load_embedder)
    return write_table(directory, manifest, pa.Table.from_batches(batches))
