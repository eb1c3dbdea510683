"""The fake Ollama's models: their names, descriptions, tokens and embeddings."""

import hashlib
import math
import re
import zlib
from dataclasses import dataclass

MODIFIED_AT = "2025-01-01T00:00:00Z"
TOKEN = re.compile(r"\s*\S{1,8}(?:\s+$)?|\s+")


def tokenize(text):
    """A token is a word of up to eight characters. The tokens join back to the text."""
    return TOKEN.findall(text)


def with_tag(name):
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def canonical(name):
    """The one spelling of all those that Ollama takes for the same model."""
    name = name.strip().lower().removesuffix(":local").removeprefix("https://")
    return with_tag(name.removeprefix("registry.ollama.ai/").removeprefix("library/"))


def embed(text, dimensions):
    """Counts of hashed words, so texts that share words are near. Not of unit length."""
    vector = [0.0] * dimensions
    for word in re.findall(r"\w+", text.lower()) or [text]:
        vector[zlib.crc32(word.encode()) % dimensions] += 2.0
    return vector


def unit_length(vector):
    length = math.hypot(*vector) or 1.0
    return [value / length for value in vector]


@dataclass
class Model:
    name: str
    capabilities: tuple[str, ...] = ("completion", "tools")
    digest: str = ""  # by default a hash of the name, so that hosts agree
    parameter_size: str = "9B"
    context_length: int = 8192
    size: int = 2_000_000_000
    size_vram: int | None = None  # by default all of `size`; less means that it spilled to the CPU
    dimensions: int = 384
    weights: str = ""  # by default the digest; models with the same share a runner
    family: str = "llama"
    parameters: str = 'stop "<|im_end|>"'
    jinja: bool = False  # it has only its GGUF's template, which Ollama uses from 0.30

    def __post_init__(self):
        self.name = with_tag(self.name)
        self.digest = self.digest or hashlib.sha256(canonical(self.name).encode()).hexdigest()

    @property
    def blob(self):
        return hashlib.sha256((self.weights or self.digest).encode()).hexdigest()

    @property
    def is_serial(self):
        return "completion" not in self.capabilities or self.family in ("qwen35", "lfm2")

    @property
    def parameter_count(self):
        return round(
            float(self.parameter_size[:-1]) * {"K": 1e3, "M": 1e6, "B": 1e9}[self.parameter_size[-1]]
        )

    def details(self):
        return {
            "parent_model": "",
            "format": "gguf",
            "family": self.family,
            "families": [self.family],
            "parameter_size": self.parameter_size,
            "quantization_level": "Q8_0",
        }

    def tags_entry(self):
        return self._entry() | {"modified_at": MODIFIED_AT}

    def ps_entry(self, num_ctx):
        return self._entry() | {
            "expires_at": "2319-01-01T00:00:00Z",
            "size_vram": self.size if self.size_vram is None else self.size_vram,
            "context_length": num_ctx,
        }

    def shown(self):
        return {
            "modelfile": f"# FROM {self.name}\n\nFROM /models/blobs/sha256-{self.blob}\n",
            "parameters": self.parameters,
            "template": "{{ .Prompt }}",
            "details": self.details(),
            "model_info": {
                "general.architecture": self.family,
                "general.parameter_count": self.parameter_count,
                f"{self.family}.context_length": self.context_length,
                f"{self.family}.embedding_length": self.dimensions,
            },
            "tensors": [],
            "capabilities": list(self.capabilities),
            "modified_at": MODIFIED_AT,
        }

    def _entry(self):
        return {
            "name": self.name,
            "model": self.name,
            "size": self.size,
            "digest": self.digest,
            "details": self.details(),
        }


def embedding_model(name="all-minilm", **fields):
    return Model(name, **{"capabilities": ("embedding",), "parameter_size": "23M"} | fields)
