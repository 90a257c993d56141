"""Finds the input files in directories and archives, and opens them within the size limits."""

import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, NamedTuple, TextIO, cast

from ragsolver.errors import UsageError

MAX_UNPACKED_BYTES = 4 * 2**30  # Of one archive or compressed file, with all that it contains.
MAX_MEMBER_COUNT = 500_000
_MAX_BUFFERED_BYTES = 256 * 2**20  # An archive or a Parquet file inside another is held in memory.
_MAX_ARCHIVE_DEPTH = 2

_COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz")
_DATA_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
_UNSUPPORTED_SUFFIXES = (
    *(".pkl", ".pickle", ".arrow", ".feather"),
    *(".xlsx", ".xls", ".ods", ".7z", ".rar"),
)
_INPUT_SUFFIXES = {".lean", *_ARCHIVE_SUFFIXES, *_DATA_SUFFIXES, *_UNSUPPORTED_SUFFIXES}
_IGNORED_NAMES = {"__MACOSX", "lakefile.lean", "lake-manifest.json", "lake-packages"}
_RUN_FILE = re.compile(
    r"run\.json|selection\.json|unfinished|\.lock|report/[^/]+(?<!\.lean)(?<!\.jsonl)"
    r"|(?:traces|repaired)/[^/]*-[0-9a-f]{10}\.\w+"
)
_READ_ERRORS = (
    *(OSError, EOFError, UnicodeError, NotImplementedError, RuntimeError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError),
)


@contextmanager
def convert_read_errors(name: object, *error_types: type[Exception]) -> Iterator[None]:
    """Raise `UsageError`, naming `name`, for a failed read or one of `error_types`."""
    error_types += _READ_ERRORS
    try:
        yield
    except error_types as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"{name}: cannot be read: {cause}") from error


