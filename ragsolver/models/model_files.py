"""Resolves a model name to its files. A hub model is downloaded once, and then used offline."""

import hashlib
import logging
import re
import sys
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from ragsolver.errors import SetupError, UsageError
from ragsolver.models import install
from ragsolver.records import compute_digest
from ragsolver.settings import CONFIGS, ConfigModel, Settings, load_toml
from ragsolver.support import installation
from ragsolver.support.key_value_store import KeyValueStore

_logger = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?(?::([\w.-]+))?")
_DATA_PATTERNS = ("*.json", "*.safetensors", "*.txt", "*.model", "*.jinja")  # no code or pickle


class EmbeddingPrefixes(ConfigModel):
    query: str = ""
    document: str = ""


class ModelCatalog(ConfigModel):
    defaults: dict[str, str]
    prefixes: dict[str, EmbeddingPrefixes]


@cache
def load_catalog() -> ModelCatalog:
    return load_toml(ModelCatalog, CONFIGS / "models.toml")


def is_local_model(name: str) -> bool:
    return Path(name).exists() or name.lower().endswith(".gguf") or not _HUB_NAME.fullmatch(name)


def _resolve_local_path(name: str) -> Path:
    if not Path(name).exists():
        raise SetupError(
            f"there is no model {name}; give a GGUF file, or a name such as owner/repo"
        )
    return Path(name).resolve()


def _hash_file(settings: Settings, path: Path) -> str:
    status = path.stat()
    key = compute_digest(str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    with closing(KeyValueStore(settings.cache_directory / "hashes.sqlite")) as hash_cache:
        if not (digest := hash_cache.get(key)):
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").digest()
            hash_cache.put([(key, digest)])
    return digest.hex()


def compute_model_id(settings: Settings, name: str) -> str:
    """Return the id of a model in caches, indexes and `run.json`. It contains no local path."""
    if not is_local_model(name):
        return name
    path = _resolve_local_path(name)
    files = [path] if path.is_file() else sorted(f for p in _DATA_PATTERNS for f in path.rglob(p))
    return f"{path.name}@{compute_digest([_hash_file(settings, file) for file in files])[:16]}"


def _get_model_directory(settings: Settings, name: str) -> Path:
    return settings.cache_directory / "models" / re.sub(r"[^\w.-]", "--", name)


def is_model_installed(settings: Settings, name: str) -> bool:
    if is_local_model(name):
        return Path(name).exists()
    return installation.is_build_complete(_get_model_directory(settings, name))


def _download_model(name: str, directory: Path) -> None:
    from huggingface_hub import list_repo_files, snapshot_download

    repository, revision, part = _HUB_NAME.findall(name)[0]
    _logger.info("Downloading %s to %s", name, directory)
    try:
        files = list_repo_files(repository, revision=revision or None)
        gguf_files = [file for file in files if file.endswith(".gguf")]
        matches = [file for file in gguf_files if part.lower() in file.lower()]
        if (gguf_files or part) and len({re.sub(r"-\d+-of-\d+", "", f) for f in matches}) != 1:
            raise UsageError(f"{name}: add :PART to select one of: {', '.join(gguf_files)}")
        snapshot_download(
            repository,
            revision=revision or None,
            local_dir=directory,
            allow_patterns=matches or list(_DATA_PATTERNS),
        )
    except UsageError:
        raise
    except Exception as error:  # The hub's errors have no common base class.
        cause = str(error).strip().partition("\n")[0]
        raise SetupError(
            f"cannot download {name} ({cause}). Check the name and the network, or give a local "
            "GGUF file to --prover, --embedder or --reranker."
        ) from error


def locate_model(settings: Settings, name: str, *, download_defaults: bool = False) -> Path:
    """Return a GGUF file or a directory of safetensors, after downloading it if necessary.

    The default models are large, and are downloaded only if `download_defaults` is true.
    """
    if is_local_model(name):
        return _resolve_local_path(name)
    is_default = name in load_catalog().defaults.values()
    if is_default and not (download_defaults or is_model_installed(settings, name)):
        raise SetupError(f"the model {name} is not installed; run `ragsolver setup models`")
    directory = installation.build_directory_once(
        _get_model_directory(settings, name),
        partial(_download_model, name),
        keep_partial_output=True,
    )
    return min(directory.rglob("*.gguf"), default=directory)


def locate_gguf(settings: Settings, name: str, quantization: str = "q8_0") -> Path:
    """Return the model's GGUF file. Safetensors are converted to `quantization` once."""
    if (path := locate_model(settings, name)).is_file():
        return path

    def convert_model(directory: Path) -> None:
        _logger.info("Converting %s to GGUF", name)
        flags = "--outtype", quantization, "--outfile", directory / "model.gguf"
        installation.run_command(
            [sys.executable, install.find_converter_script(settings), path, *flags],
            settings.build_variables,
            f"llama.cpp cannot convert {name}:",
        )

    directory = _get_model_directory(settings, f"{compute_model_id(settings, name)}.{quantization}")
    return installation.build_directory_once(directory, convert_model) / "model.gguf"
