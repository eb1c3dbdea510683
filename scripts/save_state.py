"""Saves a small state on each database, as this version writes it, for later versions to open."""

import asyncio
import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

from corral import __version__
from corral.client import Client
from corral.hosting.catalog import SERVICES
from scripts.parts.postgres import running_postgres
from scripts.parts.programs import program
from tests.fakes.ollama import FakeOllama
from tests.fixtures import state, team_state
from tests.fixtures.stack import Stack

FOLDER = Path(__file__).parents[1] / "tests/released" / __version__


async def fill(scratch, database):
    async with FakeOllama("small") as ollama:
        state.prepare(ollama)
        settings = {
            "hosts": [{"name": "gpu-1", "url": ollama.url}],
            "database": database,
            **team_state.SETTINGS,
        }
        stack = Stack(scratch / "corral.yaml", SERVICES, settings)
        await stack.start()
        async with Client(stack.url, api_key="default") as client:
            await state.fill(client, ollama)
        await team_state.fill(stack.url, ollama)
        await stack.stop()


def main():
    if FOLDER.exists():
        sys.exit(f"{FOLDER} exists, and a released state never changes. Raise the version first.")
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_postgres() as server,
        server.fresh_database() as url,
    ):
        for database in (None, url):
            asyncio.run(fill(Path(scratch), database))
        FOLDER.mkdir()
        for file in Path(scratch, ".corral").glob("*.db"):
            (FOLDER / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))
        pg_dump = program("postgres").resolve().with_name("pg_dump")
        subprocess.run([pg_dump, "--format=custom", "--file", FOLDER / "postgres.dump", url], check=True)


if __name__ == "__main__":
    main()