def decode_name(name: str) -> str:
    """Return a file name or an argument as UTF-8 text, whatever the locale decoded it as."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _strip_compression[P: PurePath](path: P) -> P:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_MODULES else path


def _is_ignored(path: PurePath) -> bool:
    return any(part in _IGNORED_NAMES or (part[0] == "." and part != "..") for part in path.parts)


def _is_archive(path: PurePath) -> bool:
    return _strip_compression(path).suffix.lower() in _ARCHIVE_SUFFIXES


def _has_input_suffix(path: PurePath) -> bool:
    inner_path = _strip_compression(path)
    is_unknown_content = inner_path != path and not inner_path.suffix
    return inner_path.suffix.lower() in _INPUT_SUFFIXES or is_unknown_content


class Document(NamedTuple):
    """An open input file. `stream` is valid until the next document is requested."""

    name: str
    """For messages and `source`. It does not depend on the directory that the input is in."""
    path: PurePosixPath
    """Absolute, with archives as directories, and without a compression suffix."""
    stream: IO[bytes]
    is_member: bool
    """Whether it was found in a directory or an archive, and not named by the user."""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def open_text(self) -> TextIO:
        """A byte that does not decode becomes a surrogate, and so invalidates only its own row."""
        encoding = json.detect_encoding(cast(io.BufferedReader, self.stream).peek(4)[:4])
        return io.TextIOWrapper(self.stream, encoding, errors="surrogateescape")

    def open_seekable(self) -> IO[bytes]:
        if isinstance(getattr(self.stream, "raw", None), io.FileIO):
            return self.stream
        if len(content := self.stream.read(_MAX_BUFFERED_BYTES + 1)) > _MAX_BUFFERED_BYTES:
            raise UsageError(
                f"{self.name}: exceeds the limit of {_MAX_BUFFERED_BYTES >> 20} MiB for a "
                f"{self.suffix} file inside an archive or a compressed file; unpack it first"
            )
        return io.BytesIO(content)


@dataclass
class _UnpackBudget:
    name: str
    byte_count: int = 0
    member_count: int = 0

    def charge(self, byte_count: int, member_count: int = 0) -> None:
        self.byte_count += byte_count
        self.member_count += member_count
        if self.byte_count > MAX_UNPACKED_BYTES or self.member_count > MAX_MEMBER_COUNT:
            raise UsageError(
                f"{self.name}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB "
                f"or {MAX_MEMBER_COUNT:,} files; unpack it first"
            )


class _BudgetedReader(io.RawIOBase):
    def __init__(self, stream: IO[bytes], budget: _UnpackBudget) -> None:
        self._stream, self._budget = stream, budget

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        byte_count = cast(io.BufferedIOBase, self._stream).readinto(buffer)
        self._budget.charge(byte_count)
        return byte_count


class _Member(NamedTuple):
    path: PurePosixPath
    """Relative to its directory or archive."""
    open: Callable[[], IO[bytes]]


def _create_member(name: str, open_stream: Callable[[], IO[bytes]]) -> _Member:
    return _Member(PurePosixPath(decode_name(name).lstrip("/")), open_stream)


def _open_regular_file(path: Path) -> IO[bytes]:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path}: input is read twice, so it must be a file and not a pipe")
    return path.open("rb")


@contextmanager
def _list_zip(stream: IO[bytes], budget: _UnpackBudget) -> Iterator[list[_Member]]:
    with zipfile.ZipFile(stream) as archive:
        infos = [info for info in archive.infolist() if info.filename and not info.is_dir()]
        budget.charge(sum(info.file_size for info in infos), len(infos))
        members = (
            _create_member(info.filename.replace("\\", "/"), partial(archive.open, info))
            for info in infos
        )
        yield sorted(members, key=lambda member: member.path)


@contextmanager
def _list_tar(stream: IO[bytes], budget: _UnpackBudget) -> Iterator[list[_Member]]:
    """List in the archive's own order, since a backward seek decompresses it from the start."""

    def open_member(info: tarfile.TarInfo) -> IO[bytes]:
        if not (member_stream := archive.extractfile(info)):
            raise tarfile.ExtractError("it is not a regular file")
        return member_stream

    with tarfile.open(fileobj=stream) as archive:
        members = []
        for info in archive:
            budget.charge(info.size, 1)
            if not info.isdir():
                members.append(_create_member(info.name, partial(open_member, info)))
        # `tarfile` takes a damaged or missing header for the end of the archive.
        archive.fileobj.seek(archive.offset)
        trailer = archive.fileobj.read(2**20)
        if len(trailer) < tarfile.BLOCKSIZE or any(trailer):
            raise tarfile.ReadError(f"it is truncated or damaged at byte {archive.offset}")
        yield members


def _find_runs(members: Sequence[_Member]) -> dict[PurePosixPath, bool]:
    """Map each directory that RagSolver wrote a run to, to whether it is an export."""
    paths, runs = {member.path for member in members}, {}
    for path, open_stream in members:
        if path.name == "run.json" and path.with_name("results.jsonl") in paths:
            with open_stream() as stream:
                if b'"checker"' in stream.read(4096):
                    runs[path.parent] = path.with_name("SHA256SUMS") in paths
    return runs


