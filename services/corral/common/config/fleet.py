"""The hosts and their models."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from corral.api.sections import Section
from corral.common.names import canonical_model
from corral.common.yaml_files import DocumentPath

T = TypeVar("T")

EngineName = Literal["ollama", "llama.cpp", "vllm"]
Capability = Literal["completion", "tools", "thinking", "vision", "embedding", "insert"]

_PORTS: dict[EngineName, int] = {"ollama": 11434, "llama.cpp": 8080, "vllm": 8000}
_DEFAULT_MAX_NUM_CTX = 32_768


def host_url(text: str, engine: EngineName = "ollama") -> str:
    """Reads an address as Ollama's clients read OLLAMA_HOST: only with no scheme is the port the engine's."""
    scheme, _, rest = text.strip().strip("\"'").rpartition("://")
    try:
        parts = urlsplit(f"//{rest}")
        port = parts.port if scheme else parts.port or _PORTS[engine]
    except ValueError:
        parts = None
    if parts is None or scheme.lower() not in ("", "http", "https") or re.search(r"[\s?#]", rest):
        raise ValueError(f"'{text}' is not an address; write it as http://host:{_PORTS[engine]}")
    if parts.username is not None:
        raise ValueError("a URL is shown to every team; put its credentials under `headers`")
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname or "")
    address = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    path = parts.path.rstrip("/")
    if engine != "ollama":  # OpenAI's clients are given the address with this ending
        path = path.removesuffix("/v1")
    return f"{scheme.lower() or 'http'}://{address}{path}"


def _for_model(by_name: Mapping[str, T], model: str) -> T | None:
    """The model's entry, however its name is spelt there."""
    wanted = canonical_model(model) if by_name else ""
    return next((value for name, value in by_name.items() if canonical_model(name) == wanted), None)


def _check_named_once(names: Iterable[str], what: str) -> None:
    for name, count in Counter(map(canonical_model, names)).items():
        if count > 1:
            raise ValueError(f"two {what} name the model {name}; keep one")


HostName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}$")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -~]*$")]
ModelName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Weight = Annotated[float, Field(ge=0, le=1e9)]


