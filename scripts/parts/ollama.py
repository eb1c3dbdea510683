"""Runs a real Ollama on a loopback port."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from scripts.parts import processes
from scripts.parts.cache import cache_folder
from scripts.parts.processes import free_port, running
from scripts.parts.programs import program


def answers(url: str) -> bool:
    return processes.answers(f"{url}/api/version")


@contextmanager
def running_ollama(
    env: Mapping[str, str] | None = None, *, port: int | None = None, log: Path | None = None
) -> Iterator[str]:
    """Gives the URL of an Ollama that serves the cache's models. Several may run at once."""
    url = f"http://127.0.0.1:{port or free_port()}"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
    ours = {
        "HOME": str(cache_folder("ollama")),  # where it writes its key pair
        "OLLAMA_HOST": url,
        "OLLAMA_MODELS": str(cache_folder("ollama", "models")),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # or starting would delete the files of another server's import
    }
    with running(
        [program("ollama"), "serve"], lambda: answers(url), log, env=inherited | ours | {**(env or {})}
    ):
        yield url