@dataclass
class DocumentFinder:
    """Opens the documents under a path, and records the files that are not input."""

    output_directory: Path | None = None
    """The run in this directory is never input. Other files in it are."""
    problems_path: Path | None = None
    """Is not input where it is found inside a directory."""
    skipped_names: dict[str, None] = field(default_factory=dict)
    """An ordered set."""

    def _list_directory(self, root: Path, root_name: str) -> list[_Member]:
        """Follow symbolic links, but enter no directory twice, and none that contains `root`."""
        excluded_paths = {root.resolve(), *root.resolve().parents}
        if self.problems_path:
            excluded_paths.add(self.problems_path.resolve())
        members, directories = [], [root]
        for directory in directories:
            with convert_read_errors(directory):
                paths = sorted(directory.iterdir())
            for path in paths:
                member = _create_member(
                    path.relative_to(root).as_posix(), partial(_open_regular_file, path)
                )
                if _is_ignored(member.path):
                    members.append(member)
                elif (path.is_dir() or self.problems_path) and path.resolve() in excluded_paths:
                    self.skipped_names[f"{root_name}/{member.path}"] = None
                elif path.is_dir():
                    excluded_paths.add(path.resolve())
                    directories.append(path)
                else:
                    if not path.suffix:  # A broken link may have been to a directory.
                        with convert_read_errors(path):
                            path.stat()
                    members.append(member)
        return sorted(members, key=lambda member: member.path)

    def _open_members(
        self,
        parent_name: str,
        parent_path: PurePosixPath,
        members: list[_Member],
        *,
        run_results: bool,
        budget: _UnpackBudget | None = None,
        depth: int = 0,
    ) -> Iterator[Document]:
        runs = _find_runs(members)
        for path, open_stream in members:
            name = f"{parent_name}/{path}"
            run = (
                next((parent for parent in path.parents if parent in runs), None) if runs else None
            )
            if run is not None and path == run / "results.jsonl":
                output_directory = self.output_directory and self.output_directory.resolve()
                if not depth and Path(parent_path, run).resolve() == output_directory:
                    continue
                is_input = run_results
            else:
                is_run_file = run and (runs[run] or _RUN_FILE.fullmatch(str(path.relative_to(run))))
                if is_run_file or (run_results and not _is_archive(path)):
                    continue
                is_input = _has_input_suffix(path) and not _is_ignored(path)
            if not is_input:
                self.skipped_names[name] = None
                continue
            self.skipped_names.pop(name, None)
            # A link in a tar archive raises `KeyError` if its target is missing.
            with convert_read_errors(name, KeyError), open_stream() as stream:
                document = Document(name, parent_path / path, stream, is_member=True)
                yield from self._unpack(document, run_results, budget or _UnpackBudget(name), depth)

    def _unpack(
        self, document: Document, run_results: bool, budget: _UnpackBudget, depth: int
    ) -> Iterator[Document]:
        module_name = _COMPRESSION_MODULES.get(document.suffix)
        document = document._replace(path=_strip_compression(document.path))
        if module_name and document.suffix != ".tar":
            stream = _BudgetedReader(import_module(module_name).open(document.stream), budget)
            document = document._replace(stream=io.BufferedReader(stream))
        if document.suffix in _UNSUPPORTED_SUFFIXES:
            raise UsageError(
                f"{document.name}: {document.suffix} files are not read; convert it to JSONL, CSV, "
                "Parquet, zip or tar, or move it out of the input"
            )
        if document.suffix not in _ARCHIVE_SUFFIXES:
            yield document
            return
        if depth >= _MAX_ARCHIVE_DEPTH:
            raise UsageError(f"{document.name}: archives are nested more than {depth} deep")
        list_archive = _list_zip if document.suffix == ".zip" else _list_tar
        with list_archive(document.open_seekable(), budget) as members:
            yield from self._open_members(
                *(document.name, document.path, members),
                run_results=run_results,
                budget=budget,
                depth=depth + 1,
            )

    def open_documents(self, path: Path, *, run_results: bool = False) -> Iterator[Document]:
        """Yield each input file under `path`, or with `run_results` the results of its runs."""
        absolute_path = PurePosixPath(decode_name(str(path.resolve())))
        with convert_read_errors(path):
            if path.is_dir():
                members = self._list_directory(path, absolute_path.name)
                yield from self._open_members(
                    absolute_path.name, absolute_path, members, run_results=run_results
                )
                return
            if run_results and not _is_archive(path):
                return
            name = decode_name(path.name)
            absolute_path = PurePosixPath(decode_name(str(path.parent.resolve())), name)
            with _open_regular_file(path) as stream:
                document = Document(name, absolute_path, stream, is_member=False)
                yield from self._unpack(document, run_results, _UnpackBudget(name), depth=0)
