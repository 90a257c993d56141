"""The embedder and the reranker on sentence-transformers, for models that have no GGUF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ragsolver.errors import SetupError
from ragsolver.models import install
from ragsolver.models.encoders import FloatArray


class TorchEncoder:
    def __init__(self, directory: Path, *, is_reranker: bool) -> None:
        library = install.import_library("sentence_transformers")
        install.import_library("transformers").utils.logging.disable_progress_bar()
        model_class = library.CrossEncoder if is_reranker else library.SentenceTransformer
        try:
            # The GPU's memory is planned for llama.cpp alone.
            self._model = model_class(str(directory), device="cpu", local_files_only=True)
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot load {directory}: {error}. Choose another model.") from error
        self._encode = self._model.predict if is_reranker else self._model.encode
        self._context_length = self._model.max_seq_length

    def prepare_input(self, text: str, query: str | None) -> Any | None:
        texts = [text] if query is None else [query, text]
        # No token is shorter than a byte, so most texts need no tokenization.
        if (
            sum(len(part.encode()) for part in texts) + 8 <= self._context_length
            or len(self._model.tokenizer(*texts, verbose=False).input_ids) <= self._context_length
        ):
            return text if query is None else texts
        return None

    def encode_inputs(self, inputs: Sequence[Any]) -> FloatArray:
        output = self._encode(list(inputs), show_progress_bar=False)
        return np.asarray(output, np.float32).reshape(len(inputs), -1)
