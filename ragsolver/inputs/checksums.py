"""The `SHA256SUMS` of a published export, in the format of `sha256sum`."""

import hashlib
from pathlib import Path

from ragsolver.errors import UsageError
from ragsolver.inputs.files import convert_read_errors

FILE_NAME = "SHA256SUMS"
ALL_PROOFS_WITHHELD = (
    "every proof is withheld; whoever may redistribute them can pass `publish` the flag "
    "--redistributable for the problems, and --own-proofs for proofs that are marked private"
)
_NAME_COLUMN = 66
_MAX_LISTED_FILES = 10


def _compute_checksum_lines(directory: Path) -> set[str]:
    """Omit hidden files, which a hub or a clone adds, and what `report` writes by default."""
    lines = set()
    for path in directory.rglob("*"):
        name = path.relative_to(directory).as_posix()
        if path.is_file() and name != FILE_NAME and not name.startswith((".", "report/")):
            with path.open("rb") as stream:
                lines.add(f"{hashlib.file_digest(stream, 'sha256').hexdigest()}  {name}")
    return lines


def write_checksums(directory: Path) -> None:
    lines = sorted(_compute_checksum_lines(directory), key=lambda line: line[_NAME_COLUMN:])
    (directory / FILE_NAME).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def _is_export(directory: Path) -> bool:
    """An export that lost its checksums is recognized by its card."""
    card_path = directory / "README.md"
    return (directory / "run.json").exists() and (
        (directory / FILE_NAME).exists()
        or (card_path.is_file() and b"\n# Results of `ragsolver " in card_path.read_bytes())
    )


def verify_export(directory: Path) -> bool:
    """Return whether `directory` is an export. Raise an error if its files were changed."""
    with convert_read_errors(directory / FILE_NAME):
        if not _is_export(directory):
            return False
        stored_lines = set((directory / FILE_NAME).read_text("utf-8").splitlines())
        changed_lines = _compute_checksum_lines(directory) ^ stored_lines
    if names := sorted({line[_NAME_COLUMN:] for line in changed_lines}):
        listed_names = ", ".join(map(repr, names[:_MAX_LISTED_FILES]))
        raise UsageError(f"{directory} was altered after it was published: {listed_names}")
    return True
