"""Downloads a public benchmark, checks it, and writes it as JSONL with its licence and splits."""

import hashlib
import logging
import re
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import orjson
import pooch
from pydantic import ConfigDict

from ragsolver.errors import SetupError, UsageError
from ragsolver.inputs.files import DocumentFinder
from ragsolver.inputs.tables import read_rows
from ragsolver.settings import ConfigModel, Settings, load_toml
from ragsolver.support.file_io import write_atomically
from ragsolver.support.progress import create_progress_bar
from ragsolver.syntax import scanner

_logger = logging.getLogger(__name__)

_LEVELS = {"imo": "IMO", "amc": "AMC or AIME", "aime": "AMC or AIME"}
_AREAS = {"algebra": "algebra", "numbertheory": "number theory", "induction": "induction"}


class Dataset(ConfigModel):
    url: str
    sha256: str | None = None
    members: str | None = None
    license: str
    credit: str
    redistributable: bool = True
    splits: dict[str, str] = {}
    competition_labels: bool = False


class DatasetSources(ConfigModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Dataset]


def infer_labels(name: str) -> dict[str, str]:
    """Return the area and level of a miniF2F name. Only textbook problems have an area in it."""
    word = re.split("[^a-z]", name.removeprefix("mathd_"))[0]
    level = next((level for start, level in _LEVELS.items() if word.startswith(start)), "textbook")
    return {"area": _AREAS.get(word, "competition"), "level": level}


def _split_lean_problem(file_name: str, text: str) -> dict[str, Any]:
    """Return the row of a file with one problem. The reader joins its two parts again."""
    theorems = scanner.scan_theorems(text)
    start = text.rfind("\n", 0, theorems[-1].start) + 1 if theorems else 0
    informal = ""
    if text[:start].rstrip().endswith("-/") and "/--" in text[:start]:
        documentation_start = text.rindex("/--", 0, start)
        informal = text[documentation_start + 3 : start].strip().removesuffix("-/").strip()
        start = text.rfind("\n", 0, documentation_start) + 1
    problem_id = (theorems and theorems[-1].name) or PurePosixPath(file_name).stem
    return {
        "id": problem_id,
        "header": text[:start],
        "statement": text[start:],
        "informal": informal,
    }


def _read_download(dataset: Dataset, path: Path) -> tuple[str, Iterator[Any]]:
    """Return the hash that is pinned, and the rows, which are parsed only after it is checked."""
    if not dataset.members:
        documents = DocumentFinder().open_documents(path)
        return pooch.file_hash(str(path)), (row for d in documents for _, row in read_rows(d))
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if fnmatch(name, dataset.members)]
        files = {PurePosixPath(name).name: archive.read(name) for name in sorted(names)}
    listing = "".join(f"{hashlib.sha256(data).hexdigest()}  {n}\n" for n, data in files.items())
    return hashlib.sha256(listing.encode()).hexdigest(), (
        _split_lean_problem(name, data.decode()) for name, data in files.items()
    )


def _serialize_row(dataset: Dataset, row: object) -> bytes:
    if not isinstance(row, dict):
        raise row if isinstance(row, ValueError) else ValueError("a row is not a JSON object")
    if dataset.competition_labels:
        row |= infer_labels(str(row.get("name")))
    row |= dataset.model_dump(include={"license", "credit", "redistributable"})
    split = row.get("split") or ""
    return orjson.dumps(row | {"split": dataset.splits.get(split, split)}, default=str) + b"\n"


def download_dataset(
    settings: Settings, name: str, sources_path: Path, output_directory: Path
) -> tuple[Path, int]:
    """Return the file that was written, and its number of rows. A file that differs is renamed."""
    datasets, key = load_toml(DatasetSources, sources_path).__pydantic_extra__, name.lower()
    if key not in datasets:
        raise UsageError(f"there is no data set {name}; there are: {', '.join(datasets)}")
    dataset, path = datasets[key], output_directory / f"{key}.jsonl"
    pooch.get_logger().setLevel("WARNING")
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(prefix=".", dir=output_directory) as temporary_directory,
            create_progress_bar(settings, key, total=1, unit="B", unit_scale=True) as bar,
        ):
            file_name = PurePosixPath(urlsplit(dataset.url).path).name or "download"
            downloader = pooch.downloaders.choose_downloader(dataset.url, progressbar=bar)
            download_path = pooch.retrieve(
                dataset.url, None, file_name, temporary_directory, downloader=downloader
            )
            digest, rows = _read_download(dataset, Path(download_path))
            if not dataset.sha256:
                _logger.info("%s is not pinned. The download has the SHA-256 %s.", key, digest)
            elif digest != dataset.sha256:
                raise SetupError(f"{dataset.url} has the SHA-256 {digest}, not {dataset.sha256}")
            lines = [_serialize_row(dataset, row) for row in rows]
        content = b"".join(lines)
        if path.exists() and (old_content := path.read_bytes()) != content:
            backup_name = f"{path.name}.{hashlib.sha256(old_content).hexdigest()[:12]}.bak"
            path.replace(path.with_name(backup_name))
            _logger.info("%s had other content, which is now in %s", path, backup_name)
        with write_atomically(path) as stream:
            stream.write(content)
        credit = f"{dataset.credit}.\nLicence: {dataset.license}\nFrom: {dataset.url}\n"
        path.with_suffix(".LICENSE.txt").write_text(f"{credit}SHA-256: {digest}\n", "utf-8")
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise SetupError(f"cannot get {key} from {dataset.url}: {error}") from error
    return path, len(lines)
