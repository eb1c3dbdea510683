"""The Ollama hosts and their models."""

import re
from collections import Counter
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, field_validator

from corral.api.sections import Section
from corral.common.documents import DocumentPath
from corral.common.names import canonical_model

OLLAMA_PORT = 11434


def ollama_url(text: str) -> str:
    """Reads an address as Ollama's clients read OLLAMA_HOST: only without a scheme is the port 11434."""
    scheme, _, rest = text.strip().strip("\"'").rpartition("://")
    try:
        parts = urlsplit(f"//{rest}")
        port = parts.port if scheme else parts.port or OLLAMA_PORT
    except ValueError:
        parts = None
    if parts is None or scheme.lower() not in ("", "http", "https") or re.search(r"[\s?#]", rest):
        raise ValueError(f"'{text}' is not an address; write it as http://host:{OLLAMA_PORT}")
    if parts.username is not None:
        raise ValueError("a URL is shown to every team; put its credentials under `headers`")
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname or "")
    address = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return f"{scheme.lower() or 'http'}://{address}{parts.path.rstrip('/')}"


HostName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}$")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -~]*$")]


class HostConfig(Section):
    name: HostName
    """For replies, logs and metrics."""
    url: Annotated[str, StringConstraints(min_length=1), AfterValidator(ollama_url)]
    """As in OLLAMA_HOST."""
    slots: int = Field(1, ge=1)
    """How many calls it serves at once: its OLLAMA_NUM_PARALLEL."""
    priority: int = 0
    """Among equally good hosts, the highest is chosen."""
    discover: bool = False
    """Each address of the URL's DNS name is a host of its own, as behind a headless Service."""
    headers: dict[HeaderName, HeaderValue] = {}
    """Sent with every request, such as the Authorization of a proxy in front of the host."""
    ca_file: DocumentPath | None = None
    """The certificates to trust for an https URL, in PEM."""


class Profile(Section):
    num_ctx: int | None = Field(None, gt=0)
    """The window, in tokens."""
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
    allow_cloud: bool = False
    """Lets calls through to Ollama's cloud models, whose prompts leave your hosts."""
    profiles: dict[str, Profile] = {}
    """Settings by model name."""

    @field_validator("profiles")
    @classmethod
    def _one_for_each_model(cls, profiles: dict[str, Profile]) -> dict[str, Profile]:
        for name, count in Counter(map(canonical_model, profiles)).items():
            if count > 1:
                raise ValueError(f"two profiles name the model {name}; keep one")
        return profiles

    def profile(self, model: str) -> Profile:
        """By any spelling of the model's name."""
        wanted = canonical_model(model)
        return next((p for name, p in self.profiles.items() if canonical_model(name) == wanted), _NO_PROFILE)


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
