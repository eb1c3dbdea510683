"""Brings one owner's tables up to date. Each owner, such as `agent`, has its own line of revisions."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import Session

from corral.common.errors import conflict

_HERE = Path(__file__).parent
_ADVISORY_LOCK = 0x636F7272616C  # "corral"


def alembic_config(owner: str, connection: sa.Connection) -> Config:
    config = Config(attributes={"owner": owner, "connection": connection})
    versions = _HERE.parent.parent / owner / "migrations" / "versions"
    for option, value in (("script_location", _HERE), ("version_locations", versions)):
        config.set_main_option(option, str(value).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    return config


def version_table(owner: str) -> str:
    return f"schema_version_{owner}"


def upgrade(session: Session, owner: str) -> None:
    connection = session.connection()
    if connection.dialect.name == "postgresql":  # replicas start at once; SQLite's write lock does the same
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
    config = alembic_config(owner, connection)
    context = MigrationContext.configure(connection, opts={"version_table": version_table(owner)})
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if set(context.get_current_heads()) - known:
        raise conflict(f"A newer corral wrote the {owner} tables; upgrade this one.")
    command.upgrade(config, "head")
