"""The models and corpora that a configuration's stages may use."""

import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ragsolver.lean.environment import Environment
from ragsolver.models import model_files
from ragsolver.models.generator import TextGenerator
from ragsolver.models.messages import Sampling
from ragsolver.models.prompt_formats import PromptFormat, find_prompt_format
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.models.structured_output import ChatModel
from ragsolver.strategies.configuration import Configuration

if TYPE_CHECKING:
    from ragsolver.retrieval.corpora import Corpora, Corpus

_logger = logging.getLogger(__name__)

_CORPORA_BY_CHANNEL: dict[str, tuple[Corpus, ...]] = {
    "premises": ("declarations", "proofs"),
    "proofs": ("proofs",),
    "lemmas": ("declarations", "proofs", "cards"),
}


@dataclass(frozen=True)
class Prover:
    generator: TextGenerator
    prompt_format: PromptFormat
    sampling: Sampling


@dataclass
class StageResources:
    configuration: Configuration = field(default_factory=Configuration)
    prover: Prover | None = None
    chat_model: ChatModel | None = None
    corpora: Corpora | None = None
    send_private: bool = False
    description: dict[str, Any] = field(default_factory=dict)
    """The configuration's entry in `run.json`."""

    @property
    def must_withhold_private_text(self) -> bool:
        """Whether prompts go to an endpoint that may receive only redistributable text."""
        return bool(self.chat_model and self.chat_model.is_remote and not self.send_private)


def _resolve_resources(
    configuration: Configuration,
    models: ModelRegistry,
    overrides: ModelSelection | None,
    environment: Environment,
    send_private: bool,
) -> StageResources:
    selection = configuration.models.with_overrides(overrides or ModelSelection())
    description = configuration.describe()
    resources = StageResources(configuration, send_private=send_private, description=description)
    if configuration.requires_model("model"):
        has_sketch = any(stage.name == "sketch" for stage in configuration.stages)
        agents = configuration.agents
        max_tokens = max(agents.max_tokens, agents.sketch_tokens if has_sketch else 0)
        resources.chat_model = models.register_chat_model(selection, max_tokens)
        description["model"] = selection.model if selection.endpoint else resources.chat_model.name
    if configuration.requires_model("prover"):
        name = selection.prover or model_files.load_catalog().defaults["prover"]
        prompt_format = find_prompt_format(name, configuration.prover.format)
        sampling = prompt_format.sampling.model_copy(
            update=configuration.prover.model_dump(
                include=set(Sampling.model_fields), exclude_none=True
            )
        )
        generator = models.register_generator(name, sampling.max_tokens)
        resources.prover = Prover(generator, prompt_format, sampling)
        description["prover"] |= {"model": generator.name, **sampling.model_dump()}
    if names := [
        n for channel in configuration.retrieval for n in _CORPORA_BY_CHANNEL.get(channel, ())
    ]:
        from ragsolver.retrieval.corpora import Corpora

        project = environment.project.root if environment.project else None
        resources.corpora = Corpora(project, environment.pins.library_pins, models, selection)
        resources.corpora.open_tables(*dict.fromkeys(names))
        if ({names[0], "declarations"} & set(names)) - resources.corpora.tables.keys():
            _logger.info("Retrieval has an empty corpus. `ragsolver index` fills it.")
        description["indexes"] = resources.corpora.describe_tables()
    return resources


def prepare_resources(
    configurations: dict[str, Configuration],
    models: ModelRegistry,
    selection: ModelSelection | None,
    environment: Environment,
    *,
    worker_count: int,
    send_private: bool,
) -> tuple[dict[str, StageResources], str | None]:
    """Resolve the resources of each configuration. Also return the device of local models.

    No weights are loaded. It may be called again on the same `models`, from any thread.
    """
    provers = [configuration.prover for configuration in configurations.values()]
    samples_per_worker = max(p.batch if p.early_exit else p.samples for p in provers)
    with models.plan_memory(worker_count * samples_per_worker):
        resources = {
            name: _resolve_resources(configuration, models, selection, environment, send_private)
            for name, configuration in configurations.items()
        }
    return resources, models.device_name
