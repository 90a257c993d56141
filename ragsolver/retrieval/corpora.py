"""The three corpora of one library, each with the embedder that it was built with."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from filelock import FileLock

from ragsolver.errors import UsageError
from ragsolver.lean.environment import locate_installation
from ragsolver.models import model_files
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.records import Problem, compute_digest
from ragsolver.retrieval import proofs
from ragsolver.retrieval.pdf import store
from ragsolver.retrieval.table import Chunk, IndexManifest, Table, build_table
from ragsolver.settings import Settings

if TYPE_CHECKING:
    from ragsolver.models.encoders import Encoder
    from ragsolver.retrieval.premises import PremiseSelector

Corpus = Literal["declarations", "proofs", "cards"]
_MAX_DENSE_DUPLICATES = 200


def _load_card_chunks(settings: Settings) -> Iterator[Chunk]:
    for directory, document in store.load_documents(settings):
        for number, card in enumerate(document.cards, 1):
            pages = ", ".join(map(str, sorted({*card.pages, *card.solution_pages})))
            location = [document.title, card.section, f"item {card.item}", f"pages {pages}"]
            location += [f"{directory.name}/{figure.path}" for figure in card.figures]
            annotations = [card.summary, *card.techniques, *(f.description for f in card.figures)]
            yield Chunk(
                name=f"{document.key}/{number}",
                kind="card",
                module=document.key,
                text=card.problem,
                doc=" ".join(filter(None, annotations)),
                body=card.solution,
                locator="; ".join(filter(None, location)),
                area=card.area,
                license=document.license or "",
                redistributable=document.redistributable,
            )


class Corpora:
    def __init__(
        self,
        project: Path | None,
        pins: dict[str, str],
        models: ModelRegistry,
        selection: ModelSelection,
    ) -> None:
        """`pins` identify the toolchain and the library. Call it inside `models.plan_memory`."""
        self._project, self.pins, self._models, self._selection = project, pins, models, selection
        self._settings, self._lock = models.settings, threading.RLock()
        self.tables: dict[Corpus, Table] = {}
        self.embedders: dict[Corpus, Callable[[], Encoder]] = {}
        reranker = selection.reranker
        self.reranker = models.register_encoder(reranker, is_reranker=True) if reranker else None

    def get_directory(self, corpus: Corpus) -> Path:
        library = compute_digest(str(self._project.resolve()))[:16] if self._project else "core"
        name = f"{corpus}-{library}" if corpus == "declarations" else corpus
        return self._settings.cache_directory / "indexes" / name

    @contextmanager
    def lock_table(self, corpus: Corpus) -> Iterator[Table | None]:
        """Take the write lock of `corpus`, and yield its current table."""
        with store.prepare_directory(directory := self.get_directory(corpus)):
            lock = FileLock(f"{directory}.lock").acquire()
        with lock:
            yield Table.open(directory)

    def build_table(self, corpus: Corpus, chunks: Sequence[Chunk], embedder: str | None) -> Table:
        """Replace the table of `corpus`. The caller is inside `lock_table`."""
        with self._models.plan_memory():
            load_encoder = self._models.register_encoder(embedder) if embedder else None
        if embedder and model_files.is_local_model(embedder):
            embedder = str(Path(embedder).resolve())
        manifest = IndexManifest(
            embedder=embedder and model_files.compute_model_id(self._settings, embedder),
            embedder_name=embedder,
            pins=self.pins if corpus == "declarations" else {},
        )
        directory = self.get_directory(corpus)
        return build_table(self._settings, directory, chunks, manifest, load_encoder)

    def refresh_cards(self, embedder: str | None = None) -> Table | None:
        """Synchronize the table of cards with the documents that `ingest` has stored."""
        if not (chunks := list(_load_card_chunks(self._settings))):
            return None
        with self.lock_table("cards") as old_table:
            embedder = embedder or (old_table.manifest.embedder_name if old_table else None)
            return self.build_table("cards", chunks, embedder)

    def open_tables(self, *corpora: Corpus, dense: bool = True) -> None:
        """Skip a corpus that has no table, and reject one with other pins or another embedder."""
        for corpus in corpora:
            directory = self.get_directory(corpus)
            if not (table := self.refresh_cards() if corpus == "cards" else Table.open(directory)):
                continue
            manifest = table.manifest
            for pin, value in manifest.pins.items():
                if value != self.pins[pin]:
                    raise UsageError(
                        f"the index has the {pin} {value[:16]}, and this is {self.pins[pin][:16]}; "
                        "run `ragsolver index` again"
                    )
            if dense and (name := self._selection.embedder or manifest.embedder_name):
                model_id = model_files.compute_model_id(self._settings, name)
                if manifest.embedder == model_id:
                    self.embedders[corpus] = self._models.register_encoder(name)
                elif manifest.embedder or corpus == "declarations":
                    raise UsageError(
                        f"the index of {corpus} has the embedder {manifest.embedder or 'none'}, "
                        f"and this is {model_id}; run `ragsolver index --embedder {name}`"
                    )
            self.tables[corpus] = table

    def describe_tables(self) -> dict[str, object]:
        """Return the `indexes` field of `run.json`."""
        fields = {"content", "embedder"}
        return {name: t.manifest.model_dump(include=fields) for name, t in self.tables.items()}

    @cached_property
    def _duplicate_finder(self) -> proofs.DuplicateFinder:
        return proofs.DuplicateFinder(self.tables["proofs"])

    def find_duplicates(self, problem: Problem) -> dict[int, tuple[str, float]]:
        """Map the row id of each near duplicate of `problem` to its name and similarity."""
        if "proofs" not in self.tables:
            return {}
        with self._lock:
            finder = self._duplicate_finder
        similarities = finder.find_rows(problem)
        if load_embedder := self.embedders.get("proofs"):
            signature = proofs.extract_signature(problem.statement)
            chunk = Chunk(name=problem.id, kind="", text=signature, doc=problem.informal)
            vector = load_embedder().embed_texts([chunk.passage])[0]
            cosines = self.tables["proofs"].search_dense(vector, _MAX_DENSE_DUPLICATES, exact=True)
            matches = {row: c for row, c in cosines.items() if c >= proofs.MIN_DUPLICATE_COSINE}
            similarities = matches | similarities
        return {row: (finder.names[row], similarity) for row, similarity in similarities.items()}

    @cached_property
    def _premise_selector(self) -> PremiseSelector:
        from ragsolver.retrieval.premises import PremiseSelector

        return PremiseSelector(self.tables["declarations"], self.tables.get("proofs"))

    def load_premise_selector(self) -> PremiseSelector:
        with self._lock:
            return self._premise_selector


def open_corpora(
    models: ModelRegistry,
    project: Path | None,
    selection: ModelSelection,
    names: Sequence[Corpus],
    *,
    dense: bool = True,
) -> Corpora:
    """Open the corpora `names` without starting Lean. At least one of them must exist."""
    needs_library = "declarations" in names
    pins = locate_installation(models.settings, project)[2].library_pins if needs_library else {}
    with models.plan_memory():
        corpora = Corpora(project, pins, models, selection)
        corpora.open_tables(*names, dense=dense)
        if not corpora.tables and needs_library:
            flag = f" --project {project}" if project else ""
            raise UsageError(
                f"the library {project or 'core'} has no index; run `ragsolver index{flag}`"
            )
        if not corpora.tables:
            raise UsageError("the corpus is empty; `index --proofs` and `ingest` add to it")
    return corpora
