"""A batch as it last ran: its row, and the Job that is made of it."""

import re
from dataclasses import dataclass, field

import orjson
from pydantic import ValidationError
from sqlmodel import Session, col, select

from corral.api.batches.settings import NAME_PATTERN, NAME_RULE, Settings
from corral.api.errors import CorralError
from corral.api.v1.checkpoint_pb2 import Definition
from corral.checkpoint.batches import upgrade
from corral.checkpoint.batches.corrections import CORRECTIONS
from corral.checkpoint.batches.job import Job, batch_id
from corral.checkpoint.batches.models import ResolvedModel
from corral.checkpoint.batches.old_targets import OldTargets
from corral.checkpoint.batches.parts import PARTS
from corral.checkpoint.batches.runs import RUNS
from corral.checkpoint.batches.statuses import CHOICES, SNAPSHOTS, STATUSES
from corral.checkpoint.tables import BatchRow
from corral.common.database import Database
from corral.common.errors import invalid, not_found
from corral.common.json_schema.scheduling import run_checks
from corral.common.jsontext import parse_object
from corral.common.sql import table_of
from corral.common.trust import current_caller
from corral.common.yaml_files import describe_problem

BATCHES = table_of(BatchRow)
BATCH_FORMAT = 2


@dataclass(frozen=True)
class LastRun:
    row: BatchRow = field(compare=False)
    definition: Definition
    settings: Settings

    @classmethod
    def read(cls, session: Session, batch: str, *, lock: bool = False) -> "LastRun | None":
        if (row := session.get(BatchRow, batch, with_for_update=lock)) is None:
            return None
        return cls(row, definition := Definition.FromString(row.definition), settings_of(definition))


def id_of(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise invalid(f"'{name[:100]}' cannot name a batch; use {NAME_RULE}.")
    return batch_id(current_caller().team, name)


def never_ran(name: str) -> CorralError:
    return not_found(f"The batch '{name}' has never run; `corral batch list` shows those that have.")


async def read_last_run(database: Database, batch: str) -> LastRun | None:
    last = await database.read(LastRun.read, batch)
    if last and last.row.format < BATCH_FORMAT and not last.definition.records:
        await database.write(_place_old_corrections, batch)
    return last


def _place_old_corrections(session: Session, batch: str) -> None:
    """Under the batch's lock, or two requests at once would each store them on PostgreSQL."""
    if (last := LastRun.read(session, batch, lock=True)) and last.row.format < BATCH_FORMAT:
        upgrade.place_corrections(session, batch, last.definition, last.settings)


async def as_it_last_ran(database: Database, batch: str) -> Job | None:
    """It asks no host, so output can be read while the fleet is down."""
    last = await read_last_run(database, batch)
    return await job_of(last) if last else None


async def job_of(last: LastRun) -> Job:
    row = last.row
    models = [[ResolvedModel(**each) for each in of_stage] for of_stage in orjson.loads(row.wires_json)]
    job = await run_checks(Job, row.team, row.name, last.definition, last.settings, models)
    job.old_targets = OldTargets.from_json(row.old_targets_json)
    return job


def settings_of(definition: Definition) -> Settings:
    try:
        return Settings.model_validate(parse_object(definition.settings_json, "The batch's settings"))
    except ValidationError as error:
        raise invalid(f"The batch's settings: {describe_problem(error.errors()[0])}.") from error


def batches_of(session: Session, team: str) -> list[str]:
    return list(session.exec(select(col(BatchRow.id)).where(BatchRow.team == team)))


def delete_batch(session: Session, batch: str) -> bool:
    """False if there was nothing to delete. One that never ran may have imported corrections."""
    deleted = {
        table: session.connection().execute(table.delete().where(table.c.batch == batch)).rowcount
        for table in (RUNS, PARTS, STATUSES, CHOICES, CORRECTIONS, SNAPSHOTS)
    }
    had_run = session.connection().execute(BATCHES.delete().where(BATCHES.c.id == batch)).rowcount
    return bool(had_run or deleted[CORRECTIONS])
