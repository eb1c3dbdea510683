"""Runs a real llama-server on a loopback port, on the GGUF files of the models that Ollama has imported."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.parts.cache import cache_folder
from scripts.parts.models import ollama_with
from scripts.parts.processes import answers, free_port, running
from scripts.parts.programs import program


def gguf_of(name: str) -> Path:
    store = cache_folder("ollama", "models")
    model, _, tag = name.partition(":")
    manifest = store / "manifests" / "registry.ollama.ai" / "library" / model / (tag or "latest")
    if not manifest.exists():
        with ollama_with(name):
            pass
    layers = json.loads(manifest.read_text())["layers"]
    digest: str = next(layer["digest"] for layer in layers if layer["mediaType"].endswith(".model"))
    return store / "blobs" / digest.replace(":", "-")


@contextmanager
def running_llama_server(*arguments: str | Path, log: Path | None = None) -> Iterator[str]:
    """Gives its URL, once it has loaded the model that `arguments` name."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    command = [program("llama-server"), "--host", "127.0.0.1", "--port", str(port), "--offline", *arguments]
    # A router would also offer whatever is in the user's own cache.
    empty = str(cache_folder("llama.cpp"))
    with running(command, lambda: answers(f"{url}/health"), log, env={"HOME": empty, "LLAMA_CACHE": empty}):
        yield url
