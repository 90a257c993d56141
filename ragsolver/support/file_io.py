"""Atomic writes, and hashes of the package's own source files."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose content replaces `path` only if the `with` block completes."""
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def hash_sources(directory: Path, *patterns: str) -> str:
    """Return the SHA-256 of the files under `directory` that match the glob `patterns`."""
    content_hash = hashlib.sha256()
    for pattern in patterns:
        if not (paths := sorted(directory.glob(pattern))):
            raise FileNotFoundError(f"source pattern {pattern!r} matches no file in {directory}")
        for path in paths:
            content_hash.update(hashlib.sha256(path.read_bytes()).digest())
    return content_hash.hexdigest()
