"""Builds the image, and one with MCP servers on top, with no container engine. Then it runs each."""

import argparse
import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import Any

import yaml

from corral import __version__
from corral.client import Client
from scripts.image.building import BASE, CA_FILE, build, files_of, make_base
from scripts.image.running import chroot_command
from scripts.parts.cache import PartError, say
from scripts.parts.processes import answers, free_port, running
from tests.fakes.ollama import FakeOllama, calls

IMAGE, WITH_TOOLS = "localhost/corral", "localhost/corral-tools"
ANY_USER = "1000650000:0"  # as OpenShift chooses one
SERVERS = {
    "time": {"command": "mcp-server-time"},
    "memory": {"command": "mcp-server-memory", "env": {"MEMORY_FILE_PATH": "/tmp/memory.json"}},
    "fetched": {
        "command": "uvx",
        "args": ["mcp-server-fetch"],
        "env": {"SSL_CERT_FILE": CA_FILE},
        "start_seconds": 300,
    },
}


@asynccontextmanager
async def serving(image: str, host: FakeOllama, user: str = "", **settings: Any) -> AsyncIterator[Client]:
    with ExitStack() as stack:
        _, root = stack.enter_context(files_of(image))
        listen = f"127.0.0.1:{free_port()}"
        own = {"state_dir": "/var/lib/corral", "listen": listen, "grpc_listen": f"127.0.0.1:{free_port()}"}
        config = yaml.safe_dump({"hosts": [{"name": "fake", "url": host.url}], **own, **settings})
        server = running(chroot_command(image, root, config, user), lambda: answers(f"http://{listen}/"))
        await asyncio.to_thread(stack.enter_context, server)
        async with Client(f"http://{listen}") as client:
            yield client


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise PartError(f"{what}: expected {wanted!r}, and got {found!r}.")
    say(f"{what}: ok.")


async def check() -> None:
    async with FakeOllama("small") as host:
        for user in ("", ANY_USER):
            async with serving(IMAGE, host, user) as corral:
                expect(f"A run as {user or 'its own user'}", (await corral.run("Hi.")).output, "echo: Hi.")
        async with serving(WITH_TOOLS, host, mcpServers=SERVERS) as corral:
            all_up = dict.fromkeys(SERVERS, True)
            for _ in range(300):
                servers = (await corral.health()).mcp_servers
                if (states := {each.name: each.error or each.healthy for each in servers}) == all_up:
                    break
                await asyncio.sleep(1)
            expect("Servers from PyPI, npm and uvx", states, all_up)
            host.will_say(calls("get_current_time", timezone="UTC"), "It is late.")
            await corral.run("What time is it in UTC?")
            result = host.requests[-1].body["messages"][-1]
            expect("A tool's result", (result["role"], "datetime" in result["content"]), ("tool", True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-build", action="store_true", help="run the images of the last build")
    arguments = parser.parse_args()
    if os.geteuid() or not all(map(shutil.which, ("buildah", "debootstrap"))):
        sys.exit("This needs root, and `apt-get install buildah debootstrap`.")
    try:
        if not arguments.no_build:
            make_base()
            build("Dockerfile", IMAGE, BASE=BASE, VERSION=__version__)
            build("Dockerfile.tools", WITH_TOOLS, CORRAL=IMAGE)
        asyncio.run(check())
    except PartError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
