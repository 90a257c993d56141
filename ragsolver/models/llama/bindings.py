"""A GGUF model in llama.cpp: its metadata, its tokens and its chat template."""

import ctypes
import logging
import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from ragsolver.errors import SetupError
from ragsolver.models import install
from ragsolver.models.messages import Message

api: Any = install.import_library("llama_cpp")
logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL + 1)
api.llama_backend_init()
_TOKEN_BOUNDARY = "\0"


def get_thread_count() -> int:
    return min(len(os.sched_getaffinity(0)), max(2, psutil.cpu_count(logical=False) or 2))


class Model:
    def __init__(self, path: Path, device: int | None = None, *, load_weights: bool = True) -> None:
        """`device` is a GPU's handle. Without `load_weights`, only the metadata is usable."""
        self.path, self.on_gpu = path, device is not None
        parameters = api.llama_model_default_params()
        self._devices = (ctypes.c_void_p * 2)(device, None)
        parameters.devices = ctypes.cast(self._devices, ctypes.c_void_p)
        parameters.n_gpu_layers, parameters.vocab_only = -1 if self.on_gpu else 0, not load_weights
        self.handle = api.llama_model_load_from_file(os.fsencode(path), parameters)
        if not self.handle:
            raise SetupError(
                f"llama.cpp cannot load {path}: the GGUF file is truncated or unsupported, "
                "or memory ran out. Download it again, or choose another model."
            )
        self.vocabulary = api.llama_model_get_vocab(self.handle)

    def close(self) -> None:
        api.llama_model_free(self.handle)

    def get_metadata(self, key: str) -> str:
        """Return a GGUF field. A `key` with a leading dot is relative to the architecture."""
        key = self.get_metadata("general.architecture") + key if key[0] == "." else key
        buffer = ctypes.create_string_buffer(2**16)
        api.llama_model_meta_val_str(self.handle, key.encode(), buffer, len(buffer))
        return buffer.value.decode()

    def get_metadata_integer(self, key: str, default: int = 0) -> int:
        return int(text) if (text := self.get_metadata(key)).isdigit() else default

    @property
    def context_length(self) -> int:
        return self.get_metadata_integer(".context_length", 2048)

    @property
    def cache_bytes_per_token(self) -> int:
        """The size of one token in the KV cache."""
        head_count = self.get_metadata_integer(".attention.head_count", 1)
        key_length = self.get_metadata_integer(
            ".attention.key_length", self.get_metadata_integer(".embedding_length") // head_count
        )
        return (
            4
            * self.get_metadata_integer(".block_count")
            * self.get_metadata_integer(".attention.head_count_kv", head_count)
            * key_length
        )

    def tokenize(
        self, text: str, *, add_special: bool = False, parse_special: bool = False
    ) -> list[int]:
        data = text.encode(errors="replace")
        buffer = (api.llama_token * (2 * len(data) + 8))()
        count = api.llama_tokenize(
            self.vocabulary, data, len(data), buffer, len(buffer), add_special, parse_special
        )
        return list(buffer[:count])

    def detokenize(self, tokens: Sequence[int], *, special: bool = False) -> str:
        buffer, pieces = ctypes.create_string_buffer(1024), []
        for token in tokens:
            size = api.llama_token_to_piece(self.vocabulary, token, buffer, 1024, 0, special)
            pieces.append(buffer[:size])
        return b"".join(pieces).decode(errors="replace")  # type: ignore[arg-type]

    @cached_property
    def _control_token_pattern(self) -> re.Pattern[str]:
        tokens = range(api.llama_vocab_n_tokens(self.vocabulary))
        control_tokens = (
            token for token in tokens if api.llama_vocab_is_control(self.vocabulary, token)
        )
        texts = filter(None, (self.detokenize([token], special=True) for token in control_tokens))
        return re.compile("|".join(map(re.escape, texts)) or "(?!)")

    def escape_control_tokens(self, text: str) -> str:
        """Insert boundaries so that `tokenize_template` finds no control token in `text`."""
        return self._control_token_pattern.sub(
            lambda match: _TOKEN_BOUNDARY.join(match[0]), text.replace(_TOKEN_BOUNDARY, "")
        )

    def tokenize_template(self, text: str) -> list[int]:
        return [
            token
            for part in text.split(_TOKEN_BOUNDARY)
            for token in self.tokenize(part, parse_special=True)
        ]

    @cached_property
    def _formatter(self) -> Any:
        if not (template := self.get_metadata("tokenizer.chat_template")):
            raise SetupError(f"{self.path} has no chat template; choose a model made for chat")
        boundary_tokens = api.llama_vocab_eos(self.vocabulary), api.llama_vocab_bos(self.vocabulary)
        texts = (
            self.detokenize([token] if token >= 0 else [], special=True)
            for token in boundary_tokens
        )
        return api.llama_chat_format.Jinja2ChatFormatter(template, *texts)

    def tokenize_chat(self, messages: Sequence[Message]) -> list[int]:
        escaped_messages = [
            {"role": role, "content": self.escape_control_tokens(content)}
            for role, content in messages
        ]
        return self.tokenize_template(self._formatter(messages=escaped_messages).prompt)


