import importlib

import pytest
from alembic import command

from corral.client import CorralError
from corral.common.config import Config
from corral.common.database import Database
from corral.common.migrations import alembic_config, upgrade, version_table


@pytest.fixture
async def database(tmp_path, database_url):
    database = Database(Config(state_dir=tmp_path, database=database_url))
    yield database
    await database.aclose()


async def test_migrations_give_exactly_the_tables_in_the_code(database):
    for owner in ("agent", "broker", "checkpoint", "common", "gateway"):
        importlib.import_module(f"corral.{owner}.tables")
        await database.write(upgrade, owner)
        await database.write(
            lambda session, owner=owner: command.check(alembic_config(owner, session.connection()))
        )


async def test_tables_of_a_newer_release_are_left_alone(database):
    await database.write(upgrade, "agent")
    newer = f"UPDATE {version_table('agent')} SET version_num = '9999'"
    await database.write(lambda session: session.connection().exec_driver_sql(newer))

    with pytest.raises(CorralError, match="A newer corral"):
        await database.write(upgrade, "agent")
