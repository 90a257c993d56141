"""The device that models run on, and how they share its memory."""

import ctypes
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import psutil

from ragsolver.errors import SetupError
from ragsolver.models import install
from ragsolver.models.llama.bindings import Model
from ragsolver.settings import Settings

_DISCRETE_GPU, _INTEGRATED_GPU = 1, 2  # ggml_backend_dev_type
_CONTEXT_OVERHEAD_BYTES = 512 * 2**20
_MAX_FULL_SEQUENCES = 4  # Most sequences are far shorter, and the decoder preempts if not.
MAX_ENCODER_TOKENS = 1024


@dataclass(frozen=True)
class Device:
    name: str
    free_bytes: int
    handle: int | None = None


def select_device(settings: Settings) -> Device:
    """Return the GPU with the most free memory, or else the CPU.

    llama.cpp lists a software GPU only if `GGML_VK_VISIBLE_DEVICES` selects it.
    """
    library = install.import_library("llama_cpp._ggml").libggml

    def call_ggml(name: str, result_type: type | None, *arguments: object) -> int:
        function = getattr(library, f"ggml_backend_dev_{name}")
        function.restype = result_type
        return function(*arguments)  # type: ignore[no-any-return]

    ranked_devices = []
    for index in range(call_ggml("count", ctypes.c_size_t)):
        handle = ctypes.c_void_p(call_ggml("get", ctypes.c_void_p, ctypes.c_size_t(index)))
        device_type = call_ggml("type", ctypes.c_int, handle)
        if device_type in (_DISCRETE_GPU, _INTEGRATED_GPU):
            free_bytes, total_bytes = ctypes.c_size_t(), ctypes.c_size_t()
            call_ggml("memory", None, handle, ctypes.byref(free_bytes), ctypes.byref(total_bytes))
            name = ctypes.string_at(call_ggml("description", ctypes.c_void_p, handle)).decode()
            device = Device(f"Vulkan: {name}", free_bytes.value, handle.value)
            ranked_devices.append((device_type == _DISCRETE_GPU, free_bytes.value, -index, device))
    if ranked_devices and not settings.force_cpu:
        return max(ranked_devices)[-1]
    return Device("CPU", psutil.virtual_memory().available)


def plan_cache_sizes(
    device: Device, max_tokens: Mapping[Path, int], encoder_paths: list[Path]
) -> dict[Path, int]:
    """Return the KV cache size, in tokens, of each generator. `max_tokens` is its sample limit."""
    required_bytes, min_tokens, token_bytes = {}, {}, {}
    for path in [*max_tokens, *encoder_paths]:
        with closing(Model(path, load_weights=False)) as model:
            # The prompt of a correction contains the first sample.
            token_count = (
                max_tokens[path] + min(max_tokens[path], 4096) + 4096 if path in max_tokens else 0
            )
            min_tokens[path] = min(model.context_length, token_count or MAX_ENCODER_TOKENS)
            token_bytes[path] = model.cache_bytes_per_token
        shards = path.parent.glob(path.name.replace("-00001-of-", "-*-of-"))
        weight_bytes = sum(shard.stat().st_size for shard in {path, *shards})
        required_bytes[path] = (
            weight_bytes + _CONTEXT_OVERHEAD_BYTES + min_tokens[path] * token_bytes[path]
        )
    spare_bytes = device.free_bytes - sum(required_bytes.values())
    if spare_bytes < 0:
        sizes = ", ".join(
            f"{path.name} {size / 2**30:.1f}" for path, size in required_bytes.items()
        )
        raise SetupError(
            f"the models do not fit in the {device.free_bytes / 2**30:.1f} GiB free on "
            f"{device.name}. In GiB they need: {sizes}. Choose a smaller quantization, lower "
            "`max_tokens` in the configuration, or set RAGSOLVER_DEVICE=cpu."
        )
    # On the CPU, the memory is shared with Lean's workers.
    bytes_per_cache = int(spare_bytes * (0.8 if device.handle else 0.25)) // max(1, len(max_tokens))
    return {
        path: min(
            min_tokens[path] + bytes_per_cache // max(1, token_bytes[path]),
            _MAX_FULL_SEQUENCES * min_tokens[path],
        )
        for path in max_tokens
    }
