"""A real model answers a question with a tool of mcp-server-time, through all six services."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml

from corral.common.config.fleet import host_url
from scripts.parts.cache import PartError, cache_folder, say
from scripts.parts.models import MODELS, ollama_with

MODEL = "smollm2:1.7b"
QUESTION = "What time is it in Tokyo?"


def has_chat_model(url: str) -> bool:
    try:
        with httpx.Client(base_url=url, timeout=5, trust_env=False) as ollama:
            names = [
                model["name"]
                for model in ollama.get("/api/tags").json()["models"]
                if not model.get("remote_host")
            ]
            shown = (ollama.post("/api/show", json={"model": name}).json() for name in names)
            return any("completion" in each.get("capabilities", ["completion"]) for each in shown)
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        return False


@contextmanager
def some_ollama() -> Iterator[tuple[str, str | None]]:
    """The URL of the user's Ollama; or that of one started here, and the model to use on it."""
    if has_chat_model(url := host_url(os.environ.get("OLLAMA_HOST", ""))):
        say(f"Using the Ollama at {url}.")
        yield url, None
        return
    say(f"No Ollama with a chat model answers at {url}, so the demo starts its own.")
    if not any(cache_folder("ollama", "models").glob(f"manifests/*/*/{MODEL.replace(':', '/')}")):
        say(
            f"It downloads Ollama from conda-forge, unless that is on PATH, and {MODELS[MODEL].repository} "
            f"({MODELS[MODEL].megabytes:,} MB) from Hugging Face, into {cache_folder()}."
        )
    with ollama_with(MODEL) as url:
        yield url, MODEL


def main() -> int:
    with some_ollama() as (url, model), tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "corral.yaml")
        settings = {
            "listen": "127.0.0.1:0",  # or the command would use a corral that is already running
            "hosts": [{"name": "local", "url": url}],
            "models": {"default": model},
            "mcpServers": {"time": {"command": "mcp-server-time"}},
        }
        config.write_text(yaml.safe_dump(settings))
        say(f'\n$ corral run "{QUESTION}"')
        command = [Path(sys.executable).with_name("corral"), "run", "--config", config, QUESTION]
        environment = {name: value for name, value in os.environ.items() if name != "CORRAL_URL"}
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment) as corral:
            try:
                return corral.wait()
            finally:
                corral.terminate()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (PartError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
