"""What the checkers of a pool share: statements in memory, and verdicts on disk too."""

import threading
from contextlib import suppress
from pathlib import Path

from cachetools import LRUCache
from pydantic import ValidationError

from ragsolver.checking.statement import Statement
from ragsolver.records import Verdict
from ragsolver.support.key_value_store import KeyValueStore

_MAX_CHARACTERS = 16 * 2**20
_ENTRY_OVERHEAD_CHARACTERS = 2**14  # Limits the cache to 1,024 entries, however small they are.

CachedValue = Statement | Verdict
"""Under the key of a statement, a verdict says why it is invalid."""


def _estimate_size(value: CachedValue) -> int:
    if isinstance(value, Statement):
        size = 3 * len(value.header.text) + len(value.terms)
    else:
        size = len(value.lean_code or "")
    return min(_MAX_CHARACTERS, size + _ENTRY_OVERHEAD_CHARACTERS)


class CheckerCache:
    """Holds only results that depend on nothing but their key, and so no timeout or crash."""

    def __init__(self, database_path: Path | None) -> None:
        self._lock = threading.Lock()
        self._recent = LRUCache[str, CachedValue](_MAX_CHARACTERS, _estimate_size)
        self._store = KeyValueStore(database_path) if database_path else None

    def get_recent(self, key: str) -> CachedValue | None:
        with self._lock:
            return self._recent.get(key)

    def put_recent(self, key: str, value: CachedValue) -> None:
        with self._lock:
            self._recent[key] = value

    def get_verdict(self, key: str) -> Verdict | None:
        if isinstance(verdict := self.get_recent(key), Verdict):
            return verdict
        if self._store and (stored := self._store.get(key)):
            with suppress(ValidationError):  # A damaged entry is computed again.
                return Verdict.model_validate_json(stored)
        return None

    def put_verdict(self, key: str, verdict: Verdict) -> None:
        self.put_recent(key, verdict)
        if self._store:
            self._store.put([(key, verdict.model_dump_json().encode())])

    def close(self) -> None:
        if self._store:
            self._store.close()
