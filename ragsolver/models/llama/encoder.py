"""The embedder and the reranker on llama.cpp."""

import re
from collections.abc import Sequence

import numpy as np

from ragsolver.errors import SetupError
from ragsolver.models import install
from ragsolver.models.encoders import FloatArray
from ragsolver.models.llama.bindings import Context, Model, api
from ragsolver.models.llama.devices import MAX_ENCODER_TOKENS

_MAX_SEQUENCES = 64
_CPU_BATCH_TOKENS = 256  # Attention is over the whole batch, so a larger one is slower.


class _SegmentEmbedder:
    """BERT adds one segment embedding to the query's tokens and another to the text's.

    llama.cpp adds the first to all tokens, so its input embeddings include the difference.
    """

    def __init__(self, model: Model) -> None:
        gguf = install.import_library("gguf")
        tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(model.path).tensors}
        self._token_embeddings, type_embeddings = (
            gguf.dequantize(tensors[name].data, tensors[name].tensor_type)
            for name in ("token_embd.weight", "token_types.weight")
        )
        self._segment_offset, self._separator = (
            type_embeddings[1] - type_embeddings[0],
            api.llama_vocab_sep(model.vocabulary),
        )

    def embed_tokens(self, tokens: list[int]) -> FloatArray:
        rows: FloatArray = self._token_embeddings[tokens]
        rows[tokens.index(self._separator) + 1 :] += self._segment_offset
        return rows


class GgufEncoder:
    def __init__(self, model: Model, *, is_reranker: bool) -> None:
        self._model, self._context_length = model, min(model.context_length, MAX_ENCODER_TOKENS)
        self._output_size = 1 if is_reranker else api.llama_model_n_embd_out(model.handle)
        self._context = Context(
            model,
            self._context_length,
            n_ctx=self._context_length,
            n_seq_max=_MAX_SEQUENCES,
            embeddings=True,
            **({"pooling_type": api.LLAMA_POOLING_TYPE_RANK} if is_reranker else {}),
        )
        pooling = api.llama_pooling_type(self._context.handle)
        if not is_reranker and pooling in (
            api.LLAMA_POOLING_TYPE_NONE,
            api.LLAMA_POOLING_TYPE_RANK,
        ):
            raise SetupError(f"{model.path} is not an embedding model; choose another --embedder")
        self._pools_last = pooling == api.LLAMA_POOLING_TYPE_LAST
        self._template = model.get_metadata("tokenizer.chat_template.rerank")
        has_segments = (
            is_reranker and model.get_metadata_integer("tokenizer.ggml.token_type_count") > 1
        )
        self._segment_embedder = (
            _SegmentEmbedder(model) if has_segments and not self._template else None
        )

    def close(self) -> None:
        self._context.close()

    def _tokenize(self, text: str, query: str | None) -> list[int]:
        model = self._model
        if query is None:
            tokens, eos_token = (
                model.tokenize(text, add_special=True),
                api.llama_vocab_eos(model.vocabulary),
            )
            needs_eos = self._pools_last and tokens[-1:] != [eos_token]
            return [*tokens, eos_token] if needs_eos else tokens
        if self._template:
            replacements = {
                "{query}": model.escape_control_tokens(query),
                "{document}": model.escape_control_tokens(text),
            }
            prompt = re.sub(
                r"\{query\}|\{document\}", lambda match: replacements[match[0]], self._template
            )
            return model.tokenize_template(prompt)
        query_tokens, separator = (
            model.tokenize(query, add_special=True),
            api.llama_vocab_sep(model.vocabulary),
        )
        # RoBERTa's family has two separators between the texts, and BERT's has one.
        separators = [] if model.get_metadata("tokenizer.ggml.model") == "bert" else [separator]
        return query_tokens + separators + model.tokenize(text) + query_tokens[-1:]

    def prepare_input(self, text: str, query: str | None) -> list[int] | None:
        tokens = self._tokenize(text, query)
        return tokens if len(tokens) <= self._context_length else None

    def encode_inputs(self, inputs: Sequence[list[int]]) -> FloatArray:
        context, rows, start = (
            self._context,
            np.empty((len(inputs), self._output_size), np.float32),
            0,
        )
        max_batch_tokens = (
            self._context_length
            if self._model.on_gpu
            else min(self._context_length, _CPU_BATCH_TOKENS)
        )
        while start < len(inputs):
            sequence_count = 0
            for tokens in inputs[start : start + _MAX_SEQUENCES]:
                if sequence_count and context.token_count + len(tokens) > max_batch_tokens:
                    break
                context.add_tokens(sequence_count, tokens, 0, len(tokens))
                sequence_count += 1
            api.llama_memory_clear(context.memory, False)
            batch, embedder = inputs[start : start + sequence_count], self._segment_embedder
            context.decode_batch(
                np.concatenate(list(map(embedder.embed_tokens, batch))) if embedder else None
            )
            for sequence in range(sequence_count):
                output = api.llama_get_embeddings_seq(context.handle, sequence)
                rows[start + sequence] = np.ctypeslib.as_array(output, (self._output_size,))
            start += sequence_count
        return rows
