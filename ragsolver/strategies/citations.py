"""Retrieval for one problem. A chunk keeps its citation id until the problem ends."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ragsolver.lean.worker_set import Imports
from ragsolver.records import Verdict
from ragsolver.retrieval import declarations, proofs
from ragsolver.retrieval.name_suggestions import load_name_index
from ragsolver.retrieval.search import (
    MAX_QUERY_CHARACTERS,
    SearchFilter,
    SearchMode,
    search_corpora,
)
from ragsolver.retrieval.table import REDISTRIBUTABLE_SQL, Chunk

if TYPE_CHECKING:
    from ragsolver.strategies.context import ProblemContext

_ID_PREFIXES = {"proof": "P", "card": "I"}


@dataclass
class Citation:
    id: str
    chunk: Chunk
    use: str = "consulted"

    def format_for_model(self) -> dict[str, str]:
        fields = {"id": self.id, "name": self.chunk.name, "statement": self.chunk.text[:1500]}
        return fields | ({"solution": self.chunk.body[-3000:]} if self.chunk.body else {})


class CitationTracker:
    def __init__(self, context: ProblemContext) -> None:
        self._context, self._corpora = context, context.resources.corpora
        self._citations, self._id_counts = dict[tuple[str, str, str], Citation](), Counter[str]()
        # This covers the local stages too: a sample may quote its prompt, and its goals are sent
        # to the endpoint later. Nothing is sent for a problem that is itself private.
        self._redistributable_only = (
            context.resources.must_withhold_private_text
            and context.problem.redistributable is not False
        )

    def _can_retrieve(self, channel: str, *corpus_names: str) -> bool:
        is_enabled = channel in self._context.configuration.retrieval
        return is_enabled and bool(self._corpora and self._corpora.tables.keys() & corpus_names)

    def _cite_chunks(
        self, mode: str, queries: Sequence[str], chunks: Iterable[Chunk]
    ) -> list[Citation]:
        citations = []
        for chunk in chunks:
            if (key := (chunk.kind, chunk.name, chunk.text)) not in self._citations:
                self._id_counts[prefix := _ID_PREFIXES.get(chunk.kind, "M")] += 1
                self._citations[key] = Citation(f"{prefix}{self._id_counts[prefix]}", chunk)
            citations.append(self._citations[key])
        self._context.trace.add_event(
            "search",
            mode=mode,
            queries=list(queries),
            hits={citation.id: citation.chunk.name for citation in citations},
            withheld=[c.id for c in citations if not c.chunk.is_redistributable],
        )
        return citations

    @cached_property
    def _duplicates(self) -> dict[int, tuple[str, float]]:
        return self._corpora.find_duplicates(self._context.problem) if self._corpora else {}

    def _search_corpora(
        self,
        queries: Sequence[str],
        mode: SearchMode,
        count: int,
        kind: str | None = None,
        excluded_names: Collection[str] = (),
    ) -> list[Citation]:
        assert self._corpora
        queries = [query[:MAX_QUERY_CHARACTERS] for query in queries if query.strip()]
        search_filter = SearchFilter(
            kind, redistributable_only=self._redistributable_only, excluded_names=excluded_names
        )
        with self._context.deadline.pause():
            hits = search_corpora(self._corpora, queries, mode, count, search_filter)
        return self._cite_chunks(mode, queries, (chunk for chunk, _ in hits))

    def retrieve_lemmas(
        self, queries: Sequence[str], count: int, mode: SearchMode = "nl"
    ) -> list[Citation]:
        can_retrieve = self._can_retrieve("lemmas", "declarations")
        return self._search_corpora(queries, mode, count) if can_retrieve else []

    def _search_similar(self, count: int, kind: str | None = None) -> list[Citation]:
        query = f"{self._context.problem.informal}\n{self._context.require_statement().signature}"
        duplicate_names = sorted({name for name, _ in self._duplicates.values()})
        return self._search_corpora([query], "exemplar", count, kind, duplicate_names)

    def retrieve_proofs(self, count: int) -> list[Citation]:
        can_retrieve = self._can_retrieve("proofs", "proofs")
        return self._search_similar(count, "proof") if can_retrieve else []

    def retrieve_exemplars(self, count: int) -> list[Citation]:
        """Return similar proofs and cards."""
        can_retrieve = self._can_retrieve("proofs", "proofs", "cards")
        return self._search_similar(count) if can_retrieve else []

    def retrieve_premises(self, goal: str, count: int = 16) -> list[Citation]:
        if not (self._corpora and self._can_retrieve("premises", "declarations")):
            return []
        with self._context.deadline.pause():
            selector, excluded_rows = self._corpora.load_premise_selector(), self._duplicates
        names = selector.select_premises(
            goal, excluded_rows, count, redistributable_only=self._redistributable_only
        )
        where = REDISTRIBUTABLE_SQL if self._redistributable_only else None
        chunks = self._corpora.tables["declarations"].find_chunks(names, where)
        return self._cite_chunks("premises", [goal], chunks)

    def suggest_names(self, imports: Imports, unknown_name: str) -> list[str]:
        if "names" not in self._context.configuration.retrieval:
            return []
        names = load_name_index(self._context.checker, imports).find_similar(unknown_name)
        self._context.trace.add_event("search", mode="error", queries=[unknown_name], hits=names)
        return names

    def mark_used_in_sketch(self, ids: Collection[str]) -> None:
        """Mark the citations with `ids`. Unknown ids are ignored."""
        for citation in self._citations.values():
            citation.use = "used_in_sketch" if citation.id in ids else citation.use

    def get_row_fields(self, verdict: Verdict) -> dict[str, object]:
        """Return the row's `citations`, `missed_lemmas` and `proof_redistributable`."""
        if not (chunks := [citation.chunk for citation in self._citations.values()]):
            return {}
        constants, code = set(verdict.used_constants), verdict.lean_code or ""
        citations = [
            f"{c.id} {'used_in_proof' if c.id[0] == 'M' and c.chunk.name in constants else c.use} "
            f"{c.chunk.name} ({declarations.format_locator(c.chunk)})"
            for c in self._citations.values()
        ]
        lemmas = proofs.resolve_names(proofs.extract_lemma_names(code), code, constants)
        missed_lemmas = sorted(lemmas - {chunk.name for chunk in chunks})
        fields: dict[str, object] = {"citations": citations, "missed_lemmas": missed_lemmas}
        if any(chunk.kind in _ID_PREFIXES and not chunk.is_redistributable for chunk in chunks):
            fields["proof_redistributable"] = False  # The proof may quote that proof or card.
        return fields