class Context:
    """A context with one KV cache for all its sequences, and its next batch."""

    def __init__(self, model: Model, batch_size: int, **options: object) -> None:
        parameters = api.llama_context_default_params()
        parameters.n_threads = parameters.n_threads_batch = get_thread_count()
        parameters.n_batch = parameters.n_ubatch = batch_size
        parameters.kv_unified, parameters.op_offload = True, model.on_gpu
        for name, value in options.items():
            setattr(parameters, name, value)
        self.handle = api.llama_init_from_model(model.handle, parameters)
        if not self.handle:
            raise SetupError(f"cannot allocate a context for {model.path}; free some memory")
        self.memory = api.llama_get_memory(self.handle)
        # The arrays of a `llama_batch`. Each token is in one sequence.
        self._tokens, self._positions, self._sequence_ids = np.zeros((3, batch_size), np.int32)
        self._output_flags = np.zeros(batch_size, np.int8)
        self._arrays: dict[str, NDArray[Any]] = {
            "token": self._tokens,
            "pos": self._positions,
            "n_seq_id": np.ones(batch_size, np.int32),
            "seq_id": self._sequence_ids.ctypes.data + 4 * np.arange(batch_size, dtype=np.uintp),
            "logits": self._output_flags,
        }
        self.token_count, self._vocabulary_size = 0, api.llama_vocab_n_tokens(model.vocabulary)

    def close(self) -> None:
        if self.handle:
            api.llama_free(self.handle)
        self.handle = None

    def add_tokens(
        self, sequence_id: int, tokens: Sequence[int], position: int, output_count: int
    ) -> None:
        """Append `tokens` to the batch, and request outputs for the last `output_count`."""
        start, end = self.token_count, self.token_count + len(tokens)
        self._tokens[start:end], self._sequence_ids[start:end] = tokens, sequence_id
        self._positions[start:end] = range(position, position + len(tokens))
        self._output_flags[start:end] = 0
        self._output_flags[end - output_count : end] = 1
        self.token_count = end

    def decode_batch(self, vectors: NDArray[np.float32] | None = None) -> bool:
        """Evaluate and clear the batch. Return False, with no effect, if the KV cache is full.

        `vectors` replace the model's own embeddings of the tokens.
        """
        types = dict(api.llama_batch._fields_)
        pointers = {name: array.ctypes.data_as(types[name]) for name, array in self._arrays.items()}
        batch, self.token_count = api.llama_batch(n_tokens=self.token_count, **pointers), 0
        if vectors is not None:
            batch.token, batch.embd = None, np.ctypeslib.as_ctypes(vectors.ravel())
        status = api.llama_decode(self.handle, batch)
        if status not in (0, 1):
            raise SetupError(f"llama.cpp failed with code {status}; run `ragsolver doctor`")
        return bool(status == 0)

    def get_logits(self, row: int) -> NDArray[np.float32]:
        """Return a view of the logits of `row`, which is valid until the next batch."""
        return np.ctypeslib.as_array(
            api.llama_get_logits_ith(self.handle, row), (self._vocabulary_size,)
        )
