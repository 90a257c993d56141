"""`index`: builds the corpora."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ragsolver.defaults import MAX_TIMEOUT
from ragsolver.errors import UsageError
from ragsolver.models import model_files
from ragsolver.models.selection import ModelSelection
from ragsolver.retrieval import declarations, proofs
from ragsolver.retrieval.corpora import Corpora
from ragsolver.retrieval.table import Table
from ragsolver.runs.export import artifacts
from ragsolver.solver import Solver
from ragsolver.support.progress import create_progress_bar


def _load_declaration_rows(solver: Solver) -> list[Any]:
    imports = solver.environment.root_imports
    list_batches = partial(declarations.list_module_batches, imports=imports)
    load_rows = partial(declarations.load_declaration_rows, imports=imports)
    futures = [
        solver.submit_job(partial(load_rows, modules=modules), MAX_TIMEOUT)
        for modules in solver.submit_job(list_batches, MAX_TIMEOUT).wait_for_result()
    ]
    progress = create_progress_bar(solver.settings, "read", iterable=futures, unit="batch")
    return [row for future in progress for row in future.wait_for_result()]


def build_indexes(
    solver: Solver,
    *,
    embedder: str | None = None,
    lexical: bool = False,
    descriptions_path: Path | None = None,
    proof_paths: Sequence[Path] = (),
    export_directory: Path | None = None,
) -> Iterator[tuple[str, Table]]:
    """Yield each corpus once it is built. `proof_paths` leave existing declarations unchanged."""
    new_proofs = list(proofs.load_proof_chunks(proof_paths))
    if proof_paths and not new_proofs:
        raise UsageError(f"{proof_paths[0]} has no complete proof")
    if export_directory:
        new_proofs += artifacts.import_export_artifacts(solver.settings, export_directory)
    descriptions = declarations.load_descriptions(descriptions_path) if descriptions_path else {}
    pins, models = solver.environment.pins.library_pins, solver.models
    corpora = Corpora(solver.project, pins, models, ModelSelection())

    def select_embedder(old_table: Table | None) -> str | None:
        """Prefer `embedder`, then the table's, then the default if it is installed."""
        default = model_files.load_catalog().defaults["embedder"]
        name = embedder or (old_table.manifest.embedder_name if old_table else None)
        name = name or (
            default if model_files.is_model_installed(solver.settings, default) else None
        )
        if lexical or not name:
            return None
        with models.plan_memory():  # Fails before the library is read, which takes minutes.
            models.register_encoder(name)
        return name

    with corpora.lock_table("proofs") as old_table:
        chunks = [*(old_table.read_chunks() if old_table else []), *new_proofs]
        if chunks and (new_proofs or embedder or lexical):
            chunks = list({(chunk.text, chunk.body): chunk for chunk in chunks}.values())
            yield "proofs", corpora.build_table("proofs", chunks, select_embedder(old_table))
    if (
        not proof_paths
        or descriptions_path
        or not Table.open(corpora.get_directory("declarations"))
    ):
        with corpora.lock_table("declarations") as old_table:
            name = select_embedder(old_table)
            chunks = list(declarations.create_chunks(_load_declaration_rows(solver), descriptions))
            yield "declarations", corpora.build_table("declarations", chunks, name)
    if cards := corpora.refresh_cards(select_embedder(Table.open(corpora.get_directory("cards")))):
        yield "cards", cards
