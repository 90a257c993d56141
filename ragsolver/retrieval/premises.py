"""Premise selection: the lemmas that proofs of similar statements use, weighted by symbols."""

from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from math import log

import numpy as np
from scipy import sparse

from ragsolver.retrieval import proofs, tokenizer
from ragsolver.retrieval.table import REDISTRIBUTABLE_SQL, Table

_NEAREST_PROOF_COUNT, _NEAREST_THEOREM_COUNT = 40, 40
# Symbols that any goal may acquire, and those of type classes, which no goal shows.
_COMMON_SYMBOLS = {"eq", "iff", "le", "lt", "ne", "zero", "one", "and", "or", "not", "type", "inst"}


def _extract_features(text: str) -> set[str]:
    words = [word for word in tokenizer.tokenize_text(text) if not word.isdigit()]
    return {*words, *map(" ".join, pairwise(words))}


def _build_incidence_matrix(rows: list[set[str]]) -> tuple[sparse.csr_array, dict[str, int]]:
    columns: dict[str, int] = {}
    indexes = [columns.setdefault(item, len(columns)) for row in rows for item in sorted(row)]
    csr_data = np.ones(len(indexes)), indexes, np.cumsum([0, *map(len, rows)])
    return sparse.csr_array(csr_data, (len(rows), len(columns))), columns


class PremiseSelector:
    def __init__(self, declarations: Table, corpus: Table | None) -> None:
        self._declarations = declarations
        theorems = declarations.read_columns("name", "text", where="kind = 'theorem'")
        self._signatures = dict(zip(theorems["name"], theorems["text"], strict=True))
        names = "text", "uses", "body", "redistributable"
        rows = corpus.read_columns(*names) if corpus else {name: [] for name in names}
        self._is_redistributable = np.array(rows["redistributable"], bool)
        self.lemmas_by_proof = [
            proofs.resolve_names(uses, body, self._signatures)
            for uses, body in zip(rows["uses"], rows["body"], strict=True)
        ]
        self._lemma_matrix, lemma_columns = _build_incidence_matrix(self.lemmas_by_proof)
        self._lemma_names = list(lemma_columns)
        features, self._feature_columns = _build_incidence_matrix(
            list(map(_extract_features, rows["text"]))
        )
        self._idf = np.log((1 + len(self.lemmas_by_proof)) / (0.5 + features.sum(axis=0)))
        self._feature_matrix = features.multiply(self._idf).tocsr()
        self._norms = np.sqrt(self._feature_matrix.power(2).sum(axis=1)) + 1e-9

    def _compute_votes(
        self, goal: str, excluded_rows: Collection[int], redistributable_only: bool
    ) -> dict[str, float]:
        """Score each lemma by the fraction of all proofs, and of the nearest ones, that use it."""
        if not self._lemma_names:
            return {}
        columns, query = self._feature_columns, np.zeros(len(self._feature_columns))
        query[[columns[feature] for feature in _extract_features(goal) if feature in columns]] = 1
        mask = np.where(self._is_redistributable | (not redistributable_only), 1.0, 0.0)
        mask[list(excluded_rows)] = 0
        weights = (self._feature_matrix @ (query * self._idf) / self._norms * mask).clip(0) ** 3
        weights[np.argsort(-weights, kind="stable")[_NEAREST_PROOF_COUNT:]] = 0
        weights = weights / (weights.sum() or 1) + 0.5 * mask / (mask.sum() or 1)
        votes = weights @ self._lemma_matrix
        top_columns = np.argsort(-votes, kind="stable")[:1000]
        return {self._lemma_names[column]: votes[column] for column in top_columns if votes[column]}

    def _score_symbols(self, name: str, goal_symbols: set[str]) -> float:
        symbols = set(tokenizer.tokenize_text(self._signatures[name].rpartition("]")[2]))
        symbols -= _COMMON_SYMBOLS
        return 0.35 ** len(symbols - goal_symbols) * (1 + 0.5 * len(symbols & goal_symbols))

    def select_premises(
        self,
        goal: str,
        excluded_rows: Collection[int] = (),
        count: int = 16,
        *,
        redistributable_only: bool = False,
    ) -> list[str]:
        """Return lemma names, best first.

        The corpus's `excluded_rows` do not vote, nor do its private ones if `redistributable_only`.
        """
        symbols, table = tokenizer.tokenize_text(goal), self._declarations
        scores = Counter[str]()
        scores.update(self._compute_votes(goal, excluded_rows, redistributable_only))
        where = "kind = 'theorem' AND NOT deprecated"
        where += f" AND {REDISTRIBUTABLE_SQL}" if redistributable_only else ""
        terms = [*symbols, *tokenizer.compute_shape_terms(goal)]
        rows = table.search_lexical(terms, _NEAREST_THEOREM_COUNT, where)
        for rank, chunk in enumerate(table.read_rows(list(rows))):
            scores[chunk.name] += 0.01 * log(2 + chunk.used) / (3 + rank)  # type: ignore[assignment]
            for name in filter(self._signatures.__contains__, chunk.uses):
                scores[name] += 0.002 / (3 + rank)  # type: ignore[assignment]
        goal_symbols = set(symbols)
        ranking = sorted((-s * self._score_symbols(n, goal_symbols), n) for n, s in scores.items())
        return [name for _, name in ranking[:count]]