class HostConfig(Section):
    name: HostName
    """For replies, logs and metrics."""
    engine: EngineName = "ollama"
    """What it runs. `vllm` also serves any other server with OpenAI's API."""
    url: Annotated[str, StringConstraints(min_length=1)]
    """As in OLLAMA_HOST."""
    slots: int | None = Field(None, ge=1)
    """How many calls it serves at once. Absent is 1 for Ollama, what llama.cpp tells, and 16 for vLLM."""
    models: list[ModelName] | None = None
    """The models that it may serve, as names or patterns such as `qwen3*`. Absent allows all that it has."""
    digests: dict[ModelName, Annotated[str, StringConstraints(min_length=1)]] = {}
    """For llama.cpp and vLLM: a label for each model's weights. Answers are reused until it changes."""
    priority: int = 0
    """Among equally good hosts, the highest is chosen."""
    discover: bool = False
    """Each address of the URL's DNS name is a host of its own, as behind a headless Service."""
    headers: dict[HeaderName, HeaderValue] = {}
    """Sent with every request, such as the Authorization of a proxy in front of the host."""
    ca_file: DocumentPath | None = None
    """The certificates to trust for an https URL, in PEM."""

    @field_validator("url")
    @classmethod
    def _read_url(cls, url: str, info: ValidationInfo) -> str:
        return host_url(url, info.data.get("engine", "ollama"))

    @field_validator("digests")
    @classmethod
    def _only_without_real_ones(cls, digests: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if digests and info.data.get("engine") == "ollama":
            raise ValueError("Ollama tells its own digests; remove these, or name the host's `engine`")
        _check_named_once(digests, "digests")
        return digests

    def digest_label(self, model: str) -> str | None:
        return _for_model(self.digests, model)


class Profile(Section):
    num_ctx: int | None = Field(None, gt=0)
    """The window, in tokens."""
    max_num_ctx: int | None = Field(None, gt=0)
    """How far the window may grow for a long chat. Absent keeps a profile's or a Modelfile's as it is."""
    truncate: bool | None = None
    """Whether a client's input beyond the window is cut, or refused. Absent leaves it to the client's API."""
    capabilities: list[Capability] | None = None
    """What the model can do, where its host tells that wrongly or not at all."""
    think: bool | Literal["low", "medium", "high", "max"] | None = None
    """Whether, or how much, a thinking model thinks."""
    options: dict[str, Any] = {}
    """Ollama's sampling options. A request's own win."""
    keep_alive: int | Annotated[str, StringConstraints(pattern=r"^-?([0-9.]+(ms|s|m|h))+$")] | None = None
    """How long a host keeps the model loaded after a call: seconds, or such as `30m`. Negative: always."""
    guidance: Literal["none", "full"] | None = None
    """How closely the agent leads the model through a task. Absent chooses by its size and capabilities."""
    escalate_to: str | None = None
    """A larger model that takes over a run which this one could not finish, if nothing was changed yet."""


class ModelsConfig(Section):
    default: str | None = None
    """For a run that names no model and whose category has none on a healthy host."""
    embedding: str | None = None
    """Ranks tools when there are many. Absent is the smallest embedding model that a host has, if any."""
    num_ctx: int = Field(8192, gt=0)
    """The window of a model for which neither an admin's request, its profile nor its Modelfile names one."""
    max_num_ctx: int | None = Field(None, gt=0)
    """How far that window may grow for a long chat. Absent is 32,768, or `num_ctx` if that is set."""
    allow_cloud: bool = False
    """Lets calls through to Ollama's cloud models, whose prompts leave your hosts."""
    profiles: dict[str, Profile] = {}
    """Settings by model name."""
    aliases: dict[ModelName, list[ModelName] | dict[ModelName, Weight]] = {}
    """Names for several models: a list, of which the first that can be served answers, or weights."""

    @field_validator("profiles")
    @classmethod
    def _one_for_each_model(cls, profiles: dict[str, Profile]) -> dict[str, Profile]:
        _check_named_once(profiles, "profiles")
        return profiles

    @field_validator("aliases", mode="before")
    @classmethod
    def _one_model_is_a_list(cls, aliases: Any) -> Any:
        if not isinstance(aliases, dict):
            return aliases
        return {name: [models] if isinstance(models, str) else models for name, models in aliases.items()}

    @model_validator(mode="after")
    def _check_aliases(self) -> Self:
        _check_named_once(self.aliases, "aliases")
        for name, models in self.aliases.items():
            key = canonical_model(name)
            if key == "auto:latest" or key.startswith("agent/"):
                raise ValueError(f"aliases: '{name}' already has a meaning; choose another name")
            if not any(models.values() if isinstance(models, dict) else models):
                raise ValueError(f"aliases: '{name}' needs a model, and if it has weights, one above 0")
            for model in models:
                if canonical_model(model) != key and self.alias_named(model):
                    raise ValueError(f"aliases: '{name}' names the alias '{model}'; list its models instead")
        return self

    @property
    def largest_default_window(self) -> int:
        return self.max_num_ctx or (
            self.num_ctx if "num_ctx" in self.model_fields_set else _DEFAULT_MAX_NUM_CTX
        )

    def alias_named(self, model: str) -> str | None:
        """The alias's name as the config spells it. None if `model` is no alias."""
        return _for_model({name: name for name in self.aliases}, model)

    def profile(self, model: str) -> Profile:
        """The model's profile, however its name is spelt in the config. An empty one if it has none."""
        return _for_model(self.profiles, model) or _NO_PROFILE


_NO_PROFILE = Profile()


class GatewayConfig(Section):
    policy: Literal["affinity", "least_inflight"] = "affinity"
    """`least_inflight` takes no account of what a host has loaded or cached."""
    max_queue: int = Field(10_000, ge=0)
    """How many calls may wait for a slot."""
    max_wait_seconds: float = Field(300, gt=0)
    """How long an interactive call may wait for a slot."""
    max_background_wait_seconds: float = Field(86_400, gt=0)
    """How long a scheduled or batch call may."""
    patience_seconds: float = Field(60, gt=0)
    """The longest that a call is passed over for those whose model or conversation a host has loaded."""
    poll_seconds: float = Field(5, gt=0)
    """How often each host is asked for its models."""
    silence_seconds: float = Field(120, gt=0)
    """How long a host that has the model loaded may stay silent before the call moves to another."""
    load_seconds: float = Field(900, gt=0)
    """How long a host may take to load the model before the call moves to another."""
    timeout_seconds: float = Field(1800, gt=0)
    """How long a host may stay silent when the call cannot move: mid-answer, or with no other host."""
    breaker_failures: int = Field(3, ge=1)
    """After this many failures in a row, a host gets no calls for that model."""
    breaker_seconds: float = Field(15, gt=0)
    """How long until one call tries it again. Each failed try doubles this, up to 16 times."""


class FleetSettings(Section):
    hosts: list[HostConfig] = []
    """With none, the host is OLLAMA_HOST, or Ollama's default."""
    models: ModelsConfig = ModelsConfig()
    """Defaults for model calls."""
    gateway: GatewayConfig = GatewayConfig()
    """The queue, and how faults are met."""

    @field_validator("hosts")
    @classmethod
    def _named_once(cls, hosts: list[HostConfig]) -> list[HostConfig]:
        for name, count in Counter(host.name for host in hosts).items():
            if count > 1:
                raise ValueError(f"two hosts are named '{name}'; give each its own name")
        return hosts
