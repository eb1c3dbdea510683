"""Which hosts belong to the fleet: those in the config, and the addresses behind a DNS name."""

import asyncio
import os
import socket
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from corral.common.config import Config
from corral.common.config.fleet import HostConfig, host_url
from corral.common.errors import invalid

_REVERSE_SECONDS = 2


@dataclass(frozen=True)
class Member:
    name: str
    url: str
    config: HostConfig
    stable_name: str = ""
    """For a discovered host: a name that outlasts its address, if DNS has one."""

    @cached_property
    def tls_name(self) -> str | None:
        """The name on its certificate, where the URL holds only an address."""
        named = urlsplit(self.config.url)
        return named.hostname if named.scheme == "https" and self.url != self.config.url else None


def configured_hosts(config: Config) -> list[HostConfig]:
    try:
        return config.hosts or [HostConfig(name="local", url=host_url(os.environ.get("OLLAMA_HOST", "")))]
    except ValueError as error:
        raise invalid(f"OLLAMA_HOST: {error}.") from error


def member_at(config: HostConfig, address: str, own_name: str) -> Member:
    """`own_name` is the address's in DNS. A StatefulSet's pod has one under its Service's, and keeps it."""
    url = urlsplit(config.url)
    netloc = (f"[{address}]" if ":" in address else address) + (f":{url.port}" if url.port else "")
    is_stable = f".{url.hostname}." in f"{own_name}."
    stable_name = f"{config.name}-{own_name.partition('.')[0]}" if is_stable else ""
    return Member(f"{config.name}-{address}", url._replace(netloc=netloc).geturl(), config, stable_name)


async def look_up(name: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = [str(address[0]) for *_, address in found]
    # A host with an address in each family would else count twice, and get twice its slots.
    return [address for address in addresses if ":" not in address] or addresses


async def name_of(address: str) -> str:
    """Empty if DNS has none, or not yet."""
    try:
        async with asyncio.timeout(_REVERSE_SECONDS):
            return (await asyncio.get_running_loop().getnameinfo((address, 0), socket.NI_NAMEREQD))[0]
    except OSError:
        return ""


class Membership:
    def __init__(self) -> None:
        self._addresses: dict[str, list[str]] = {}
        self._names: dict[str, dict[str, str]] = {}
        """By URL, then by address."""

    async def members(self, config: Config) -> list[Member]:
        found = await asyncio.gather(*map(self._members_of, configured_hosts(config)))
        return [member for members in found for member in members]

    async def _members_of(self, host: HostConfig) -> list[Member]:
        if not host.discover:
            return [Member(host.name, host.url, host)]
        try:
            self._addresses[host.url] = await look_up(urlsplit(host.url).hostname or "")
        except OSError:  # a DNS outage must not empty the fleet; hosts that are gone fail their polls
            self._addresses.setdefault(host.url, [])
        addresses, earlier = sorted(set(self._addresses[host.url])), self._names.get(host.url, {})
        found = await asyncio.gather(*map(name_of, addresses))
        names = {each: name or earlier.get(each, "") for each, name in zip(addresses, found, strict=True)}
        self._names[host.url] = names
        # With no address it stands for itself, so that `corral hosts` shows why it is down.
        return [member_at(host, *each) for each in names.items()] or [Member(host.name, host.url, host)]
