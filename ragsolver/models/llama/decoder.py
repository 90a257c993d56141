"""Decodes the sequences of all problems together, on one thread.

Each slot is a sequence id of llama.cpp's KV cache. A new sequence starts from the longest prefix
that any slot caches, so a prompt is evaluated once. When the cache is full, the newest sequence is
preempted: it releases its cells, and later resumes from the tokens that it has generated.
"""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from os.path import commonprefix

from ragsolver.models.llama.bindings import Context, Model, api
from ragsolver.models.llama.sampler import Sampler, compile_grammar
from ragsolver.models.messages import FinishReason, Message, Sample, Sampling

_BATCH_TOKENS = 512
_MIN_REPETITION_TOKENS, _MAX_PERIOD_TOKENS = 400, 1024


def ends_in_repetition(tokens: list[int]) -> bool:
    """Return whether `tokens` end in at least four repeats of one subsequence."""
    for period in range(1, min(_MAX_PERIOD_TOKENS, len(tokens) // 4) + 1):
        span = max(_MIN_REPETITION_TOKENS, 4 * period)
        is_candidate = span <= len(tokens) and tokens[-1] == tokens[-1 - period]
        if is_candidate and tokens[-span:-period] == tokens[period - span :]:
            return True
    return False


@dataclass(eq=False)
class DecodingSequence:
    prompt: list[int]
    sampling: Sampling
    seed: int
    grammar: str | None
    tokens: list[int]
    """The prompt, followed by the generated tokens."""
    result: Future[Sample] = field(default_factory=Future)
    is_cancelled: bool = False


class Decoder:
    def __init__(self, model: Model, cache_size: int, slot_count: int) -> None:
        """`cache_size` is the number of tokens in the KV cache, which all slots share."""
        self.model, self.evaluated_token_count = model, 0
        # A recurrent state cannot be truncated to a prefix.
        self._can_share_prefixes = not (
            api.llama_model_is_recurrent(model.handle) or api.llama_model_is_hybrid(model.handle)
        )
        self._running: dict[int, DecodingSequence] = {}  # by slot, oldest first
        self._waiting: deque[DecodingSequence] = deque()
        self._samplers: dict[DecodingSequence, Sampler] = {}
        self._requested_size, self._is_closed = (cache_size, slot_count), False
        self._create_context()
        self._condition = threading.Condition()
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._thread.start()

    def _create_context(self) -> None:
        cache_size, slot_count = self._requested_size
        self._context = Context(
            self.model,
            _BATCH_TOKENS,
            n_ctx=cache_size,
            n_seq_max=slot_count,
            n_outputs_max=slot_count,
        )
        self._size: tuple[int, int] | None = self._requested_size
        self._max_length, self._is_cache_full = min(self.model.context_length, cache_size), False
        self._cached_tokens: list[list[int]] = [[] for _ in range(slot_count)]

    def create_sequence(
        self, messages: Sequence[Message], sampling: Sampling, seed: int, schema: str | None = None
    ) -> DecodingSequence:
        prompt, grammar = self.model.tokenize_chat(messages), schema and compile_grammar(schema)
        return DecodingSequence(prompt, sampling, seed, grammar, list(prompt))

    def submit_sequences(self, sequences: list[DecodingSequence]) -> None:
        with self._condition:
            self._waiting += sequences
            self._condition.notify()

    def resize_cache(self, cache_size: int, slot_count: int) -> None:
        """Replace the KV cache before the next batch. Running sequences resume in the new one."""
        with self._condition:
            self._requested_size = cache_size, slot_count
            self._condition.notify()

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        self._thread.join()
        self._context.close()

    def _run_loop(self) -> None:
        while True:
            try:
                with self._condition:
                    if not (self._waiting or self._running or self._is_closed):
                        self._condition.wait()
                    if self._is_closed:
                        return
                    if self._size != self._requested_size:
                        self._waiting.extendleft(reversed(self._running.values()))
                        self._running, self._size = {}, None
                        self._context.close()
                        self._create_context()
                    self._schedule_sequences()
                self._decode_batch()
            except Exception as error:
                with self._condition:
                    for sequence in [*self._waiting, *self._running.values()]:
                        sequence.result.set_exception(error)
                    # The next sequence gets a new context.
                    self._waiting, self._running, self._size = deque(), {}, None

    def _truncate_slot(self, slot: int, length: int) -> None:
        length = length if self._can_share_prefixes else 0
        api.llama_memory_seq_rm(self._context.memory, slot, length, -1)
        del self._cached_tokens[slot][length:]

    def _finish_sequence(self, sequence: DecodingSequence, reason: FinishReason) -> None:
        for slot in [slot for slot, other in self._running.items() if other is sequence]:
            del self._running[slot]
            self._truncate_slot(slot, len(sequence.prompt) - 1)
            self._is_cache_full = False
        if sampler := self._samplers.pop(sequence, None):
            sampler.close()
        completion = sequence.tokens[len(sequence.prompt) :]
        sequence.result.set_result(
            Sample(
                text=self.model.detokenize(completion),
                finish=reason,
                prompt_tokens=len(sequence.prompt) if completion else 0,
                completion_tokens=len(completion),
            )
        )

    def _schedule_sequences(self) -> None:
        for sequence in [sequence for sequence in self._running.values() if sequence.is_cancelled]:
            self._finish_sequence(sequence, "cancelled")
        for sequence in list(self._waiting):
            idle_slots = [s for s in range(len(self._cached_tokens)) if s not in self._running]
            if sequence.is_cancelled or len(sequence.tokens) >= self._max_length:
                self._waiting.remove(sequence)
                self._finish_sequence(sequence, "cancelled" if sequence.is_cancelled else "length")
            elif idle_slots and not (self._is_cache_full or self._is_prefilling(sequence.prompt)):
                self._start_sequence(sequence, idle_slots)
                self._waiting.remove(sequence)

    def _is_prefilling(self, prompt: list[int]) -> bool:
        """Return whether a slot is still evaluating `prompt`, and can share it afterwards."""
        return self._can_share_prefixes and any(
            len(self._cached_tokens[slot]) < len(prompt) - 1 and sequence.prompt == prompt
            for slot, sequence in self._running.items()
        )

    def _start_sequence(self, sequence: DecodingSequence, idle_slots: list[int]) -> None:
        if sequence not in self._samplers:
            self._samplers[sequence] = Sampler(
                self.model, sequence.sampling, sequence.seed, sequence.grammar
            )
        # The last token is always evaluated, for its logits.
        lengths = [len(commonprefix([c, sequence.tokens[:-1]])) for c in self._cached_tokens]
        slot = max(idle_slots, key=lambda slot: lengths[slot] - len(self._cached_tokens[slot]) / 2)
        source_slot = max(range(len(lengths)), key=lengths.__getitem__)
        self._truncate_slot(slot, lengths[slot])
        if self._can_share_prefixes and lengths[source_slot] > lengths[slot]:
            self._truncate_slot(slot, 0)
            api.llama_memory_seq_cp(
                self._context.memory, source_slot, slot, 0, lengths[source_slot]
            )
            self._cached_tokens[slot] = sequence.tokens[: lengths[source_slot]]
        self._running[slot] = sequence

    def _free_cache_cells(self) -> None:
        """Evict the prefixes of idle slots, or else preempt the newest sequence."""
        idle_slots = [
            slot
            for slot, tokens in enumerate(self._cached_tokens)
            if tokens and slot not in self._running
        ]
        for slot in idle_slots:
            self._truncate_slot(slot, 0)
        if not idle_slots and len(self._running) == 1:
            self._finish_sequence(next(iter(self._running.values())), "length")
        elif not idle_slots:
            slot, sequence = self._running.popitem()
            self._truncate_slot(slot, 0)
            with self._condition:
                self._waiting.appendleft(sequence)
            self._is_cache_full = True

    def _decode_batch(self) -> None:
        context, cached_tokens, batch = self._context, self._cached_tokens, []
        pending = {slot: s.tokens[len(cached_tokens[slot]) :] for slot, s in self._running.items()}
        # Generating sequences come first, so that a long prompt stalls none of them.
        for slot in sorted(pending, key=lambda slot: (len(pending[slot]) > 1, slot)):
            if tokens := pending[slot][: _BATCH_TOKENS - context.token_count]:
                needs_logits = len(tokens) == len(pending[slot])
                context.add_tokens(slot, tokens, len(cached_tokens[slot]), 1 if needs_logits else 0)
                batch.append((slot, tokens, context.token_count - 1 if needs_logits else None))
        if batch and not context.decode_batch():
            self._free_cache_cells()
            return
        for slot, tokens, logits_row in batch:
            cached_tokens[slot] += tokens
            self.evaluated_token_count += len(tokens)
            if logits_row is not None:
                self._append_token(self._running[slot], logits_row)

    def _append_token(self, sequence: DecodingSequence, logits_row: int) -> None:
        token = self._samplers[sequence].sample_token(self._context.get_logits(logits_row))
        sequence.tokens.append(token)
        count = len(sequence.tokens) - len(sequence.prompt)
        if api.llama_vocab_is_eog(self.model.vocabulary, token):
            self._finish_sequence(sequence, "stop")
        elif count >= sequence.sampling.max_tokens or len(sequence.tokens) >= self._max_length:
            self._finish_sequence(sequence, "length")
        elif count % 32 == 0 and ends_in_repetition(
            sequence.tokens[-min(count, 4 * _MAX_PERIOD_TOKENS) :]
        ):
            self._finish_sequence(sequence, "repetition")
