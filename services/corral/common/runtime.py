"""What a process hands to each service that it hosts, and what it gets back."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from corral.common.config import Config
from corral.common.config.loading import LiveConfig
from corral.common.config.server import DEFAULT_TEAM
from corral.common.database import Database
from corral.common.peers import Peers
from corral.common.trust import unknown_team

if TYPE_CHECKING:  # importing DBOS is slow, and most services do without
    from corral.common.durable import Queue

WARM_UP_SECONDS = 15
"""After this long, a service counts as ready whatever it still waits for."""


@dataclass(frozen=True)
class Runtime:
    live_config: LiveConfig
    peers: Peers
    """Services start in any order, so none may be called before `start` has yielded."""
    database: Database
    """The service's tables are up to date."""
    queues: "dict[str, Queue]"
    """By service name, for those that have durable work."""
    embedded: bool
    """The services belong to one command. They advance only its work, and fire no schedule."""
    grpc_address: str
    """Where this process listens for others."""

    @property
    def config(self) -> Config:
        return self.live_config.current

    def check_team(self, team: str) -> None:
        """Work that is under way stops when its team is removed. A command's own work needs no key."""
        if not ((self.embedded and team == DEFAULT_TEAM) or self.config.has_team(team)):
            raise unknown_team(team)


@dataclass(frozen=True)
class Service:
    """What a service's `main.start(runtime)` yields."""

    servicer: Any
    warm_up: Callable[[], Coroutine[Any, Any, object]] | None = None
    """Returns when the service is ready, such as when each host has been tried once."""
    step_aside: Callable[[], None] | None = None
    """The process will stop soon, and should hand on what it can."""
    drain: Callable[[], Coroutine[Any, Any, object]] | None = None
    """Returns when stopping would interrupt nothing. By then, the requests have ended."""
