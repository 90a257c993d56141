"""Runs the parser under `bwrap/python`, and validates its output."""

import hashlib
import os
import subprocess
import sys
import sysconfig
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import orjson
from pydantic import TypeAdapter

from ragsolver.errors import SetupError, UsageError
from ragsolver.lean.sandbox import find_bubblewrap
from ragsolver.retrieval.pdf.config import PdfLimits
from ragsolver.retrieval.pdf.parser.messages import (
    READY_LINE,
    REJECTED_EXIT_CODE,
    Box,
    Metadata,
    Page,
)
from ragsolver.settings import SHARE, Settings

_WRAPPER_PATH = SHARE / "bwrap" / "python"
PARSER_DIRECTORY = Path(__file__).resolve().parent / "parser"
_MIB = 2**20

Region = tuple[int, Box]


def _build_command(settings: Settings, limits: PdfLimits) -> list[str]:
    pymupdf = find_spec("pymupdf")
    if not pymupdf or not pymupdf.origin:
        raise SetupError("PyMuPDF is missing; install it with `pip install pymupdf`")
    arguments = (
        _WRAPPER_PATH,
        find_bubblewrap(settings),
        limits.seconds + 1,  # only a backstop, so that the timeout names the cause
        limits.memory_mib,
        limits.output_mib,
        Path(sys.executable).resolve(),
        Path(sysconfig.get_path("stdlib")).resolve().parent,
        Path(pymupdf.origin).parent,
        PARSER_DIRECTORY,
    )
    return [*map(str, arguments)]


def _read_last_line(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - 500, 0))
    line = file.read().decode(errors="replace").strip().rpartition("\n")[2]
    return "".join(filter(str.isprintable, line))


class SandboxedPdf:
    """An untrusted file. Its bytes are read once, so every pass and the hash see the same ones."""

    def __init__(self, settings: Settings, path: Path, limits: PdfLimits) -> None:
        self._settings, self.path, self._limits = settings, path, limits
        try:
            with path.open("rb") as file:
                self._content = file.read(limits.file_mib * _MIB + 1)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from error
        if len(self._content) > limits.file_mib * _MIB:
            raise UsageError(f"{path} is over the limit of {limits.file_mib} MiB; split it")
        if b"%PDF-" not in self._content[:1024]:
            raise UsageError(f"{path} is broken or is not a PDF: it has no PDF header")
        self.sha256 = hashlib.sha256(self._content).hexdigest()

    def parse_pages(self) -> tuple[Metadata, list[Page]]:
        page_adapter = TypeAdapter(Page)
        with self._run_parser(None) as lines:
            metadata = TypeAdapter(Metadata).validate_json(next(lines, b""))
            return metadata, [page_adapter.validate_json(line) for line in lines]

    def render_regions(self, regions: Sequence[Region]) -> Iterator[tuple[Region, bytes]]:
        """Yield each region with its PNG. Only one image is in memory at a time."""
        if not regions:
            return
        with self._run_parser(regions) as lines:
            for region, line in zip(regions, lines, strict=True):
                yield region, b64decode(line)

    @contextmanager
    def _run_parser(self, regions: Sequence[Region] | None) -> Iterator[Iterator[bytes]]:
        limits, command = self._limits, _build_command(self._settings, self._limits)
        request = orjson.dumps({**limits.model_dump(), "regions": regions})
        with TemporaryFile() as stdout, TemporaryFile() as stderr:
            try:
                exit_code = subprocess.run(
                    command,
                    input=b"\n".join((request, self._content)),
                    stdout=stdout,
                    stderr=stderr,
                    env={"PATH": os.defpath},
                    timeout=limits.seconds,
                ).returncode
            except subprocess.TimeoutExpired:
                raise UsageError(
                    f"{self.path} takes longer to parse than the limit of {limits.seconds} s"
                ) from None
            cause = _read_last_line(stderr) or f"exit code {exit_code}"
            if os.fstat(stdout.fileno()).st_size >= limits.output_mib * _MIB:
                cause, exit_code = (
                    f"yields more than the limit of {limits.output_mib} MiB",
                    REJECTED_EXIT_CODE,
                )
            stdout.seek(0)
            if stdout.read(len(READY_LINE)) != READY_LINE:
                raise SetupError(
                    f"the bubblewrap sandbox does not start ({command[1]}: {cause}). No PDF is "
                    "parsed outside it; `ragsolver doctor` shows the fix."
                )
            if exit_code:
                prefix = (
                    "" if exit_code == REJECTED_EXIT_CODE else "is broken: it crashes the parser: "
                )
                raise UsageError(f"{self.path} {prefix}{cause}")
            try:
                yield iter(stdout)
            except ValueError as error:
                raise UsageError(
                    f"{self.path} is broken: the parser's output is invalid"
                ) from error
