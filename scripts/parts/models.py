"""Imports models from Hugging Face into Ollama on first need. As a command, imports the named models."""

import argparse
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import huggingface_hub

from scripts.parts import templates
from scripts.parts.cache import PartError, cache_folder, locked, say
from scripts.parts.ollama import running_ollama
from scripts.parts.programs import program
from scripts.parts.to_gguf import granite_to_gguf


class WithheldError(PartError):
    """The hub answers, but refuses this model, as a mirror that holds only some does."""


@dataclass(frozen=True)
class Weights:
    repository: str
    megabytes: int
    template: str | None = None
    pre_tokenizer: str | None = None  # Ollama's import gets SmolLM2's wrong, and then splits JSON badly
    quantize: str | None = None
    stop: tuple[str, ...] = ("<|im_start|>", "<|im_end|>")


@dataclass(frozen=True)
class Variant:
    """Another model's weights under another template."""

    of: str
    template: str


MODELS: dict[str, Weights | Variant] = {
    "smollm2:135m": Weights("HuggingFaceTB/SmolLM2-135M-Instruct", 270, templates.CHAT, "smollm"),
    "smollm2:360m": Weights("HuggingFaceTB/SmolLM2-360M-Instruct", 730, templates.CHAT, "smollm"),
    "smollm2:1.7b": Weights("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3430, templates.CHAT, "smollm", "q8_0"),
    "smollm2-tools:135m": Variant("smollm2:135m", templates.CHAT_WITH_TOOLS),
    "smollm2-tools:360m": Variant("smollm2:360m", templates.CHAT_WITH_TOOLS),
    "smollm2-tools:1.7b": Variant("smollm2:1.7b", templates.CHAT_WITH_TOOLS),
    "granite3.3:2b": Weights(
        "ibm-granite/granite-3.3-2b-instruct", 5070, templates.GRANITE, quantize="Q4_0", stop=()
    ),
    "all-minilm": Weights("sentence-transformers/all-MiniLM-L6-v2", 92),
}
FILES = ["model*.safetensors", "*.json"]


@contextmanager
def ollama_with(*names: str, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Gives the URL of a running Ollama that has these models."""
    with running_ollama(env) as url:
        for name in names:
            ensure_model(url, name)
        yield url


def has_model(url: str, name: str) -> bool:
    return _show(url, name) is not None


def ensure_model(url: str, name: str) -> str:
    """Gives the Ollama at `url` this model, unless it has it. Returns the name."""
    if name not in MODELS:
        raise PartError(f"There is no recipe for the model {name}. Choose from {', '.join(MODELS)}.")
    row = MODELS[name]
    if isinstance(row, Variant):
        ensure_model(url, row.of)
    with locked(name):
        if isinstance(row, Weights) and not has_model(url, name):
            _import(url, name, row)
        if row.template and (_show(url, name) or {}).get("template") != row.template:
            base = row.of if isinstance(row, Variant) else name
            parameters = {"stop": MODELS[base].stop}
            _create(url, name, {"from": base, "template": row.template, "parameters": parameters})
    return name


def _import(url: str, name: str, weights: Weights) -> None:
    # Kept after a failure, so that the next try need not download the finished files again.
    work = cache_folder("downloads", weights.repository.partition("/")[2])
    say(f"Downloading {weights.repository} from Hugging Face ({weights.megabytes:,} MB), once, as {name}.")
    try:
        huggingface_hub.snapshot_download(weights.repository, local_dir=work / "source", allow_patterns=FILES)
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        if getattr(getattr(error, "response", None), "status_code", None) in (403, 404):
            raise WithheldError(f"The model hub does not serve {weights.repository} here.") from error
        raise PartError(f"Could not download {weights.repository}: {cause} Check the network.") from error
    say(f"Converting {name} for Ollama.")
    gguf = _convert_granite(work, weights) if "granite" in weights.repository else _convert(work, weights)
    if weights.pre_tokenizer:
        say(f"Correcting the tokenizer of {name}.")
        gguf = _with_pre_tokenizer(gguf, weights.pre_tokenizer, work / "corrected.gguf")
    _create(url, name, {"files": {"model.gguf": _upload(url, gguf)}})
    shutil.rmtree(work)


def _convert(work: Path, weights: Weights) -> Path:
    """Converts the weights in a scratch Ollama, so that no intermediate file stays in the real store."""
    source, store = work / "source", work / "store"
    files = [
        file
        for pattern in FILES
        for file in source.rglob(pattern)
        if ".cache" not in file.relative_to(source).parts
    ]
    with running_ollama({"OLLAMA_MODELS": str(store)}) as url:
        digests = {file.relative_to(source).as_posix(): _upload(url, file) for file in files}
        _create(url, "converted", {"files": digests, "quantize": weights.quantize})
        modelfile: str = (_show(url, "converted") or {})["modelfile"]
    return next(
        Path(line.removeprefix("FROM ")) for line in modelfile.splitlines() if line.startswith("FROM ")
    )


def _convert_granite(work: Path, weights: Weights) -> Path:
    whole, quantized = work / "f16.gguf", work / "quantized.gguf"
    granite_to_gguf(work / "source", whole)
    command = [program("llama-quantize"), whole, quantized, weights.quantize]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise PartError(f"Could not write {quantized}: {result.stderr.strip().splitlines()[-1:]}")
    return quantized


def _with_pre_tokenizer(gguf: Path, pre_tokenizer: str, corrected: Path) -> Path:
    command = [sys.executable, "-m", "gguf.scripts.gguf_new_metadata", "--force", "--pre-tokenizer"]
    result = subprocess.run([*command, pre_tokenizer, gguf, corrected], capture_output=True, text=True)
    if result.returncode:
        raise PartError(f"Could not write {corrected}: {result.stderr.strip().splitlines()[-1:]}")
    return corrected


def _upload(url: str, path: Path) -> str:
    with path.open("rb") as file:
        digest = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
        # Ollama answers an upload of what it has without reading it, which breaks the connection.
        if not httpx.head(f"{url}/api/blobs/{digest}", timeout=None, trust_env=False).is_success:
            file.seek(0)
            _expect_success(_post(f"{url}/api/blobs/{digest}", content=file), f"store {path.name}")
    return digest


def _create(url: str, name: str, fields: Mapping[str, object]) -> None:
    response = _post(f"{url}/api/create", json={"model": name, "stream": False, **fields})
    _expect_success(response, f"create {name}")


def _show(url: str, name: str) -> dict[str, Any] | None:
    response = _post(f"{url}/api/show", json={"model": name})
    if response.status_code == 404:
        return None
    _expect_success(response, f"describe {name}")
    return dict(response.json())


def _post(url: str, **request: Any) -> httpx.Response:
    try:
        return httpx.post(url, timeout=None, trust_env=False, **request)
    except httpx.TransportError as error:
        raise PartError(f"Ollama did not answer at {url}: {error}. Check that it is running.") from error


def _expect_success(response: httpx.Response, action: str) -> None:
    if not response.is_success:
        raise PartError(f"Ollama could not {action}: {response.text.strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=MODELS)
    try:
        with ollama_with(*parser.parse_args().names):
            print(cache_folder("ollama", "models"))
    except PartError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
