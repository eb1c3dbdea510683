"""The commands that docs/reference/operations.md gives for a backup and a restore."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from scripts.parts.programs import program
from tests.fixtures import state

MANUAL = (Path(__file__).parents[2] / "docs/reference/operations.md").read_text()


def run_documented(start_of_line, folder, **variables):
    (command,) = re.findall(rf"^{start_of_line}.*", MANUAL, re.MULTILINE)
    subprocess.run(command, shell=True, cwd=folder, env=os.environ | variables, check=True)


async def test_sqlite(start, ollama, tmp_path):
    state.prepare(ollama)
    stack = await start(**state.SETTINGS)
    await state.fill(stack.client, ollama)
    await stack.stop()

    run_documented("tar -czf", tmp_path)
    shutil.rmtree(tmp_path / ".corral")
    run_documented("tar -xzf", tmp_path)

    await stack.start()
    await state.check(stack.client, ollama)


@pytest.mark.real
async def test_postgres_while_it_serves(start, ollama, postgres, postgres_url, tmp_path):
    path = f"{program('postgres').resolve().parent}{os.pathsep}{os.environ['PATH']}"
    state.prepare(ollama)
    stack = await start(database=postgres_url, **state.SETTINGS)
    await state.fill(stack.client, ollama)
    await stack.client.usage()  # writes the last seconds' counts

    run_documented("pg_dump", tmp_path, PATH=path, DATABASE_URL=postgres_url)
    with postgres.fresh_database() as empty:
        run_documented("pg_restore", tmp_path, PATH=path, DATABASE_URL=empty)
        await stack.restart(database=empty)
        await state.check(stack.client, ollama)
        await stack.stop()
