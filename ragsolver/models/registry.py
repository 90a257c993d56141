"""The models of one `Solver`. Memory is planned on registration; weights load on first use."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ragsolver.defaults import DEFAULT_SEED
from ragsolver.errors import UsageError
from ragsolver.models import model_files
from ragsolver.models.cost_budget import CostBudget
from ragsolver.models.generator import TextGenerator
from ragsolver.models.selection import ModelSelection
from ragsolver.models.structured_output import ChatModel, LocalChatModel
from ragsolver.settings import Settings
from ragsolver.support.key_value_store import KeyValueStore

if TYPE_CHECKING:
    from ragsolver.models.encoders import Encoder, EncoderBackend
    from ragsolver.models.llama.decoder import Decoder
    from ragsolver.models.llama.devices import Device

_MAX_SLOTS = 64


def open_sample_cache(settings: Settings) -> KeyValueStore:
    return KeyValueStore(settings.cache_directory / "samples.sqlite")


@dataclass
class ModelRegistry:
    """Register a local model inside `plan_memory`, and use it after that block."""

    settings: Settings
    seed: int = DEFAULT_SEED
    use_cache: bool = True
    replay: bool = False
    max_cost: float | None = None

    def __post_init__(self) -> None:
        self.cost_budget, self._exit_stack = CostBudget(self.max_cost), ExitStack()
        self._lock, self._instances = threading.RLock(), dict[object, Any]()
        self._max_tokens, self._encoder_names = dict[str, int](), set[str]()
        self._cache_sizes, self._slot_count = dict[Path, int](), 1
        self._device: Device | None = None
        self.device_name: str | None = None
        """What the planned local models run on, or None if there are none."""

    def _load_once[T](self, key: object, load: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._instances:
                self._instances[key] = load()
            return self._instances[key]  # type: ignore[no-any-return]

    def register_generator(self, name: str, max_tokens: int) -> TextGenerator:
        self._max_tokens[name] = max(max_tokens, self._max_tokens.get(name, 0))
        cache = (
            self._load_once("cache", self._open_cache) if self.use_cache or self.replay else None
        )
        load_decoder = None if self.replay else partial(self._get_decoder, name)
        model_id = model_files.compute_model_id(self.settings, name)
        return TextGenerator(model_id, cache, load_decoder, self.seed)

    def register_chat_model(self, selection: ModelSelection, max_tokens: int) -> ChatModel:
        if not selection.model:
            raise UsageError(
                "this needs a general model: --model FILE, or --endpoint URL --model NAME"
            )
        if not selection.endpoint:
            return LocalChatModel(self.register_generator(selection.model[0], max_tokens))
        if self.max_cost is not None and not selection.price:
            raise UsageError("--max-cost needs --price IN OUT, to bound the cost of a call")
        from ragsolver.models.endpoint import EndpointChatModel

        arguments = selection, self.settings.api_key, self.cost_budget, self.seed
        return self._load_once(selection.model_dump_json(), partial(EndpointChatModel, *arguments))

    def register_encoder(self, name: str, *, is_reranker: bool = False) -> Callable[[], Encoder]:
        """Return a function that returns the encoder, and loads it on its first call."""
        self._encoder_names.add(name)
        load_encoder = partial(self._load_encoder, name, is_reranker)
        return lambda: self._load_once((name, is_reranker), load_encoder)

    @contextmanager
    def plan_memory(self, sequence_count: int = 8) -> Iterator[None]:
        """Plan for the models of the `with` block and all earlier ones, when the block ends.

        `sequence_count` is the number of samples that may be requested at once. If the block or
        the plan fails, the block's registrations are rolled back.
        """
        with self._lock:
            snapshot = dict(self._max_tokens), set(self._encoder_names)
            try:
                yield
                self._update_plan(min(_MAX_SLOTS, max(sequence_count, self._slot_count)))
            except BaseException:
                self._max_tokens, self._encoder_names = snapshot
                raise

    def _update_plan(self, slot_count: int) -> None:
        max_tokens = {
            model_files.locate_gguf(self.settings, name): count
            # Two names may resolve to one file. The larger count comes last.
            for name, count in sorted(self._max_tokens.items(), key=lambda item: item[1])
            if not self.replay
        }
        paths = [model_files.locate_model(self.settings, n) for n in sorted(self._encoder_names)]
        gguf_encoders = [path for path in paths if path.is_file()]
        if not max_tokens and not gguf_encoders:
            self.device_name = "CPU" if paths else None
            return
        from ragsolver.models.llama import devices

        # Free memory is measured once, since loaded models would otherwise count twice.
        device = self._device or devices.select_device(self.settings)
        self._cache_sizes = devices.plan_cache_sizes(device, max_tokens, gguf_encoders)
        self._device, self.device_name, self._slot_count = device, device.name, slot_count
        for path in self._cache_sizes.keys() & self._instances.keys():
            self._instances[path].resize_cache(self._cache_sizes[path], slot_count)

    def _open_cache(self) -> KeyValueStore:
        return self._exit_stack.enter_context(closing(open_sample_cache(self.settings)))

    def _get_decoder(self, name: str) -> Decoder:
        from ragsolver.models.llama.bindings import Model
        from ragsolver.models.llama.decoder import Decoder

        def load_decoder() -> Decoder:
            assert self._device
            model = self._exit_stack.enter_context(closing(Model(path, self._device.handle)))
            decoder = Decoder(model, self._cache_sizes[path], self._slot_count)
            return self._exit_stack.enter_context(closing(decoder))

        return self._load_once(path := model_files.locate_gguf(self.settings, name), load_decoder)

    def _load_encoder(self, name: str, is_reranker: bool) -> Encoder:
        from ragsolver.models.encoders import Encoder

        backend: EncoderBackend
        if (path := model_files.locate_model(self.settings, name)).is_dir():
            from ragsolver.models.torch_encoder import TorchEncoder

            backend = TorchEncoder(path, is_reranker=is_reranker)
        else:
            from ragsolver.models.llama.bindings import Model
            from ragsolver.models.llama.encoder import GgufEncoder

            assert self._device
            model = self._exit_stack.enter_context(closing(Model(path, self._device.handle)))
            backend = self._exit_stack.enter_context(
                closing(GgufEncoder(model, is_reranker=is_reranker))
            )
        return Encoder(model_files.compute_model_id(self.settings, name), backend)

    def close(self) -> None:
        """Unload the models. No call may be in progress."""
        self._exit_stack.close()
