"""Samples the tokens of one sequence, in an eighth of the time of llama.cpp's top-p sampler."""

import ctypes
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from ragsolver.errors import SetupError
from ragsolver.models.encoders import FloatArray
from ragsolver.models.llama.bindings import Model, api
from ragsolver.models.messages import Sampling

_BLOCK_TOKENS = 256


def sample_top_p(logits: FloatArray, sampling: Sampling, rng: np.random.Generator) -> int:
    """Sample from all tokens, and reject one if the more probable ones already sum to `top_p`."""
    if not sampling.temperature:
        return int(logits.argmax())

    def sample_index(cumulative_weights: Any) -> int:
        return int(cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1], "right"))

    weights = np.exp((logits - logits.max()) / np.float32(sampling.temperature))
    block_sums = np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK_TOKENS)).cumsum(
        dtype=float
    )
    if np.isnan(block_sums[-1]):
        raise SetupError("the model's output contains NaN; try another file or device")
    while True:
        start = _BLOCK_TOKENS * sample_index(block_sums)
        token = start + sample_index(weights[start : start + _BLOCK_TOKENS].cumsum(dtype=float))
        if weights[weights > weights[token]].sum() < sampling.top_p * block_sums[-1]:
            return token


@lru_cache(maxsize=64)
def compile_grammar(schema: str) -> str:
    """Return the GBNF grammar of a JSON Schema, with its properties in declaration order."""
    property_names = list(orjson.loads(schema).get("properties", ()))
    return str(api.llama_grammar.json_schema_to_gbnf(schema, property_names))


class Sampler:
    def __init__(self, model: Model, sampling: Sampling, seed: int, grammar: str | None) -> None:
        self._sampling, self._rng = sampling, np.random.default_rng(seed)
        self._grammar = grammar and api.llama_sampler_init_grammar(
            model.vocabulary, grammar.encode(), b"root"
        )
        if grammar and not self._grammar:
            raise ValueError("llama.cpp rejects the grammar of this schema")

    def _apply_grammar(self, tokens: Any, logits: Any) -> Any:
        """Return `logits`, with minus infinity for the `tokens` that the grammar rejects."""
        data = np.zeros(len(tokens), [("id", np.int32), ("logit", np.float32), ("p", np.float32)])
        data["id"], data["logit"] = tokens, logits
        pointer = data.ctypes.data_as(api.llama_token_data_p)
        array = api.llama_token_data_array(pointer, len(data), -1, False)
        api.llama_sampler_apply(self._grammar, ctypes.byref(array))
        return data["logit"]

    def sample_token(self, logits: FloatArray) -> int:
        token = sample_top_p(logits, self._sampling, self._rng)
        if self._grammar:
            # Applying a grammar to the whole vocabulary is slow, and seldom needed.
            if np.isinf(self._apply_grammar([token], 0)[0]):
                masked_logits = self._apply_grammar(np.arange(len(logits)), logits)
                token = sample_top_p(masked_logits, self._sampling, self._rng)
            api.llama_sampler_accept(self._grammar, token)
        return token

    def close(self) -> None:
        if self._grammar:
            api.llama_sampler_free(self._grammar)
