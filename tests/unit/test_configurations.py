import pytest

from ragsolver.errors import UsageError
from ragsolver.strategies.configuration import load_configuration

LOCAL = "auto disprove auto prover repair rag_proofs"


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("local", LOCAL),
        ("baseline_prover", "prover"),
        ("full", f"{LOCAL} sketch agents"),
        ("no_critic", f"{LOCAL} sketch agents"),
        ("no_rag", "auto disprove auto prover repair sketch agents"),
        *((name, f"prover {name}") for name in ("dsp", "repair", "sketch", "rag_proofs")),
    ],
)
def test_bundled_configuration_has_its_stages(name, stages):
    assert [stage.name for stage in load_configuration(name)[1].stages] == stages.split()


def test_ablations_override_inherited_settings():
    assert not load_configuration("no_rag")[1].retrieval
    assert load_configuration("no_critic")[1].agents.attempts == 1


def test_unknown_base_configuration_is_a_usage_error(tmp_path):
    (path := tmp_path / "custom.toml").write_text('like = "missing"')
    with pytest.raises(UsageError, match="`like` is none of: .*local"):
        load_configuration(str(path))
