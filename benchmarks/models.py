"""Generation and embedding, beside llama-cpp-python, llama.cpp's server and PyTorch."""

import argparse
import socket
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from urllib.request import Request, urlopen

import orjson

from benchmarks import AddCommand, measure_time
from ragsolver import Problem, Solver
from ragsolver.inputs import loader
from ragsolver.models import install, model_files, prompt_formats
from ragsolver.models.registry import ModelRegistry
from ragsolver.settings import Settings


@contextmanager
def start_llama_server(program: str | Path, model: Path, *flags: object) -> Iterator[str]:
    """Start llama.cpp's server on loopback, and yield its URL once the model is loaded."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [program, "--model", model, "--host", "127.0.0.1", "--port", port, *flags]
    devnull = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), stdout=devnull, stderr=devnull) as process:
        try:
            while True:
                if process.poll() is not None:
                    raise RuntimeError(f"{program} ended with code {process.returncode}")
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _load_problems(path: Path, count: int) -> list[Problem]:
    with Solver() as solver:
        entries = loader.load_problems([path], solver.outline_problem_file)
        return [entry.problem.load_header() for entry in islice(entries, count)]


def benchmark_generation(args: argparse.Namespace) -> None:
    """Time the prover's samples beside llama-cpp-python's own API and llama.cpp's server.

    All get the same prompts and sampling. Loading and one first round are not timed.
    """
    from ragsolver.models.llama import bindings, devices
    from ragsolver.models.llama.decoder import Decoder

    settings = Settings.from_environment()
    path, device, prompt_format = (
        model_files.locate_gguf(settings, args.prover),
        devices.select_device(settings),
        prompt_formats.find_prompt_format(args.prover),
    )
    sampling = prompt_format.sampling.model_copy(update={"max_tokens": args.tokens})
    problems = _load_problems(args.problems, args.count + 1)
    chats = [
        prompt_format.build_prompt(f"{problem.header}{problem.statement}") for problem in problems
    ]
    model = bindings.Model(path, device.handle)
    requests = [
        (model.tokenize_chat(chat), chat, seed)
        for chat in chats
        for seed in range(1, args.samples + 1)
    ]
    warmup_requests, requests = requests[: args.samples], requests[args.samples :]
    max_length = max(len(request[0]) for request in warmup_requests + requests) + args.tokens
    cache_size, rates = args.slots * max_length, {}
    sampling_options = {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": 0}
    sampling_options["min_p"] = 0

    def measure_rate(name: str, generate: object) -> None:
        generate(warmup_requests)
        tokens, seconds = measure_time(lambda: generate(requests))
        rates[name] = tokens / seconds
        print(
            f"{name:<11}{tokens:7} tokens {seconds:7.1f} s {rates[name]:8.0f} a second; "
            f"RagSolver has {rates['ragsolver'] / rates[name]:.2f}x that",
            flush=True,
        )

    def generate_batched(requests: list) -> int:
        sequences = [decoder.create_sequence(chat, sampling, seed) for _, chat, seed in requests]
        decoder.submit_sequences(sequences)
        return sum(sequence.result.result().completion_tokens for sequence in sequences)

    def generate_sequential(requests: list) -> int:
        replies = (
            llama(prompt, max_tokens=args.tokens, seed=seed, **sampling_options)
            for prompt, _, seed in requests
        )
        return sum(reply["usage"]["completion_tokens"] for reply in replies)

    def generate_on_server(request: tuple) -> int:
        body = {
            "prompt": request[0],
            "n_predict": args.tokens,
            "seed": request[2],
            **sampling_options,
        }
        headers = {"Content-Type": "application/json"}
        with urlopen(Request(f"{url}/completion", orjson.dumps(body), headers)) as reply:
            return orjson.loads(reply.read())["tokens_predicted"]

    print(f"{device.name}; {args.count} prompts, {args.samples} samples, {args.slots} slots")
    with closing(Decoder(model, cache_size, args.slots)) as decoder:
        measure_rate("ragsolver", generate_batched)
    layers, threads = 999 if device.handle else 0, bindings.get_thread_count()
    options = {"n_threads": threads, "n_threads_batch": threads, "verbose": False}
    with closing(
        bindings.api.Llama(str(path), n_ctx=max_length, n_gpu_layers=layers, **options)
    ) as llama:
        measure_rate("sequential", generate_sequential)
    if args.server:
        flags = (
            "--parallel",
            args.slots,
            "--ctx-size",
            cache_size,
            "-ngl",
            layers,
            "--threads",
            threads,
        )
        with (
            start_llama_server(args.server, path, *flags) as url,
            ThreadPoolExecutor(args.slots) as clients,
        ):
            measure_rate("server", lambda requests: sum(clients.map(generate_on_server, requests)))


def benchmark_embedding(args: argparse.Namespace) -> None:
    """Time the embedding of statements beside sentence-transformers, on the same device."""
    texts = [problem.statement for problem in _load_problems(args.problems, args.count)]
    texts *= args.repeats
    settings = Settings.from_environment()
    name = str(model_files.locate_gguf(settings, args.embedder, args.kind))
    with closing(ModelRegistry(settings)) as models:
        with models.plan_memory():
            encoder = models.register_encoder(name)
        device = models.device_name
        reference = install.import_library("sentence_transformers").SentenceTransformer(
            str(model_files.locate_model(settings, args.embedder)),
            device="cpu" if device == "CPU" else "cuda",
        )
        reference.max_seq_length = (
            512  # It would truncate the longer texts, and RagSolver does not.
        )
        vectors = {}
        for system, embed in ("ragsolver", encoder().embed_texts), ("reference", reference.encode):
            embed(texts[:256])
            vectors[system], seconds = measure_time(lambda embed=embed: embed(texts))
            print(f"{system:<11}{len(texts) / seconds:8.0f} texts a second on {device}")
    cosines = (vectors["ragsolver"] * vectors["reference"]).sum(axis=1)
    print(f"cosine: mean {cosines.mean():.5f}, least {cosines.min():.5f}")


def add_commands(command: AddCommand) -> None:
    add = command("generation", benchmark_generation)
    add("problems", type=Path)
    add("--prover", required=True)
    add("--server", help="llama.cpp's llama-server")
    add("--count", type=int, default=4, help="problems")
    add("--samples", type=int, default=8)
    add("--slots", type=int, default=32)
    add("--tokens", type=int, default=128)
    add = command("embedding", benchmark_embedding)
    add("problems", type=Path)
    add("--embedder", required=True, help="safetensors, which are converted for llama.cpp")
    add("--kind", default="f16", help="of the GGUF file")
    add("--count", type=int, default=1000)
    add("--repeats", type=int, default=1)
