"""Suggests existing names for an unknown identifier."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations
from math import log

from cachetools import LRUCache, cached
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Indel, Postfix, Prefix

from ragsolver.checking.checker import Checker
from ragsolver.lean.worker_set import Imports
from ragsolver.retrieval import declarations
from ragsolver.retrieval.tokenizer import load_retrieval_config

_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^._]")
_MAX_CACHED_INDEXES = 4
NameParts = tuple[str, ...]


def _split_name(name: str) -> NameParts:
    return tuple(map(str.lower, _NAME_PART.findall(name)))


def _normalize_name(name: str) -> str:
    """Remove case and separators from `name`."""
    return name.replace("_", "").replace(".", "").lower()


def _diff_parts(old: NameParts, new: NameParts) -> tuple[NameParts, NameParts]:
    """Return the parts that differ. An insertion includes one adjacent part as its anchor."""
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    if start + end == len(old):
        start, end = (start - 1, end) if start else (start, end - 1)
    return old[start : len(old) - end], new[start : len(new) - end]


def _score_similarity(query: str, query_parts: NameParts, name: str) -> float:
    """`query_parts` is `_split_name(query)`."""
    name_parts = _split_name(name)
    (query_namespace, _, query_suffix), (namespace, _, suffix) = (
        query.rpartition("."),
        name.rpartition("."),
    )
    shared_count = len({*query_parts} & {*name_parts})
    # A rename adds or removes a word more often than it substitutes one.
    containment = shared_count / max(1, min(len({*query_parts}), len({*name_parts})))
    jaccard = shared_count / max(1, len({*query_parts, *name_parts}))
    suffix_similarity = fuzz.ratio(_normalize_name(query_suffix), _normalize_name(suffix)) / 100
    namespace_bonus = 0.3 if query_namespace == namespace else 0
    return (
        containment
        + jaccard
        + 2 * suffix_similarity
        + Indel.normalized_similarity(query_parts, name_parts)
        + namespace_bonus
    )


class NameIndex:
    def __init__(self, successors: Iterable[tuple[str, str | None]]) -> None:
        """`successors` pairs each name with its replacement, if it is deprecated."""
        self._successors = dict(successors)
        self._names_by_normal_form: dict[str, list[str]] = defaultdict(list)
        self._rewrite_counts: dict[NameParts, Counter[NameParts]] = defaultdict(Counter)
        self._names = list(self._successors)
        self._normal_forms = list(map(_normalize_name, self._names))
        self._normal_suffixes = [_normalize_name(name.rpartition(".")[2]) for name in self._names]
        for name, normal_form in zip(self._names, self._normal_forms, strict=True):
            self._names_by_normal_form[normal_form].append(name)
        for old, new in [*load_retrieval_config().renamed, *self._successors.items()]:
            if new and (old_parts := _split_name(old)) != (new_parts := _split_name(new)):
                before, after = _diff_parts(old_parts, new_parts)
                self._rewrite_counts[before][after] += 1

    def __contains__(self, name: str) -> bool:
        return name in self._successors

    def _apply_rewrites(self, parts: NameParts) -> Counter[str]:
        """Count the existing names that result from rewrites which deprecated names show."""
        match_counts = Counter[str]()
        for start, end in combinations(range(len(parts) + 1), 2):
            for after, count in self._rewrite_counts.get(parts[start:end], {}).items():
                normal_form = "".join((*parts[:start], *after, *parts[end:]))
                match_counts.update(
                    dict.fromkeys(self._names_by_normal_form.get(normal_form, ()), count)
                )
        return match_counts

    def find_similar(self, query: str, count: int = 12) -> list[str]:
        """Return names, most likely first. A deprecated name is replaced by its successor."""
        query = query[:200]
        parts = _split_name(query)
        rewritten_names = self._apply_rewrites(parts)
        scores = {name: 2 + 0.1 * log(match_count) for name, match_count in rewritten_names.items()}
        # Mathlib gave this suffix to the lemmas on fields, and kept the others for groups.
        for variant in query, f"{query}₀":
            scores |= dict.fromkeys(
                self._names_by_normal_form.get(_normalize_name(variant), ()), 10
            )
        for text, choices in (
            (query, self._normal_forms),
            (query.rpartition(".")[2], self._normal_suffixes),
        ):
            matches = process.extract(
                _normalize_name(text), choices, scorer=fuzz.ratio, limit=20 * count
            )
            scores = {self._names[index]: 0.0 for _, _, index in matches} | scores
        ranked = sorted(
            scores, key=lambda name: -scores[name] - _score_similarity(query, parts, name)
        )
        return list(dict.fromkeys(self._successors[name] or name for name in ranked))[:count]


@cached(
    LRUCache(_MAX_CACHED_INDEXES),
    key=lambda checker, imports: (checker.environment.pins, imports),
    condition=threading.Condition(),
)
def _build_name_index(checker: Checker, imports: Imports) -> NameIndex:
    return NameIndex(
        (row.name, row.successor)
        for modules in declarations.list_module_batches(checker, imports, 400)
        for row in declarations.list_declarations(checker, imports, modules, include_details=False)
    )


def load_name_index(checker: Checker, imports: Imports) -> NameIndex:
    """Read the names from Lean's environment, in a few seconds, so that repair needs no index."""
    with checker.deadline.pause():
        return _build_name_index(checker, imports)
