"""The bodies of /v1/hosts and /v1/models."""

from typing import Literal

from corral.api.rest.base import Reply, Request, examples


class InstalledModel(Reply):
    name: str
    digest: str
    differs: bool
    """Most of the fleet's slots have another digest under this name."""


class LoadedModel(Reply):
    name: str
    num_ctx: int
    """0 when the host does not say."""
    gpu_share: float
    """The part of it that is in GPU memory. Between 0 and 1, it has spilled to the CPU."""


class Breaker(Reply):
    """Keeps calls for one model away from a host that failed them."""

    model: str
    state: Literal["open", "half_open"]
    error: str
    """The last failure."""


class ModelPerformance(Reply):
    """What the scheduler has learnt about a model on a host since it started. A speed is 0 while unknown."""

    model: str
    calls: int
    read_tokens_per_second: float
    write_tokens_per_second: float
    follow_ups: int
    """Calls that went on with a conversation."""
    cache_hits: int
    """Those of them that found it in the host's cache."""
    loads: int
    load_seconds: float
    busy_seconds: float
    """For which its calls held a slot, loads included."""
    observed_slots: int
    """If calls queue inside the host, the most that it was seen to answer at once. Else 0."""


class Host(Reply):
    name: str
    url: str
    engine: str = "ollama"
    detected_engine: str = ""
    """What it turned out to run, if the config should name that instead."""
    healthy: bool
    error: str
    """Why it is not healthy."""
    drained: bool
    slots: int
    in_flight: int
    priority: int
    latency_seconds: float
    version: str
    """Its engine's; empty until it has told it."""
    installed: list[InstalledModel]
    loaded: list[LoadedModel]
    breakers: list[Breaker]
    """Those that are not closed."""
    performance: list[ModelPerformance] = []


class HostList(Reply):
    hosts: list[Host]
    waiting: int
    """Calls that wait for a slot."""


class Model(Reply):
    """OpenAI's fields, then corral's own."""

    id: str
    """Its name, as hosts list it."""
    object: Literal["model"] = "model"
    created: int
    owned_by: str
    digest: str
    """The one with the most slots."""
    capabilities: list[str]
    """Ollama's words: `completion`, `tools`, `thinking`, `vision`, `embedding`."""
    parameter_count: int
    """0 when the host does not say."""
    num_ctx: int
    """The window of a call that names none, in tokens."""
    hosts: list[str]
    """The healthy hosts that have it."""
    loaded_on: list[str]
    alias_of: list[str] = []
    """For an alias, its models. The other fields describe the first, which would answer now."""


class ModelList(Reply):
    object: Literal["list"] = "list"
    data: list[Model]


class ModelOnHosts(Request):
    model_config = examples({"model": "qwen3.5:9b", "hosts": ["gpu-1"]})

    model: str
    hosts: list[str] = []
    """With none, all to which the request applies."""


class PullProgress(Reply):
    host: str
    status: str
    """Ollama's words, such as `pulling manifest`."""
    completed_bytes: int
    """Of the layer that it is fetching."""
    total_bytes: int
    done: bool
    """This is the host's last message."""
    error: str


class Removed(Reply):
    host: str
    error: str
    """Empty when the model is gone."""


class RemovedList(Reply):
    hosts: list[Removed]


class Warmed(Reply):
    host: str
    seconds: float
    """The wait for a slot included."""
    error: str
    """Empty when the model is loaded."""


class WarmedList(Reply):
    hosts: list[Warmed]
