"""Builds small corpora in-process."""

from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.retrieval.corpora import Corpora


def build_lexical_table(settings, corpus, chunks, pins=None):
    corpora = Corpora(None, pins or {}, ModelRegistry(settings), ModelSelection())
    with corpora.lock_table(corpus):
        return corpora.build_table(corpus, list(chunks), None)
