"""Where corral listens and stores, and whom it trusts."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from corral.api.sections import Section
from corral.common.config.origins import DESKTOP_APPS, Origin, admits_strangers
from corral.common.config.policy import HttpUrl
from corral.common.yaml_files import DocumentPath

DEFAULT_TEAM = "default"
"""The team of every caller when no teams are configured."""

PeerName = Literal["gateway", "checkpoint", "broker", "router", "agent"]
PEER_NAMES: tuple[PeerName, ...] = get_args(PeerName)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = urlsplit(f"//{text}")
        if not parts.hostname or parts.port is None or parts.path:
            raise ValueError(f"write '{text}' as host:port, such as 127.0.0.1:8080")
        return cls(parts.hostname, parts.port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def to_dial(self) -> Self:
        """Where this machine reaches a server that listens here."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}.get(self.host, self.host))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check_database(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme not in ("postgres", "postgresql"):
        raise ValueError("expected a postgresql:// URL; leave it out to use SQLite under state_dir")
    return f"postgresql://{rest}"


ListenAddress = Annotated[str, AfterValidator(lambda text: str(Address.parse(text)))]
TeamName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")]
KeyHash = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]


class Budget(Section):
    tokens: int | None = Field(None, ge=0, lt=2**63)
    """Prompt and output tokens together."""
    host_seconds: float | None = Field(None, ge=0, allow_inf_nan=False)
    """The time for which its calls hold a slot."""
    per: Literal["day", "month"]
    """It renews at midnight UTC, or at the start of the month."""

    @model_validator(mode="after")
    def _check_limit(self) -> Self:
        if self.tokens is None and self.host_seconds is None:
            raise ValueError("a budget needs `tokens` or `host_seconds`")
        return self


class Team(Section):
    allow_lists = ("tools", "skills", "models")

    key_sha256: list[KeyHash] = []
    """The SHA-256 of each of its keys, in hex."""
    admin: bool = False
    """May manage the fleet and the keys, and see the metrics, and all usage, call and audit records."""
    weight: float = Field(1, gt=0)
    """Its share of host time when teams compete."""
    calls_per_minute: float | None = Field(None, ge=1)
    """Model calls, on average and in one burst. Past it, requests get 429, and runs and batches slow down."""
    max_concurrent_calls: int | None = Field(None, ge=1)
    """How many slots it may hold at once. Its further calls wait."""
    budget: Budget | None = None
    """Once it is spent, requests get 429 and batches pause, until it renews."""
    tools: list[str] | None = None
    """The tools that it may use, as names or patterns such as `git_*`. Absent allows all."""
    skills: list[str] | None = None
    """The skills that it may read and run, as names or patterns. Absent allows all."""
    models: list[str] | None = None
    """The models that it may use, as names or patterns such as `qwen3*`. Absent allows all."""


_ANY_TEAM = Team()


class CallRecords(Section):
    keep_days: float = Field(30, gt=0, le=36_600)
    """How long the record of a call is kept."""
    keep_prompts_of: list[TeamName] = []
    """The teams whose prompts and answers are kept with their records. With no teams, name `default`."""
    keep_prompts_days: float = Field(3, gt=0, le=36_600)
    """How long those are kept. They never outlast their record."""


class Tls(Section):
    cert_file: DocumentPath
    """The certificate and its chain, in PEM. A renewed one is taken up without a restart."""
    key_file: DocumentPath
    """Its private key, in PEM."""
    ca_file: DocumentPath | None = None
    """What services and the CLI check the certificate against. Absent is the public authorities."""
    server_name: str | None = None
    """The name that services expect on each other's certificate. Absent is that of the address they call."""


class Shutdown(Section):
    notice_seconds: float = Field(1, ge=0)
    """After SIGTERM, how long readiness fails while requests are still taken."""
    drain_seconds: float = Field(30, ge=0)
    """How long the requests and steps that are under way then have to finish."""


class ServerSettings(Section):
    listen: ListenAddress = "127.0.0.1:8080"
    """The HTTP address. Any but loopback needs `teams`."""
    grpc_listen: ListenAddress = "127.0.0.1:50051"
    """The gRPC address. Any but loopback needs `teams`."""
    public_url: HttpUrl | None = None
    """Where people open the console, for links to it. Absent is the address that each request came to."""
    metrics_listen: ListenAddress | None = None
    """A further address, without TLS or keys, for this process's /metrics, /livez and /readyz."""
    tls: Tls | None = None
    """Serves `listen` and `grpc_listen` over TLS, and calls `peers` that way."""
    shutdown: Shutdown = Shutdown()
    """How a server stops."""
    state_dir: DocumentPath = Field(Path(".corral"), validate_default=True)
    """Holds the SQLite files when `database` is not set."""
    database: Annotated[str, AfterValidator(_check_database)] | None = None
    """A PostgreSQL URL."""
    max_request_bytes: int = Field(32 << 20, gt=0, le=1 << 30)
    """The largest request body."""
    request_memory_bytes: int = Field(512 << 20, ge=1 << 20)
    """The memory that one process's requests may take together. Past its share of it, a team gets 429."""
    stall_seconds: float = Field(60, gt=0)
    """How long a client may send none of its body, or read none of its answer, before it is dropped."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """No level logs prompts or answers."""
    otlp_endpoint: HttpUrl | None = None
    """An OTLP/HTTP collector for traces. Absent is OTEL_EXPORTER_OTLP_ENDPOINT, if that is set."""
    teams: dict[TeamName, Team] = {}
    """With none, corral asks for no key and listens on loopback only."""
    calls: CallRecords = CallRecords()
    """The records of model calls and refusals."""
    cors_origins: list[Origin] = DESKTOP_APPS
    """The web pages and apps that may call corral. `*` stands for a host, its subdomains or a port."""
    response_days: float = Field(30, gt=0, le=36_600)
    """How long an answer of /v1/responses is kept for `previous_response_id`."""
    service_secret: Annotated[str, StringConstraints(pattern=r"^[!-~]+$")] | None = None
    """What services that run apart know each other by."""
    peers: dict[PeerName, str] = {}
    """The gRPC target of each service that runs in another process."""
    advertise_host: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.:-]{1,55}$")] | None = None
    """Where other gateway replicas reach this one. Absent is `grpc_listen`'s host, or this machine's IP."""

    def team(self, name: str) -> Team:
        """The team's settings. A team that is not in the config has no limits."""
        return self.teams.get(name, _ANY_TEAM)

    @model_validator(mode="after")
    def _check_trust(self) -> Self:
        for key, address in (("listen", self.listen), ("grpc_listen", self.grpc_listen)):
            if not self.teams and not is_loopback(Address.parse(address).host):
                raise ValueError(f"{key}: {address} is open to the network; add `teams`, or use 127.0.0.1")
        if not self.teams and (wide := next(filter(admits_strangers, self.cors_origins), None)):
            raise ValueError(f"cors_origins: {wide} lets any web page in; add `teams`, or name the site")
        hashes = [digest for team in self.teams.values() for digest in set(team.key_sha256)]
        if len(hashes) != len(set(hashes)):
            raise ValueError("teams: two teams have the same key; give each its own")
        return self
