"""Stored documents: one directory each, with `document.json` and the figures that it names."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import Field, ValidationError

from ragsolver.errors import SetupError, UsageError
from ragsolver.records import Record
from ragsolver.settings import Settings, format_validation_error
from ragsolver.support.file_io import write_atomically

_logger = logging.getLogger(__name__)

DOCUMENT_FILE_NAME = "document.json"


class Figure(Record):
    path: str = Field(pattern=r"^\w+\.png$", description="In the document's directory.")
    page: int
    description: str = ""


class Card(Record):
    """One problem. Pages count from 1, as in a PDF viewer."""

    item: str = Field(description="The problem's number as printed.")
    section: str
    pages: list[int]
    problem: str
    solution: str
    solution_pages: list[int]
    figures: list[Figure]
    summary: str = ""
    area: str = ""
    techniques: list[str] = []


class Document(Record):
    format: int = Field(1, ge=1, le=1)
    key: str = Field(pattern=r"^[a-z0-9][a-z0-9-]{0,79}$", description="The name of its directory.")
    title: str
    authors: str
    year: int | None
    license: str | None
    redistributable: bool
    sha256: str
    cards: list[Card]


def _get_root_directory(settings: Settings) -> Path:
    return settings.cache_directory / "documents"


def load_documents(settings: Settings) -> Iterator[tuple[Path, Document]]:
    """Yield each stored document with its directory, sorted by key."""
    for path in sorted(_get_root_directory(settings).glob(f"*/{DOCUMENT_FILE_NAME}")):
        try:
            yield path.parent, Document.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            cause = format_validation_error(error) if isinstance(error, ValidationError) else error
            _logger.info("Skipping %s (%s); ingest its PDF again with --replace", path, cause)


def require_unused_key(settings: Settings, key: str) -> None:
    if (_get_root_directory(settings) / key / DOCUMENT_FILE_NAME).exists():
        raise UsageError(
            f"a document named {key} is stored already; overwrite it with --replace, or keep "
            "both with --key NAME"
        )


@contextmanager
def prepare_directory(directory: Path) -> Iterator[None]:
    """Create `directory`, and convert an `OSError` in the `with` block to `SetupError`."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise SetupError(
            f"cannot write {directory}: {error}. "
            "Set RAGSOLVER_HOME to a writable directory with free space."
        ) from error


def save_document(
    settings: Settings, document: Document, figure_directory: Path, *, replace: bool
) -> Path:
    """Store `document` with its figures from `figure_directory`, and return its directory.

    Figures are content-addressed and the record is written last, so the previous version stays
    intact until that rename.
    """
    directory = _get_root_directory(settings) / document.key
    figure_names = {figure.path for card in document.cards for figure in card.figures}
    with prepare_directory(directory), FileLock(f"{directory}.lock"):
        if not replace:
            require_unused_key(settings, document.key)
        for name in figure_names:
            with write_atomically(directory / name) as stream:
                stream.write((figure_directory / name).read_bytes())
        with write_atomically(directory / DOCUMENT_FILE_NAME) as stream:
            stream.write(document.model_dump_json(indent=1).encode())
        for path in directory.iterdir():
            if path.suffix in (".png", ".tmp") and path.name not in figure_names:
                path.unlink()
    return directory
