"""Hybrid search: BM25 and dense rankings, fused by reciprocal rank over channels and queries."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import log
from typing import Literal

from ragsolver.errors import UsageError
from ragsolver.lean.messages import parse_unknown_identifier
from ragsolver.retrieval import tokenizer
from ragsolver.retrieval.corpora import Corpora, Corpus
from ragsolver.retrieval.name_suggestions import NameIndex
from ragsolver.retrieval.table import REDISTRIBUTABLE_SQL, Chunk, Table, quote_sql

SearchMode = Literal["nl", "formal", "exemplar", "error"]
Hit = tuple[Chunk, float]
MAX_QUERY_CHARACTERS = 20_000
_FUSION_RANK_OFFSET, CHANNEL_DEPTH, _RERANK_DEPTH = 20, 60, 30
_ERROR_MESSAGE = re.compile(
    r"unknown (identifier|constant)|does not contain|\berror\b.*:|type mismatch", re.I
)


def get_corpus_names(mode: SearchMode) -> tuple[Corpus, ...]:
    return ("proofs", "cards") if mode == "exemplar" else ("declarations",)


def infer_mode(query: str) -> SearchMode:
    if _ERROR_MESSAGE.search(query):
        return "error"
    if re.match(r"\s*(theorem|lemma|example)\b.*:", query, re.S):
        return "exemplar"
    english_words = re.findall(r"(?<!\S)[A-Za-z][a-z-]{2,}[,.]?(?!\S)", query)
    return "nl" if "⊢" not in query and 3 * len(english_words) >= len(query.split()) else "formal"


@dataclass(frozen=True)
class SearchFilter:
    kind: str | None = None
    module: str | None = None
    """A module with its submodules, or the document of a card."""
    area: str | None = None
    redistributable_only: bool = False
    excluded_names: Collection[str] = ()

    def to_sql(self) -> str | None:
        is_submodule = f"starts_with(module, {quote_sql(f'{self.module}.')})"
        clauses = [
            self.kind and f"kind = {quote_sql(self.kind)}",
            self.area and f"area = {quote_sql(self.area)}",
            self.module and f"(module = {quote_sql(self.module)} OR {is_submodule})",
            self.redistributable_only and REDISTRIBUTABLE_SQL,
            self.excluded_names and f"name NOT IN ({quote_sql(*self.excluded_names)})",
        ]
        return " AND ".join(str(clause) for clause in clauses if clause) or None


def _compute_boost(chunk: Chunk, query_terms: set[str], mode: SearchMode) -> float:
    """Return a score factor that favours names in the query, and frequently used declarations."""
    name_terms = set(tokenizer.tokenize_text(chunk.name))
    name_overlap = len(name_terms & query_terms) / (len(name_terms) or 1)
    boost = (1 + 0.3 * name_overlap) * (1 + 0.03 * log(1 + chunk.used))
    return boost * (1.25 if mode == "nl" and chunk.doc else 1) * (0.5 if chunk.deprecated else 1)


@lru_cache(maxsize=1)
def _load_name_index(table: Table) -> NameIndex:
    return NameIndex(zip(*table.read_columns("name", "successor").values(), strict=True))


def _find_name_matches(
    table: Table, query: str, mode: SearchMode, count: int, where: str | None
) -> list[Chunk]:
    """Return the declaration that `query` names, and for an error also those of similar names."""
    name = query.strip().strip("`")
    if mode == "error":
        match = re.search(r"`([^`\s]+)`|'(\S+)'", query)
        name = parse_unknown_identifier(query) or (match[1] or match[2] if match else name)
    if " " in name:
        return []
    similar_names = _load_name_index(table).find_similar(name, count) if mode == "error" else []
    return table.find_chunks([name, *similar_names], where)


def search_corpora(
    corpora: Corpora,
    queries: Sequence[str],
    mode: SearchMode,
    count: int = 10,
    search_filter: SearchFilter = SearchFilter(),  # noqa: B008
    channels: Collection[str] = ("lexical", "dense"),
) -> list[Hit]:
    if any(len(query) > MAX_QUERY_CHARACTERS for query in queries):
        raise UsageError(f"the query exceeds the limit of {MAX_QUERY_CHARACTERS} characters")
    where, depth = search_filter.to_sql(), max(CHANNEL_DEPTH, count)
    fused: dict[tuple[Corpus, int], float] = defaultdict(float)
    chunks: dict[tuple[Corpus, int], Chunk] = {}
    name_matches: list[Chunk] = []
    for corpus in filter(corpora.tables.__contains__, get_corpus_names(mode)):
        table, load_embedder = corpora.tables[corpus], corpora.embedders.get(corpus)
        rankings: list[tuple[set[str], dict[int, float]]] = []  # with the terms of their queries
        for query in queries:
            if "lexical" in channels:
                words = tokenizer.tokenize_text(query)
                terms = [*words, *tokenizer.compute_shape_terms(query)]
                rankings.append((set(words), table.search_lexical(terms, depth, where)))
            if corpus == "declarations":
                name_matches += _find_name_matches(table, query, mode, count, where)
        if load_embedder and "dense" in channels and queries:
            vectors = load_embedder().embed_texts(queries, as_queries=True)
            rankings += [(set(), table.search_dense(vector, depth, where)) for vector in vectors]
        rows = list({row for _, scores in rankings for row in scores})
        chunks |= {(corpus, r): chunk for r, chunk in zip(rows, table.read_rows(rows), strict=True)}
        for query_terms, scores in rankings:
            ranking = sorted(
                (-score * _compute_boost(chunks[corpus, row], query_terms, mode), row)
                for row, score in scores.items()
            )
            for rank, (_, row) in enumerate(ranking):
                fused[corpus, row] += 1 / (_FUSION_RANK_OFFSET + rank)
    hits = [(chunks[key], fused[key]) for key in sorted(fused, key=lambda key: -fused[key])]
    if corpora.reranker and hits:
        top_chunks = [chunk for chunk, _ in hits[: max(_RERANK_DEPTH, count)]]
        relevance = corpora.reranker().score_texts(queries[0], [c.passage for c in top_chunks])
        hits = sorted(zip(top_chunks, map(float, relevance), strict=True), key=lambda hit: -hit[1])
    top_score = max(1.0, hits[0][1]) if hits else 1.0
    unique_hits: dict[tuple[str, str], Hit] = {}
    for chunk, score in [*((chunk, top_score) for chunk in name_matches), *hits]:
        unique_hits.setdefault((chunk.name, chunk.text), (chunk, score))
    return list(unique_hits.values())[:count]
