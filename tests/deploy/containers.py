"""Runs what a deployment describes as local processes. Only addresses and mounted folders are rewritten."""

import asyncio
import os
import re
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import psycopg
from psycopg import sql

from corral.hosting.catalog import SERVICES
from scripts.parts.processes import free_port, running
from tests.fixtures.command import BIN

EVERYWHERE = ("0.0.0.0", "[::]")
PATH = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Container:
    command: list
    env: dict


def mount_config_map(folder, files):
    """As the kubelet does it: in a hidden folder, behind two links."""
    hidden = folder / "..2026_01_02_03_04_05.1"
    for path, text in files.items():
        (hidden / path).parent.mkdir(parents=True, exist_ok=True)
        (hidden / path).write_text(text)
    (folder / "..data").symlink_to(hidden.name)
    for entry in hidden.iterdir():
        (folder / entry.name).symlink_to(f"..data/{entry.name}")


def create_database(postgres, user, password, name):
    """As the PostgreSQL image does at its first start."""
    user, name = sql.Identifier(user), sql.Identifier(name)
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(sql.SQL("drop database if exists {} with (force)").format(name))
        connection.execute(sql.SQL("drop role if exists {}").format(user))
        connection.execute(sql.SQL("create role {} login superuser password {}").format(user, password))
        connection.execute(sql.SQL("create database {} owner {}").format(name, user))


def _is_ready(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success
    except httpx.TransportError:
        return False


@asynccontextmanager
async def on_loopback(folder, containers, config, host_of, postgres, ollama):
    """`host_of(component)` is its DNS name in the deployment. Gives the edge's URL."""
    ports = {name: {port: free_port() for port in (8080, 50051, 9100)} for name in containers}
    known = {f"{host_of(name)}:50051": ports[name][50051] for name in containers}
    known |= {
        f"{host_of('postgres')}:5432": urlsplit(postgres.url).port,
        f"{host_of('ollama')}:11434": ollama.port,
    }

    def rewritten(text, name):
        here = known | {f"{host}:{port}": local for port, local in ports[name].items() for host in EVERYWHERE}
        text = re.sub(
            r"(?:\[::\]|(?<![\w.-])[\w.-]+):\d{4,5}\b", lambda found: f"127.0.0.1:{here[found[0]]}", text
        )
        return text.replace("/etc/corral", str(folder / name))

    assert containers.keys() == SERVICES.keys()
    exits = {name: ExitStack() for name in containers}

    def launch(name, container):
        (folder / name).mkdir()
        (folder / name / "corral.yaml").write_text(rewritten(config, name))
        env = {key: rewritten(value, name) for key, value in container.env.items()} | PATH
        log = folder / f"{name}.log"
        exits[name].enter_context(
            running(container.command, lambda: _is_ready(ports[name][9100]), log, env=env, cwd=folder)
        )

    try:
        started = (asyncio.to_thread(launch, *each) for each in containers.items())
        assert await asyncio.gather(*started, return_exceptions=True) == [None] * len(containers)
        url = f"http://127.0.0.1:{ports['edge'][8080]}"
        async with httpx.AsyncClient(trust_env=False) as http, asyncio.timeout(30):
            while (await http.get(f"{url}/v1/health")).json()["status"] != "ok":
                await asyncio.sleep(0.2)
        yield url
    finally:
        await asyncio.gather(*(asyncio.to_thread(each.close) for each in exits.values()))
