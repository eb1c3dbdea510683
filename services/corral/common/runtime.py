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
    """Clients of the other services. They start in any order, so call none before `start` has yielded."""
    database: Database
    """The database, with the service's tables already migrated."""
    queues: "dict[str, Queue]"
    """The durable queue of each service that has one, by the service's name."""
    embedded: bool
    """The services were started by a CLI command for itself. They do only its work, and fire no schedule."""
    grpc_address: str
    """Where this process listens for others."""

    @property
    def config(self) -> Config:
        return self.live_config.current

    def check_team(self, team: str) -> None:
        """Raises if the team has been removed from the config, so that its work stops.

        A command's own may go on.
        """
        if not ((self.embedded and team == DEFAULT_TEAM) or self.config.has_team(team)):
            raise unknown_team(team)


@dataclass(frozen=True)
class Service:
    """What a service's `main.start(runtime)` yields."""

    servicer: Any
    warm_up: Callable[[], Coroutine[Any, Any, object]] | None = None
    """Returns when the service is ready, such as when each host has been tried once."""
    step_aside: Callable[[], None] | None = None
    """Called when the process is about to stop, so that the service hands its work to other replicas."""
    drain: Callable[[], Coroutine[Any, Any, object]] | None = None
    """Returns when stopping would interrupt nothing. By then, the requests have ended."""
