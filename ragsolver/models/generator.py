"""Text generation by a local model, behind the disk cache of its samples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from ragsolver.models.messages import Message, Sample, Sampling
from ragsolver.records import compute_digest
from ragsolver.support.deadline import Deadline
from ragsolver.support.key_value_store import KeyValueStore

if TYPE_CHECKING:
    from ragsolver.models.llama.decoder import Decoder, DecodingSequence


class SampleRequest(NamedTuple):
    messages: Sequence[Message]
    sample_index: int


class TextGenerator:
    def __init__(
        self,
        name: str,
        cache: KeyValueStore | None,
        load_decoder: Callable[[], Decoder] | None,
        seed: int,
    ) -> None:
        """Without `load_decoder` this is a replay, which omits the samples that `cache` lacks."""
        self.name, self._cache, self._load_decoder, self._seed = name, cache, load_decoder, seed

    def compute_key(self, request: SampleRequest, sampling: Sampling, schema: str | None) -> str:
        """Return the cache key. Exports contain these keys, so the formula must not change."""
        messages = [tuple(message) for message in request.messages]
        return compute_digest(
            self.name, messages, sampling.model_dump(), schema, self._seed, request.sample_index
        )

    def _read_cache(self, key: str) -> Sample | None:
        with suppress(ValidationError):  # A damaged entry is a cache miss.
            if self._cache and (data := self._cache.get(key)):
                return Sample.model_validate_json(data).model_copy(update={"cached": True})
        return None

    def _write_cache(self, key: str, result: Future[Sample], decoded: Future[Sample]) -> None:
        """Runs on the decoder's thread, so that a sample is stored while Lean is still busy."""
        try:
            if self._cache and decoded.result().finish != "cancelled":
                self._cache.put([(key, decoded.result().model_dump_json().encode())])
            result.set_result(decoded.result())
        except Exception as error:
            result.set_exception(error)

    @contextmanager
    def generate_samples(
        self,
        deadline: Deadline,
        requests: Iterable[SampleRequest],
        sampling: Sampling,
        record_sample: Callable[[str, Sample], None],
        schema: str | None = None,
        record_cache_miss: Callable[[str, Sequence[Message]], None] = lambda key, messages: None,
    ) -> Iterator[Iterator[tuple[int, Sample]]]:
        """Yield an iterator of the samples as they finish, each with its index in `requests`.

        Leaving the `with` block cancels the unfinished ones. `record_sample` receives every
        sample, also a cancelled or unread one. `record_cache_miss` is called only in a replay.
        """
        prompts = [(self.compute_key(r, sampling, schema), r.messages) for r in requests]
        pending: dict[Future[Sample], int] = {}
        sequences: list[DecodingSequence] = []

        def start_decoding(indexes: list[int], decoder: Decoder) -> None:
            for index in indexes:
                key, messages = prompts[index]
                sequences.append(
                    decoder.create_sequence(messages, sampling, int(key[:7], 16), schema)
                )
            # A future is pending only once it is submitted, since leaving waits for each.
            decoder.submit_sequences(sequences)
            for index, sequence in zip(indexes, sequences, strict=True):
                pending[result := Future[Sample]()] = index
                sequence.result.add_done_callback(
                    partial(self._write_cache, prompts[index][0], result)
                )

        def iterate_samples() -> Iterator[tuple[int, Sample]]:
            # Cached samples come first. If one of them is a proof, no model is loaded.
            missing_indexes = []
            for index, (key, messages) in enumerate(prompts):
                if sample := self._read_cache(key):
                    record_sample(key, sample)
                    yield index, sample
                elif self._load_decoder:
                    missing_indexes.append(index)
                else:
                    record_cache_miss(key, messages)
            if missing_indexes and self._load_decoder:
                with deadline.pause():
                    decoder = self._load_decoder()
                start_decoding(missing_indexes, decoder)
            while pending:
                index = pending.pop(result := deadline.wait_for_first(pending))
                record_sample(prompts[index][0], result.result())
                yield index, result.result()

        try:
            yield iterate_samples()
        finally:
            for sequence in sequences:
                sequence.is_cancelled = True
            for result, index in pending.items():
                if not result.exception():
                    record_sample(prompts[index][0], result.result())
