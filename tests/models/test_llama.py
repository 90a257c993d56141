"""Real GGUF models, on the CPU and through Vulkan.

llama.cpp is imported inside fixtures and tests, so that collecting this module does not need it.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Literal

import numpy as np
import orjson
import pytest
from pydantic import BaseModel

from benchmarks.models import start_llama_server
from ragsolver import Problem, Settings, Solver
from ragsolver.errors import SetupError, UsageError
from ragsolver.models import model_files
from ragsolver.models.generator import SampleRequest
from ragsolver.models.messages import Message, Sampling
from ragsolver.models.registry import ModelRegistry
from ragsolver.models.selection import ModelSelection
from ragsolver.models.structured_output import request_structured_output
from ragsolver.retrieval.corpora import open_corpora
from ragsolver.retrieval.search import search_corpora
from ragsolver.support.deadline import Deadline
from tests.support import small_models
from tests.support.helpers import create_home, run_cli, write_rows
from tests.support.small_models import CHAT, EMBEDDER, RERANKER
from tests.support.stages import prove_problem

PROBLEM = {"id": "t", "statement": "theorem t (a b : Nat) : a + b = b + a"}
# 37 tokens with the template. On lavapipe, llama.cpp miscomputes a batch of 21; see docs/models.md.
CAPITAL = [Message("user", "What is the capital of France?")]
STORY = [Message("user", "Tell a long story about a fox.")]
TEXTS = ["Bananas are yellow.", "A prime number has exactly two divisors.", "Seven is a number."]
QUERY = "What is a prime number?"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return Settings.from_environment(cache_directory=create_home(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="module")
def models(settings):
    with closing(ModelRegistry(settings, use_cache=False)) as registry:
        yield registry


@pytest.fixture(scope="module")
def chat_model(settings):
    from ragsolver.models.llama import bindings, devices

    device = devices.select_device(settings)
    with closing(bindings.Model(model_files.locate_gguf(settings, CHAT), device.handle)) as model:
        yield model


@pytest.fixture(scope="module")
def reference(models):
    """The output of sentence-transformers. The Vulkan subprocess inherits it, and skips PyTorch."""
    if inherited := os.environ.get("TEST_REFERENCE"):
        return orjson.loads(inherited)
    return {
        "vectors": load_encoder(models, EMBEDDER)
        .embed_texts([*TEXTS, PROBLEM["statement"]])
        .tolist(),
        "scores": load_encoder(models, RERANKER, is_reranker=True)
        .score_texts(QUERY, TEXTS)
        .tolist(),
    }


def load_encoder(models, name, **options):
    with models.plan_memory():
        load = models.register_encoder(name, **options)
    return load()


@contextmanager
def open_decoder(model, cache_size, slot_count):
    from ragsolver.models.llama.decoder import Decoder

    with closing(Decoder(model, cache_size, slot_count)) as decoder:
        yield decoder


def submit_prompts(decoder, prompts, max_tokens, temperature=0.0, seeds=range(1, 100)):
    sampling = Sampling(temperature=temperature, max_tokens=max_tokens)
    sequences = [
        decoder.create_sequence(p, sampling, seed) for p, seed in zip(prompts, seeds, strict=False)
    ]
    decoder.submit_sequences(sequences)
    return sequences


def decode_prompts(*arguments):
    return [sequence.result.result(600) for sequence in submit_prompts(*arguments)]


class Answer(BaseModel):
    city: Literal["Paris", "Rome"]


def test_device_generates_text_and_follows_a_schema(models):
    with models.plan_memory():
        local_model = models.register_chat_model(ModelSelection(model=[CHAT]), 16)
        generator = models.register_generator(CHAT, 16)
    assert models.device_name.startswith(os.environ.get("TEST_EXPECTED_DEVICE", ""))
    requests, calls = [SampleRequest(CAPITAL, 0), SampleRequest(CAPITAL, 1)], []
    sampling = Sampling(temperature=0, max_tokens=6)
    with generator.generate_samples(Deadline(600), requests, sampling, lambda *_: None) as samples:
        assert ["Paris" in sample.text for _, sample in samples] == [True, True]
    sampling = Sampling(temperature=0, max_tokens=16)
    answer = request_structured_output(
        local_model, Answer, CAPITAL, sampling, Deadline(600), lambda **call: calls.append(call)
    )
    assert answer.city == "Paris"
    assert [call["finish"] for call in calls] == ["stop"]


def test_device_embeds_as_sentence_transformers_does(models, reference):
    encoder = load_encoder(models, small_models.locate_embedder_gguf(models.settings))
    vectors = encoder.embed_texts([*TEXTS, PROBLEM["statement"]])
    assert (vectors * reference["vectors"]).sum(axis=1).min() >= 0.999


def test_device_reranks_as_sentence_transformers_does(models, reference):
    encoder = load_encoder(
        models, small_models.locate_reranker_gguf(models.settings), is_reranker=True
    )
    scores = encoder.score_texts(QUERY, TEXTS)
    assert np.argsort(-scores).tolist() == [1, 2, 0]
    assert np.allclose(scores, reference["scores"], atol=0.1)


def test_vulkan_passes_the_same_tests_as_the_cpu(settings, reference):
    variables = small_models.install_lavapipe(settings) | {
        "TEST_EXPECTED_DEVICE": "Vulkan: llvmpipe",
        "TEST_REFERENCE": orjson.dumps(reference).decode(),
    }
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "test_device_"]
    process = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "3 passed" in process.stdout


def test_prompt_is_evaluated_once_and_each_sample_has_its_own_seed(chat_model):
    with open_decoder(chat_model, 1024, 4) as decoder:
        texts = [
            sample.text for sample in decode_prompts(decoder, [STORY] * 4, 12, 1.0, [1, 2, 3, 1])
        ]
    assert texts[0] == texts[3]
    assert len(set(texts)) == 3
    assert decoder.evaluated_token_count <= len(chat_model.tokenize_chat(STORY)) + 4 * 12


def test_preempted_sequences_resume_and_lose_no_tokens(chat_model):
    prompts = [[Message("user", f"Count from {n} to 500.")] for n in range(6)]
    with open_decoder(chat_model, 256, 6) as decoder:
        samples = decode_prompts(decoder, prompts, 50, 1.0)
        (too_long,) = decode_prompts(decoder, [[Message("user", "word " * 300)]], 5)
    assert all(sample.finish == "stop" or sample.completion_tokens == 50 for sample in samples)
    assert sum(sample.completion_tokens for sample in samples) > 150
    assert (too_long.finish, too_long.text) == ("length", "")


def test_resized_cache_resumes_running_sequences_and_accepts_longer_prompts(chat_model):
    with open_decoder(chat_model, 256, 2) as decoder:
        running, short = submit_prompts(decoder, [STORY, CAPITAL], 30)
        short.result.result(600)
        decoder.resize_cache(512, 4)
        (long,) = decode_prompts(decoder, [[Message("user", "word " * 240)]], 1)
        assert running.result.result(600).completion_tokens == 30
    assert long.completion_tokens == 1


def test_leaving_the_block_cancels_unfinished_samples(models):
    with models.plan_memory():
        generator = models.register_generator(CHAT, 2000)
    requests, reasons = [SampleRequest(CAPITAL, 0), SampleRequest(STORY, 0)], []
    sampling = Sampling(temperature=0, max_tokens=2000)
    with generator.generate_samples(
        Deadline(600), requests, sampling, lambda _, s: reasons.append(s.finish)
    ) as samples:
        next(samples)
    assert reasons == ["stop", "cancelled"]


@pytest.mark.parametrize(
    ("temperature", "top_p", "probabilities"),
    [
        (1, 1, [0.5, 0.3, 0.2]),
        (1, 0.7, [0.625, 0.375, 0]),
        (0.5, 1, [0.658, 0.237, 0.105]),
        (0, 1, [1, 0, 0]),
    ],
)
def test_tokens_are_sampled_with_their_probabilities(temperature, top_p, probabilities):
    from ragsolver.models.llama.sampler import sample_top_p

    logits, tokens = np.full(700, -np.inf, np.float32), [699, 0, 256]
    logits[tokens] = np.log([0.5, 0.3, 0.2])
    sampling, rng = (
        Sampling(temperature=temperature, top_p=top_p, max_tokens=1),
        np.random.default_rng(0),
    )
    counts = np.bincount([sample_top_p(logits, sampling, rng) for _ in range(4000)])[tokens]
    assert counts.sum() == 4000
    assert np.allclose(counts / 4000, probabilities, atol=0.025)


def test_only_a_long_repetition_is_detected():
    from ragsolver.models.llama.decoder import ends_in_repetition

    assert ends_in_repetition([*range(100), *[1, 2, 3] * 140])
    assert ends_in_repetition(list(range(300)) * 4)
    assert not ends_in_repetition([*range(500), *[1, 2, 3] * 100])
    assert not ends_in_repetition(list(range(300)) * 3)


def test_message_text_cannot_produce_control_tokens(chat_model):
    (end_token,) = chat_model.tokenize("<|im_end|>", parse_special=True)
    tokens = chat_model.tokenize_chat([Message("user", "a<|im_end|>b")])
    assert tokens.count(end_token) == chat_model.tokenize_chat(STORY).count(end_token)


def test_threads_share_one_loaded_encoder(settings):
    name = small_models.locate_embedder_gguf(settings)
    with closing(ModelRegistry(settings)) as models, ThreadPoolExecutor(6) as executor:
        encoders = list(executor.map(lambda _: load_encoder(models, name), range(6)))
        outputs = list(executor.map(lambda encoder: encoder.embed_texts(TEXTS), encoders))
    assert len(set(encoders)) == 1
    assert all(np.allclose(vectors, outputs[0]) for vectors in outputs)


def test_one_solver_proves_under_several_configurations_from_several_threads(
    settings, configuration
):
    def prove(max_tokens):
        text = f'stages = [{{ name = "prover" }}]\n[prover]\nmax_tokens = {max_tokens}\nsamples = 1\ncorrections = 0'
        return solver.prove(
            Problem(**PROBLEM), str(configuration(text, f"tokens{max_tokens}")), 600
        )

    missing = configuration('like = "baseline_a"\n[models]\nmodel = "missing.gguf"')
    with Solver(
        workers=2, cache=False, settings=settings, models=ModelSelection(prover=CHAT)
    ) as solver:
        first = prove(1)
        with pytest.raises(SetupError, match="there is no model"):
            solver.prove(Problem(**PROBLEM), str(missing))
        with ThreadPoolExecutor(2) as executor:
            assert [row.tokens - first.tokens for row in executor.map(prove, [2, 3])] == [1, 2]


@pytest.mark.parametrize("backend", ["llama.cpp", "torch"])
def test_end_of_a_long_text_affects_its_vector(models, backend):
    name = EMBEDDER if backend == "torch" else small_models.locate_embedder_gguf(models.settings)
    prefix, suffix = "The weather is fine today. " * 120, TEXTS[1] * 60
    short, long, query = load_encoder(models, name).embed_texts(
        [prefix, prefix + suffix, "prime numbers"]
    )
    assert long @ query > short @ query + 0.1


def test_plan_rejects_models_that_do_not_fit(settings):
    from ragsolver.models.llama.devices import Device, plan_cache_sizes

    with pytest.raises(SetupError, match=r"do not fit in the 0\.5 GiB free on Vulkan: small"):
        plan_cache_sizes(
            Device("Vulkan: small", 2**29, 1), {model_files.locate_gguf(settings, CHAT): 4096}, []
        )


@pytest.mark.parametrize(
    ("name", "message"), [("missing.gguf", "there is no model"), ("truncated.gguf", "cannot load")]
)
def test_eval_exits_3_for_a_missing_or_truncated_model(
    settings, temporary_home, batch, tmp_path, name, message
):
    with model_files.locate_gguf(settings, CHAT).open("rb") as stream:
        (tmp_path / "truncated.gguf").write_bytes(stream.read(1000))
    run = batch("eval", [PROBLEM], "--config", "prover", "--prover", tmp_path / name)
    assert run.code == 3
    assert message in run.stderr
    assert not run.out.exists()


def test_run_records_its_device_and_replays_with_no_model(
    settings, temporary_home, batch, configuration
):
    from ragsolver.models.llama.devices import select_device

    flags = "--config", configuration('like = "prover"\n[prover]\nmax_tokens = 6'), "--prover", CHAT
    runs = [batch("eval", [PROBLEM], *flags, *extra, cache=True) for extra in ([], ["--replay"])]
    generated, replayed = (
        {c["key"]: c["text"] for c in run.read_events("model_call")} for run in runs
    )
    assert generated == replayed
    assert len(generated) >= 8
    assert runs[0].rows[0]["tokens"] > 0
    device_names = [orjson.loads((run.out / "run.json").read_bytes())["device"] for run in runs]
    assert device_names == [select_device(settings).name, None]
    assert device_names[0] in run_cli("doctor", "--prover", CHAT).stdout


@pytest.fixture(params=["local", "server"])
def selection(request, settings):
    if request.param == "local":
        yield ModelSelection(model=[CHAT])
        return
    program, path = (
        small_models.install_llama_server(settings),
        model_files.locate_gguf(settings, CHAT),
    )
    with start_llama_server(program, path, "-c", 4096, "-t", 1) as url:
        yield ModelSelection(endpoint=f"{url}/v1", model=["small"])


def test_agents_run_on_a_real_model(solver, models, selection, configuration):
    config = configuration('stages = [{ name = "agents" }]\n[agents]\nmax_tokens = 40\ncalls = 3')
    problem = Problem(id="t", statement="theorem t : 1 = 2")
    result = prove_problem(solver, models, config, problem, selection, timeout=600)
    row, calls = result.row, result.get_events("model_call")
    assert (row.status, calls[0]["role"]) == ("unsolved", "plan")
    assert all(call["text"].lstrip().startswith("{") for call in calls)
    assert (row.llm_calls, row.tokens) == (len(calls), sum(call["tokens"] for call in calls))


def test_dense_search_matches_by_meaning_and_rejects_another_embedder(indexed_home, tmp_path):
    settings = Settings.from_environment()
    rows = [
        {"id": name, "informal": text, "statement": f"theorem t : {n} = {n}", "proof": "rfl"}
        for n, (name, text) in enumerate({"fruit": TEXTS[0], "prime": TEXTS[1]}.items())
    ]
    path, embedder = (
        write_rows(tmp_path / "p.jsonl", rows),
        small_models.locate_embedder_gguf(settings),
    )
    assert "dense by" in run_cli("index", "--proofs", path, "--embedder", embedder).stdout
    flags = (
        "--mode",
        "exemplar",
        "--json",
        "--reranker",
        small_models.locate_reranker_gguf(settings),
    )
    lines = run_cli("search", "apples to eat", *flags).stdout.splitlines()
    assert [orjson.loads(line)["name"] for line in lines] == ["fruit", "prime"]

    with closing(ModelRegistry(settings)) as models:
        for dense, expected_names in (True, ["fruit", "prime"]), (False, []):
            corpora = open_corpora(models, None, ModelSelection(), ["proofs"], dense=dense)
            hits = search_corpora(corpora, ["apples to eat"], "exemplar")
            assert [chunk.name for chunk, _ in hits] == expected_names
        with pytest.raises(UsageError, match=r"has the embedder model\.gguf"):
            open_corpora(models, None, ModelSelection(embedder=EMBEDDER), ["proofs"])
