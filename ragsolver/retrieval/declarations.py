"""The library's declarations, read from Lean's environment."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import orjson

from ragsolver.checking.checker import Checker
from ragsolver.errors import UsageError
from ragsolver.inputs.files import DocumentFinder
from ragsolver.inputs.tables import read_rows
from ragsolver.lean.protocol import LibraryDeclaration, ListDeclarationsRequest
from ragsolver.lean.worker_set import Imports
from ragsolver.records import compute_digest
from ragsolver.retrieval.table import Chunk
from ragsolver.retrieval.tokenizer import load_retrieval_config
from ragsolver.support.deadline import Deadline
from ragsolver.support.key_value_store import KeyValueStore

_REQUEST_TIMEOUT_SECONDS = 900
_CONSTANT_NAME = re.compile(r"[A-Z][\w.]+")


def list_module_batches(checker: Checker, imports: Imports, size: int = 25) -> list[list[str]]:
    """Return the indexed modules that `imports` load, in batches of `size`."""
    skipped_prefixes = tuple(f"{name}." for name in load_retrieval_config().skipped)
    all_modules = checker.workers.get_process("elaborator", imports, checker.deadline).modules
    modules = [module for module in all_modules if not f"{module}.".startswith(skipped_prefixes)]
    return [modules[start : start + size] for start in range(0, len(modules), size)]


def list_declarations(
    checker: Checker, imports: Imports, modules: list[str], *, include_details: bool
) -> list[LibraryDeclaration]:
    request = ListDeclarationsRequest(modules=modules, include_details=include_details)
    deadline = Deadline(_REQUEST_TIMEOUT_SECONDS, checker.deadline.cancelled)
    rows = checker.workers.send_request("elaborator", imports, request, deadline)
    return [row for row in rows if not row.name.startswith(("Lean.", "Mathlib.", "Aesop."))]


def load_declaration_rows(checker: Checker, imports: Imports, modules: list[str]) -> list[Any]:
    """Return the declarations of `modules` with details. They are cached, so `index` resumes."""
    environment = checker.environment
    key = compute_digest(environment.pins.model_dump(exclude={"ragsolver"}), imports, modules)
    path = environment.settings.cache_directory / "declarations.sqlite"
    with closing(KeyValueStore(path)) as cache:
        with suppress(orjson.JSONDecodeError):  # The entry is missing or damaged.
            return list(orjson.loads(cache.get(key) or b""))
        rows = list(map(vars, list_declarations(checker, imports, modules, include_details=True)))
        cache.put([(key, orjson.dumps(rows))])
    return rows


def load_descriptions(path: Path) -> dict[str, str]:
    descriptions = {}
    for document in DocumentFinder().open_documents(path):
        for line, row in read_rows(document):
            match row:
                case {"name": str(name), "description": str(description)}:
                    descriptions[name] = description
                case ValueError():
                    raise UsageError(f"{document.name}:{line}: {row}")
                case _ if row is not None:
                    raise UsageError(
                        f"{document.name}:{line}: a row needs `name` and `description`"
                    )
    return descriptions


def create_chunks(rows: Sequence[Any], descriptions: dict[str, str]) -> Iterator[Chunk]:
    use_counts = Counter(name for row in rows for name in row["uses"])
    use_counts.update(name for row in rows for name in {*_CONSTANT_NAME.findall(row["signature"])})
    for row in rows:
        yield Chunk(
            name=row["name"],
            kind=row["kind"],
            module=row["module"],
            text=row["signature"],
            doc=" ".join(filter(None, [descriptions.get(row["name"]), row["doc"].strip()])),
            deprecated=row["deprecated"],
            successor=row["successor"] or "",
            uses=row["uses"],
            used=use_counts[row["name"]],
        )


def format_locator(chunk: Chunk) -> str:
    """Return where `chunk` comes from. A public declaration gets the URL of its documentation."""
    if chunk.locator or not (chunk.module and chunk.is_redistributable):
        return chunk.locator or chunk.module
    page = f"{load_retrieval_config().docs_url}/{chunk.module.replace('.', '/')}.html"
    return f"{chunk.module} {page}#{chunk.name}"
