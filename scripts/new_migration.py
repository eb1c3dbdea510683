"""Writes the migration that brings an owner's stored tables to those in its tables.py.

python scripts/new_migration.py agent "add approvals"
"""

import importlib
import subprocess
import sys
from pathlib import Path

import sqlalchemy as sa
from alembic import command

from corral.common.migrations import alembic_config


def main(owner: str, message: str) -> None:
    tables = importlib.import_module(f"corral.{owner}.tables")
    versions = Path(tables.__file__).parent / "migrations" / "versions"
    versions.mkdir(parents=True, exist_ok=True)
    number = len(list(versions.glob("*.py"))) + 1
    with sa.create_engine("sqlite://").begin() as connection:
        config = alembic_config(owner, connection)
        command.upgrade(config, "head")
        script = command.revision(config, message, autogenerate=True, rev_id=f"{number:04}")
    for tidy in (["format"], ["check", "--fix"]):
        subprocess.run([sys.executable, "-m", "ruff", *tidy, "--quiet", script.path], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
