"""Machine-specific settings, and the loading of the files in `configs/`."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, ConfigDict, ValidationError

from ragsolver.errors import SetupError, UsageError

PACKAGE = Path(__file__).resolve().parent
# A wheel carries these directories inside the package; a checkout has them beside it.
SHARE = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parent
CONFIGS = SHARE / "configs"
_PATH_VARIABLES = {
    "cache_directory": "RAGSOLVER_HOME",
    "lean_directory": "RAGSOLVER_LEAN",
    "elan_directory": "ELAN_HOME",
    "bubblewrap": "RAGSOLVER_BWRAP",
}


class ConfigModel(BaseModel):
    """The base of all that is read from TOML. A misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def _get_default_cache_directory() -> Path:
    try:
        return platformdirs.user_cache_path("ragsolver").expanduser()
    except RuntimeError as error:
        raise SetupError("cannot find a home directory; set RAGSOLVER_HOME or HOME") from error


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Machine-specific settings. `from_environment` is the only reader of environment variables."""

    cache_directory: Path = field(default_factory=_get_default_cache_directory)
    """Holds toolchains, workers, models, indexes and caches (`RAGSOLVER_HOME`)."""
    lean_directory: Path | None = None
    """The toolchain to use instead of the one found automatically (`RAGSOLVER_LEAN`)."""
    elan_directory: Path = field(default_factory=lambda: Path(os.path.expanduser("~/.elan")))
    bubblewrap: Path | None = None
    """The `bwrap` executable (`RAGSOLVER_BWRAP`)."""
    api_key: str = field(default="", repr=False)
    """The endpoint's key (`RAGSOLVER_API_KEY`)."""
    force_cpu: bool = False
    """Whether local models ignore the GPU (`RAGSOLVER_DEVICE=cpu`)."""
    screen: bool = True
    """False only in tests of the judge (`RAGSOLVER_TEST_NO_SCREEN=1`)."""
    show_progress: bool = False
    """Whether progress bars are drawn on stderr."""
    build_variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The environment of compilers and installers. Sandboxed workers never receive it."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "cache_directory", Path(self.cache_directory).expanduser().resolve()
        )

    @classmethod
    def from_environment(cls, **overrides: Any) -> Settings:
        """Build settings from the process environment; `overrides` take precedence."""
        variables = dict(os.environ)
        paths = {
            name: Path(variables[key])
            for name, key in _PATH_VARIABLES.items()
            if variables.get(key)
        }
        values: dict[str, Any] = {
            "api_key": variables.get("RAGSOLVER_API_KEY", "").strip(),
            "force_cpu": variables.get("RAGSOLVER_DEVICE") == "cpu",
            "screen": variables.get("RAGSOLVER_TEST_NO_SCREEN") != "1",
            "build_variables": variables,
        }
        values.update(paths, **overrides)
        return cls(**values)

    @property
    def search_path(self) -> str:
        return self.build_variables.get("PATH", os.defpath)


def format_validation_error(error: ValidationError) -> str:
    errors = error.errors()[:3]
    return "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in errors)


def load_toml[S: ConfigModel](model: type[S], path: Path) -> S:
    try:
        return model.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        raise UsageError(f"{path}: {format_validation_error(error)}") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from error
