"""Which hosts belong to the fleet: those in the config, and the addresses behind a DNS name."""

import asyncio
import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from corral.common.config import Config
from corral.common.config.fleet import HostConfig, ollama_url
from corral.common.errors import invalid


@dataclass(frozen=True)
class Member:
    name: str
    url: str
    config: HostConfig

    @property
    def tls_name(self) -> str | None:
        """The name on its certificate, where the URL holds only an address."""
        named = urlsplit(self.config.url)
        return named.hostname if named.scheme == "https" and self.url != self.config.url else None


def configured_hosts(config: Config) -> list[HostConfig]:
    try:
        return config.hosts or [HostConfig(name="local", url=ollama_url(os.environ.get("OLLAMA_HOST", "")))]
    except ValueError as error:
        raise invalid(f"OLLAMA_HOST: {error}.") from error


def members_at(config: HostConfig, addresses: Iterable[str]) -> list[Member]:
    """With no address it stands for itself, so that `corral hosts` shows why it is down."""
    url = urlsplit(config.url)
    members = []
    for address in sorted(set(addresses)):
        netloc = (f"[{address}]" if ":" in address else address) + (f":{url.port}" if url.port else "")
        members.append(Member(f"{config.name}-{address}", url._replace(netloc=netloc).geturl(), config))
    return members or [Member(config.name, config.url, config)]


async def look_up(name: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = [str(address[0]) for *_, address in found]
    # A host with an address in each family would else count twice, and get twice its slots.
    return [address for address in addresses if ":" not in address] or addresses


class Membership:
    def __init__(self) -> None:
        self._addresses: dict[str, list[str]] = {}

    async def members(self, config: Config) -> list[Member]:
        found = await asyncio.gather(*map(self._members_of, configured_hosts(config)))
        return [member for members in found for member in members]

    async def _members_of(self, host: HostConfig) -> list[Member]:
        if not host.discover:
            return members_at(host, ())
        try:
            self._addresses[host.url] = await look_up(urlsplit(host.url).hostname or "")
        except OSError:  # a DNS outage must not empty the fleet; hosts that are gone fail their polls
            self._addresses.setdefault(host.url, [])
        return members_at(host, self._addresses[host.url])
