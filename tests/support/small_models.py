"""Real models that are small enough for tests. They exercise the code, and prove no theorem."""

import shutil

from ragsolver.models import model_files
from ragsolver.support import installation

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


def locate_embedder_gguf(settings):
    return str(model_files.locate_gguf(settings, EMBEDDER, "f16"))


def locate_reranker_gguf(settings):
    """llama.cpp's converter drops BERT's pooler, unless it has the name of RoBERTa's."""

    def rename_pooler(directory):
        from safetensors.numpy import load_file, save_file

        shutil.copytree(model_files.locate_model(settings, RERANKER), directory, dirs_exist_ok=True)
        (directory / ".complete").unlink()
        weights = load_file(directory / "model.safetensors")
        renamed = {k.replace("bert.pooler.", "classifier."): v for k, v in weights.items()}
        save_file(renamed, directory / "model.safetensors")

    directory = settings.cache_directory / "models/test-reranker"
    directory = installation.build_directory_once(directory, rename_pooler)
    return str(model_files.locate_gguf(settings, str(directory), "f16"))


def install_lavapipe(settings):
    """Return the environment variables that make Vulkan offer Mesa's software GPU."""
    prefix = installation.install_conda_packages(settings, "lavapipe", ["mesa-lavapipe"])
    driver = next(prefix.glob("share/vulkan/icd.d/lvp*.json"))
    return {"VK_DRIVER_FILES": str(driver), "GGML_VK_VISIBLE_DEVICES": "0"}


def install_llama_server(settings):
    prefix = installation.install_conda_packages(settings, "llama-server", ["llama.cpp * cpu*"])
    return prefix / "bin/llama-server"
