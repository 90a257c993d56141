"""The parts of `models/` that need no model."""

from contextlib import closing

import pytest

from ragsolver import Settings
from ragsolver.errors import SetupError
from ragsolver.models.generator import SampleRequest, TextGenerator
from ragsolver.models.messages import Message, Sampling
from ragsolver.models.prompt_formats import find_prompt_format
from ragsolver.models.registry import ModelRegistry, open_sample_cache
from ragsolver.support.deadline import Deadline

REQUEST = SampleRequest([Message("user", "Prove it.")], 2)
SAMPLING = Sampling(temperature=1, top_p=0.95, max_tokens=100)
# The key of these in existing caches and exports.
STORED_KEY = "a52c48ccc38800a83c47936e6c48981cf474d4863cdbbbdea4a8cec11210cd81"


def test_model_name_selects_the_prompt_format():
    assert find_prompt_format("x/Kimina-Prover-Distill-8B").build_prompt("c")[0].role == "system"
    (message,) = find_prompt_format("DeepSeek-Prover-V2-7B.gguf").build_prompt("c")
    assert "c := by\n  sorry\n```" in message.content
    assert find_prompt_format("unknown.gguf") == find_prompt_format("Goedel-Prover-V2-8B")


@pytest.mark.parametrize(
    ("entry", "expected_texts"), [(b'{"text":"omega","finish":"stop"}', ["omega"]), (b'{"te', [])]
)
def test_stored_sample_is_replayed_unless_it_is_damaged(tmp_path, entry, expected_texts):
    with closing(open_sample_cache(Settings(cache_directory=tmp_path))) as cache:
        cache.put([(STORED_KEY, entry)])
        generator = TextGenerator("owner/model", cache, None, 13)
        with generator.generate_samples(
            Deadline(10), [REQUEST], SAMPLING, lambda *_: None
        ) as samples:
            assert [sample.text for _, sample in samples] == expected_texts


def test_failed_registration_does_not_affect_later_plans(tmp_path):
    with closing(ModelRegistry(Settings(cache_directory=tmp_path))) as models:
        with pytest.raises(SetupError, match="there is no model"), models.plan_memory():
            models.register_encoder(str(tmp_path / "missing.gguf"))
        with models.plan_memory():
            models.register_encoder(str(tmp_path))
        assert models.device_name == "CPU"
