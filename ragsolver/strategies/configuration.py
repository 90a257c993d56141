"""Configurations: ordered stages with budgets, from `configs/configurations/` or a user's file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ragsolver.errors import UsageError
from ragsolver.models.messages import Sampling
from ragsolver.models.selection import ModelSelection
from ragsolver.records import compute_digest
from ragsolver.settings import CONFIGS, PACKAGE, ConfigModel, load_toml
from ragsolver.strategies.registry import REQUIRED_MODELS, ModelRole
from ragsolver.support.file_io import hash_sources

Channel = Literal["names", "premises", "proofs", "lemmas"]


class Stage(ConfigModel):
    name: str = Field(pattern=f"^({'|'.join(REQUIRED_MODELS)})$")
    effort: int = Field(300, gt=0)
    """Thousands of heartbeats for each second that a search may take."""
    share: float = Field(1, gt=0, le=1)
    """The stage's maximum fraction of `--timeout`."""
    seconds: float | None = Field(None, gt=0)


class ProverSettings(ConfigModel):
    format: str | None = None
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, gt=0)
    samples: int = Field(8, gt=0, le=4096)
    batch: int = Field(4, gt=0)
    corrections: int = Field(2, ge=0)
    early_exit: bool = True
    repair: bool = False
    hole_samples: int = Field(2, ge=0)
    holes: int = Field(2, ge=0)
    """The number of open goals of one skeleton that the prover gets as lemmas."""


class AgentSettings(Sampling):
    temperature: float = Field(0.2, ge=0)
    max_tokens: int = Field(4096, gt=0)
    sketch_tokens: int = Field(40_000, gt=0)
    attempts: int = Field(3, gt=0)
    calls: int = Field(20, gt=0)
    close: bool = True
    depth: int = Field(2, gt=0, le=8)
    sketch_calls: int = Field(8, gt=0)


class Configuration(ConfigModel):
    aliases: list[str] = []
    like: str | None = None
    """A bundled configuration: its settings are the defaults, and its stages come first."""
    without: list[str] = []
    timeout: float = Field(60, gt=0)
    stages: list[Stage] = []
    retrieval: list[Channel] = []
    models: ModelSelection = ModelSelection()
    prover: ProverSettings = ProverSettings()
    agents: AgentSettings = AgentSettings()

    def requires_model(self, role: ModelRole) -> bool:
        return any(role in REQUIRED_MODELS[stage.name] for stage in self.stages)

    def describe(self) -> dict[str, Any]:
        """Return the settings that can change a row, for `run.json`."""
        used_fields = {"stages", "retrieval"}
        if self.requires_model("prover"):
            used_fields.add("prover")
        if self.requires_model("model"):
            used_fields.add("agents")
        return self.model_dump(include=used_fields) | {"search": hash_search_source()}


def hash_search_source() -> str:
    """Return a hash for `run.json`, so that a run is not resumed with other moves or prompts."""
    return compute_digest(
        hash_sources(CONFIGS, "moves.toml", "provers.toml", "agents.toml"),
        hash_sources(PACKAGE, "strategies/**/*.py", "search/**/*.py", "repair/*.py", "tasks/*.py"),
    )[:16]


def _resolve_inheritance(
    configuration: Configuration, bundled: dict[str, Configuration], name: str
) -> Configuration:
    """Return `configuration` merged over the one that its `like` names."""
    if configuration.like:
        if configuration.like not in bundled:
            raise UsageError(f"{name}: `like` is none of: {', '.join(bundled)}")
        base = _resolve_inheritance(bundled[configuration.like], bundled, configuration.like)
        overrides = configuration.model_dump(exclude_unset=True)
        tables = {k: base.model_dump()[k] | v for k, v in overrides.items() if isinstance(v, dict)}
        stages = [
            stage for stage in base.stages if stage.name not in configuration.without
        ] + configuration.stages
        configuration = Configuration(**base.model_dump() | overrides | tables | {"stages": stages})
    if not configuration.stages:
        raise UsageError(f"{name}: stages: there must be at least one")
    return configuration


def load_configuration(name: str) -> tuple[str, Configuration]:
    """Return the `config` value of its rows, and the configuration or file that `name` names."""
    bundled: dict[str, Configuration] = {}
    for path in sorted((CONFIGS / "configurations").glob("*.toml")):
        configuration = load_toml(Configuration, path)
        bundled |= dict.fromkeys([path.stem, *configuration.aliases], configuration)
    if name in bundled:
        return name, _resolve_inheritance(bundled[name], bundled, name)
    if not Path(name).is_file():
        raise UsageError(f"--config {name} is no file, and none of: {', '.join(bundled)}")
    return Path(name).stem, _resolve_inheritance(
        load_toml(Configuration, Path(name)), bundled, name
    )


def load_configurations(names: Sequence[str], **prover: object) -> dict[str, Configuration]:
    """`prover` holds settings from the command line, which override each configuration's."""
    configurations: dict[str, Configuration] = {}
    for name, base in map(load_configuration, names):
        configuration = base.model_copy(update={"prover": base.prover.model_copy(update=prover)})
        if configurations.setdefault(name, configuration) != configuration:
            raise UsageError(f"--config: two different configurations are named {name}")
    return configurations
