"""Each folder here holds the state that a release wrote. None may change, and each must open whole."""

import gzip
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from corral.client import Client
from scripts.parts.programs import program
from tests.fixtures import state, team_state

RELEASES = sorted(dump.parent for dump in Path(__file__).parent.glob("*/postgres.dump"))


def unpack(release, folder):
    folder.mkdir()
    for file in release.glob("*.db.gz"):
        (folder / file.stem).write_bytes(gzip.decompress(file.read_bytes()))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
async def test_a_released_state_opens_whole(start, ollama, database_url, tmp_path, release):
    if database_url:
        pg_restore = program("postgres").resolve().with_name("pg_restore")
        subprocess.run(
            [pg_restore, "--no-owner", "--dbname", database_url, release / "postgres.dump"], check=True
        )
    else:
        unpack(release, tmp_path / ".corral")
    state.prepare(ollama)

    stack, is_first = await start(database=database_url, **team_state.SETTINGS), release.name == "0.1.0"

    async with Client(stack.url, api_key="default") as client:
        await state.check(client, ollama, checked_answers=not is_first)
    if not is_first:
        await team_state.check(stack.url, ollama)


async def test_runs_that_the_first_release_left_queued_go_on_in_their_order(start, ollama, tmp_path):
    """In this copy the scheduled run has not begun, and stands in a session behind the waiting one."""
    unpack(RELEASES[0], folder := tmp_path / ".corral")
    with closing(sqlite3.connect(folder / "corral.db")) as db, db:
        (waiting,) = db.execute("SELECT id FROM agent_runs WHERE status = 'waiting'").fetchone()
        (queued,) = db.execute("SELECT id FROM agent_runs WHERE schedule = 'digest'").fetchone()
        db.execute("UPDATE agent_sessions SET turns = 3")
        db.execute("UPDATE agent_runs SET session = 'sums', turn = 1 WHERE id = ?", [waiting])
        db.execute("DELETE FROM agent_steps WHERE run_id = ?", [queued])
        unstarted = "status = 'running', tally_json = '{}', step_count = 0, ended_at = NULL"
        db.execute(f"UPDATE agent_runs SET session = 'sums', turn = 2, {unstarted} WHERE id = ?", [queued])
    with closing(sqlite3.connect(folder / "workflows.db")) as db, db:
        pending = "status = 'PENDING', completed_at = NULL"
        db.execute(f"UPDATE workflow_status SET {pending} WHERE workflow_uuid LIKE ?", [f"{queued}:%"])
        db.execute("DELETE FROM workflow_output WHERE workflow_uuid LIKE ?", [f"{queued}:%"])
    client = (await start(**state.SETTINGS)).client

    await client.approve(waiting, "call_1_0")

    assert (await state.ending_of(client, queued)).output == "echo: Sum up."
    said = [message["content"] for message in ollama.requests[-1].body["messages"]]
    assert {"It is 5.", "echo: Erased."} <= set(said)
