"""Embedding and reranking. A text that exceeds the context length is split, never truncated."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ragsolver.models.model_files import EmbeddingPrefixes, load_catalog

FloatArray = NDArray[np.float32]


class EncoderBackend(Protocol):
    def prepare_input(self, text: str, query: str | None) -> Any | None:
        """Return the model input for `text` and an optional `query`, or None if it is too long."""

    def encode_inputs(self, inputs: Sequence[Any]) -> FloatArray:
        """Return one row for each input: its vector, or its score in column 0."""


def _split_text(text: str, prepare_input: Callable[[str], Any | None]) -> list[tuple[int, Any]]:
    """Return the model inputs that cover `text`, each with its length in characters."""
    if (model_input := prepare_input(text)) is not None:
        return [(len(text) or 1, model_input)]
    if len(text) < 2:
        raise ValueError("the model's context length is too small for one character")
    offset = text.find(" ", len(text) // 2, len(text) * 3 // 4)
    offset = offset if offset > 0 else len(text) // 2
    return _split_text(text[:offset], prepare_input) + _split_text(text[offset:], prepare_input)


def _normalize_rows(rows: FloatArray) -> FloatArray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


class Encoder:
    def __init__(self, name: str, backend: EncoderBackend) -> None:
        self.name, self._backend, self._lock = name, backend, threading.Lock()
        prefixes = load_catalog().prefixes
        matches = (prefixes[substring] for substring in prefixes if substring in name.lower())
        self._prefixes = next(matches, EmbeddingPrefixes())

    def _encode_parts(
        self, texts: Sequence[str], prefix: str, query: str | None
    ) -> tuple[FloatArray, FloatArray, NDArray[np.intp]]:
        """Return each part's output and length, and the index of each text's first part."""
        with self._lock:
            parts_by_text = [
                _split_text(text, lambda part: self._backend.prepare_input(prefix + part, query))
                for text in texts
            ]
            lengths, inputs = zip(*(part for parts in parts_by_text for part in parts), strict=True)
            starts = np.cumsum([0, *map(len, parts_by_text[:-1])])
            return self._backend.encode_inputs(inputs), np.array(lengths, np.float32), starts

    def embed_texts(self, texts: Sequence[str], *, as_queries: bool = False) -> FloatArray:
        """Return unit vectors. A split text gets the length-weighted mean of its parts."""
        prefix = self._prefixes.query if as_queries else self._prefixes.document
        vectors, lengths, starts = self._encode_parts(texts, prefix, None)
        return _normalize_rows(np.add.reduceat(_normalize_rows(vectors) * lengths[:, None], starts))

    def score_texts(self, query: str, texts: Sequence[str]) -> FloatArray:
        """Return each text's relevance to `query`: the maximum over the parts of both."""
        with self._lock:
            # A part of the query may use at most half of the context.
            query_parts = _split_text(
                query,
                lambda part: None if self._backend.prepare_input(part, part) is None else part,
            )
        outputs = (self._encode_parts(texts, "", part) for _, part in query_parts)
        return np.max([np.maximum.reduceat(rows[:, 0], starts) for rows, _, starts in outputs], 0)
