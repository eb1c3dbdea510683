"""Alembic runs this file for every command."""

from alembic import context
from sqlmodel import SQLModel

from corral.common.migrations import version_table

owner = context.config.attributes["owner"]

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=SQLModel.metadata,
    version_table=version_table(owner),
    include_object=lambda _, name, kind, *__: kind != "table" or str(name).startswith(f"{owner}_"),
    render_as_batch=True,
)
context.run_migrations()
