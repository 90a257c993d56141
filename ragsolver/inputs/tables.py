"""Streams the rows of a JSONL, JSON, CSV or Parquet document.

JSON is decoded by `json`, one row at a time: streaming parsers reject the `NaN` that Python
writes, and report no line numbers.
"""

import csv
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

import orjson

from ragsolver.errors import UsageError
from ragsolver.inputs.files import Document, convert_read_errors

MAX_ROW_CHARACTERS = 64 * 2**20  # One row may hold thousands of samples.
_CHUNK_CHARACTERS = 2**20
_PARQUET_BATCH_ROWS = 64
_PADDING = "\ufeff\0\x1a \t\n"
_SEPARATORS = re.compile(r"[\s,]*")
_MULTILINE_START = re.compile(r'\s*(?:\[\s*[{\]]|[\[{]\s*$|\{\s*"\w+"\s*:\s*\[\s*$)')

NumberedRows = Iterator[tuple[int, object]]
"""Each row with its line number. A malformed row is a `ValueError`."""


def _parse_line(line: str) -> object:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        try:
            return json.loads(line)  # It accepts `NaN`, and surrogates in unused columns.
        except json.JSONDecodeError as error:
            return ValueError(f"not JSON: {error.msg}, at column {error.colno}")
        except (ValueError, RecursionError) as error:
            return ValueError(f"not JSON: {error}")


def _read_json_lines(text: TextIO, line: str, line_number: int) -> NumberedRows:
    """`line` is what has been read of line `line_number`."""
    if not line.endswith("\n"):
        line += text.readline(MAX_ROW_CHARACTERS)
    while line:
        if len(line) > MAX_ROW_CHARACTERS:
            while line and not line.endswith("\n"):
                line = text.readline(_CHUNK_CHARACTERS)
            message = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"
            yield line_number, ValueError(message)
        elif line := line.strip(_PADDING):
            yield line_number, _parse_line(line)
        line, line_number = text.readline(MAX_ROW_CHARACTERS + 1), line_number + 1


def _read_json_values(name: str, text: TextIO, buffer: str, line_number: int) -> NumberedRows:
    """Yield the items of an array, or consecutive values. `buffer` is what has been read."""
    decoder, is_in_array = json.JSONDecoder(), buffer.lstrip().startswith("[")
    offset, counted_offset = buffer.find("[") + 1 if is_in_array else 0, 0
    while True:
        offset = separators.end() if (separators := _SEPARATORS.match(buffer, offset)) else offset
        line_number += buffer.count("\n", counted_offset, offset)
        counted_offset = offset
        if buffer.startswith("]" if is_in_array else "[", offset):
            is_in_array, offset = not is_in_array, offset + 1
            continue
        try:
            value, offset = decoder.raw_decode(buffer, offset)
        except (ValueError, RecursionError) as error:
            pending_length = len(buffer) - offset
            if pending_length <= MAX_ROW_CHARACTERS and (
                chunk := text.read(max(_CHUNK_CHARACTERS, pending_length))
            ):
                buffer, offset, counted_offset = buffer[offset:] + chunk, 0, 0
                continue
            if not is_in_array and not buffer[offset:].strip(_PADDING):
                return
            line_number += buffer.count("\n", offset, getattr(error, "pos", offset))
            raise UsageError(
                f"{name}:{line_number}: not JSON, or a row above the limit of "
                f"{MAX_ROW_CHARACTERS:,} characters: {getattr(error, 'msg', error)}"
            ) from error
        yield line_number, value


def _read_csv(name: str, text: TextIO, first_line: str, first_line_number: int) -> NumberedRows:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = chain([first_line], iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""))
    delimiter = max(",;\t", key=first_line.count)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    columns: list[str] = []
    line_number = first_line_number
    try:
        for cells in reader:
            if not any(cell.strip(_PADDING) for cell in cells):
                pass
            elif not columns:
                columns = [cell.strip() for cell in cells]
                if len(set(names := list(filter(None, columns)))) < len(names):
                    raise csv.Error(f"a column name is repeated in {', '.join(names)[:300]}")
            elif any(cells[len(columns) :]):
                yield line_number, ValueError(f"{len(cells)} cells, but {len(columns)} columns")
            else:
                yield line_number, {k: v for k, v in zip(columns, cells, strict=False) if k}
            line_number = first_line_number + reader.line_num
    except csv.Error as error:
        raise UsageError(f"{name}:{line_number}: not CSV: {error}") from error


def _read_parquet(document: Document) -> NumberedRows:
    from pyarrow import ArrowException, parquet

    with convert_read_errors(document.name, ArrowException, ValueError, OverflowError):
        batches = parquet.ParquetFile(document.open_seekable()).iter_batches(_PARQUET_BATCH_ROWS)
        yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def read_rows(document: Document) -> NumberedRows:
    """Read `document` by its suffix. An unknown suffix means JSON or JSONL."""
    if document.suffix == ".parquet":
        yield from _read_parquet(document)
        return
    with convert_read_errors(document.name):
        text, line_number = document.open_text(), 1
        while (line := text.readline(_CHUNK_CHARACTERS)) and not line.strip(_PADDING):
            line_number += 1
        if document.suffix in (".csv", ".tsv"):
            yield from _read_csv(document.name, text, line, line_number)
        elif _MULTILINE_START.match(line):
            yield from _read_json_values(document.name, text, line, line_number)
        else:
            yield from _read_json_lines(text, line, line_number)
