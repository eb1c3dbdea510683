"""Each folder here holds the state that a release wrote. None may change, and each must open whole."""

import gzip
import subprocess
from pathlib import Path

import pytest

from scripts.parts.programs import program
from tests.fixtures import state

RELEASES = sorted(dump.parent for dump in Path(__file__).parent.glob("*/postgres.dump"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
async def test_a_released_state_opens_whole(start, ollama, database_url, tmp_path, release):
    if database_url:
        pg_restore = program("postgres").resolve().with_name("pg_restore")
        subprocess.run(
            [pg_restore, "--no-owner", "--dbname", database_url, release / "postgres.dump"], check=True
        )
    else:
        (tmp_path / ".corral").mkdir()
        for file in release.glob("*.db.gz"):
            (tmp_path / ".corral" / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    state.prepare(ollama)

    await state.check((await start(database=database_url, **state.SETTINGS)).client, ollama)
