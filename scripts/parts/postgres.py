"""Runs a throwaway PostgreSQL with pgvector on a loopback port: in Docker if it answers, else directly."""

import os
import pwd
import secrets
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from scripts.parts.cache import PartError, cache_folder
from scripts.parts.processes import START_SECONDS, free_port, running
from scripts.parts.programs import copy_of_program, program

IMAGE = "pgvector/pgvector:pg18"
SETTINGS = ["-c", "fsync=off", "-c", "max_connections=300"]


Launch = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class Address:
    port: int
    password: str

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def answers(self) -> bool:
        try:
            psycopg.connect(self.url(), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


class Postgres:
    """The server keeps its port and its data when it is stopped and started."""

    def __init__(self, address: Address, launch: Launch) -> None:
        self.url = address.url()
        self._address, self._launch = address, launch
        self._running: ExitStack | None = None

    def start(self) -> None:
        if self._running is None:
            with ExitStack() as stack:
                stack.enter_context(self._launch())
                self._running = stack.pop_all()

    def stop(self) -> None:
        if self._running is not None:
            self._running.close()
            self._running = None

    def restart(self) -> None:
        self.stop()
        self.start()

    @contextmanager
    def fresh_database(self) -> Iterator[str]:
        """Gives the URL of an empty database, in which `create extension vector` works."""
        name = f"corral_{secrets.token_hex(6)}"
        self._execute(sql.SQL("create database {}").format(sql.Identifier(name)))
        try:
            yield self._address.url(name)
        finally:
            self.start()
            self._execute(sql.SQL("drop database {} with (force)").format(sql.Identifier(name)))

    def _execute(self, statement: sql.Composed) -> None:
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    address = Address(free_port(), secrets.token_hex(16))
    with _in_docker(address) if _docker_answers() else _as_process(address) as launch:
        server = Postgres(address, launch)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextmanager
def _as_process(address: Address) -> Iterator[Launch]:
    postgres = program("postgres").resolve()
    with tempfile.TemporaryDirectory(prefix="corral-postgres-") as name:
        folder = Path(name)
        password_file = folder / "password"
        password_file.write_text(address.password)
        popen: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            popen |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, password_file):
                shutil.chown(path, nobody.pw_uid, nobody.pw_gid)
            if postgres.is_relative_to(cache_folder()) and not _open_to_all(postgres):
                postgres = copy_of_program("postgres", folder / "program")
        data = ["-D", str(folder / "data")]
        options = [
            "--username=postgres",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]
        initdb = [str(postgres.with_name("initdb")), *data, *options, f"--pwfile={password_file}"]
        result = subprocess.run(initdb, capture_output=True, text=True, **popen)
        if result.returncode:
            raise PartError(f"initdb failed: {' '.join(result.stderr.split())}")
        listen = ["-h", "127.0.0.1", "-p", str(address.port), "-k", ""]
        yield lambda: running([postgres, *data, *listen, *SETTINGS], address.answers, **popen)


def _open_to_all(path: Path) -> bool:
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)


def _docker_answers() -> bool:
    # Only an engine on this machine's own socket publishes ports on our loopback.
    if os.environ.get("DOCKER_HOST") or not Path("/var/run/docker.sock").exists():
        return False
    import docker  # type: ignore[import-untyped]

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def _in_docker(address: Address) -> Iterator[Launch]:
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(
        IMAGE, command=" ".join(SETTINGS), env={"POSTGRES_PASSWORD": address.password}
    )
    container.with_bind_ports(5432, ("127.0.0.1", address.port))  # type: ignore[arg-type]

    @contextmanager
    def launch() -> Iterator[None]:
        container.get_wrapped_container().start()
        deadline = time.monotonic() + START_SECONDS
        while not address.answers():
            if time.monotonic() > deadline:
                raise PartError(f"PostgreSQL did not start in Docker, from the image {IMAGE}.")
            time.sleep(0.1)
        yield
        container.get_wrapped_container().stop()

    with container:
        yield launch
