"""Reads and writes schedules and their ticks. Each public function is one transaction."""

from collections.abc import Mapping
from datetime import datetime

from sqlmodel import Session, col, delete, func, select, update

from corral.agent.schedules.timing import outcome_of, same_timing, ticks_after
from corral.agent.state.run import Run
from corral.agent.storage import journal
from corral.agent.tables import DeliveryRow, RunRow, ScheduleRow, TickRow
from corral.api.schedules import ScheduleSettings
from corral.common.config.schedules import ConfiguredSchedule
from corral.common.database import storable
from corral.common.errors import conflict, invalid, not_found
from corral.common.names import sortable_id
from corral.common.sql import add_missing, table_of

_MOST_PER_TEAM = 1000
_IN_CONFIG = "The schedule '{}' is in the config; change it there."


def settings_of(row: ScheduleRow) -> ScheduleSettings:
    return ScheduleSettings.model_validate_json(row.settings_json)


def of_team(db: Session, team: str) -> list[ScheduleRow]:
    return list(db.exec(select(ScheduleRow).filter_by(team=team).order_by(ScheduleRow.name)))


def named(db: Session, team: str, name: str, *, lock: bool = False) -> ScheduleRow:
    if not (row := db.get(ScheduleRow, (team, storable(name)), with_for_update=lock or None)):
        raise not_found(f"There is no schedule '{name[:80]}'; `corral schedules` lists them.")
    return row


def due(db: Session, now: datetime) -> list[ScheduleRow]:
    query = select(ScheduleRow).where(col(ScheduleRow.next_at) <= now)
    return list(db.exec(query.order_by(col(ScheduleRow.next_at))))


def put(db: Session, team: str, name: str, settings: ScheduleSettings, now: datetime) -> ScheduleRow:
    row = _save(db, team, name, settings, now)
    if row.in_config:
        raise conflict(_IN_CONFIG.format(name))
    if db.exec(select(func.count()).where(ScheduleRow.team == team)).one() > _MOST_PER_TEAM:
        raise invalid(f"A team may have {_MOST_PER_TEAM:,} schedules; delete one first.")
    return row


def follow_config(db: Session, configured: Mapping[str, ConfiguredSchedule], now: datetime) -> None:
    for name, settings in sorted(configured.items()):
        _save(db, settings.team, name, settings, now).in_config = True


def drop_unconfigured(db: Session, configured: Mapping[str, ConfiguredSchedule]) -> None:
    """Deletes the schedules that have left the config. Their ticks stay, in case they come back."""
    for row in db.exec(select(ScheduleRow).filter_by(in_config=True).with_for_update()).all():
        if row.name not in configured or configured[row.name].team != row.team:
            db.delete(row)


def _save(db: Session, team: str, name: str, settings: ScheduleSettings, now: datetime) -> ScheduleRow:
    text, first = (
        settings.model_dump_json(exclude={"team"}, exclude_none=True),
        next(ticks_after(settings, now)),
    )
    new = ScheduleRow(team=team, name=name, settings_json=text, in_config=False, next_at=first)
    add_missing(db, table_of(ScheduleRow), [new.model_dump()])
    row = named(db, team, name, lock=True)
    if row.next_at and not same_timing(settings_of(row), settings):
        row.next_at = first
    row.settings_json = text
    return row


def remove(db: Session, team: str, name: str) -> None:
    if (row := named(db, team, name, lock=True)).in_config:
        raise conflict(_IN_CONFIG.format(name))
    db.delete(row)
    db.exec(delete(TickRow).filter_by(team=team, schedule=name))


def pause(db: Session, team: str, name: str, now: datetime, *, paused: bool) -> ScheduleRow:
    row = named(db, team, name, lock=True)
    row.next_at = None if paused else row.next_at or next(ticks_after(settings_of(row), now))
    return row


def take_tick(
    db: Session, row: ScheduleRow, now: datetime, run: Run | str, owner: str, most_queued: int
) -> TickRow | None:
    """Stores the tick with its run, or with why there can be none. None if another replica had it."""
    settings, due_at = settings_of(row), row.next_at or now
    unchanged = update(ScheduleRow).filter_by(**row.model_dump())
    if not db.exec(unchanged.values(next_at=next(ticks_after(settings, now, due_at)))).rowcount:
        return None
    going = select(RunRow.id).filter_by(team=row.team, schedule=row.name, ended_at=None)
    outcome = outcome_of(settings, now - due_at, is_busy=bool(db.exec(going.limit(1)).first()))
    tick = TickRow(id=sortable_id(), team=row.team, schedule=row.name, at=due_at, outcome=outcome)
    if outcome == "started" and isinstance(run, str):
        tick.outcome, tick.detail = "failed", run
    elif outcome == "started" and isinstance(run, Run):
        _start(db, tick, run, owner, most_queued)
    db.add(tick)
    return tick


def put_off(db: Session, row: ScheduleRow, until: datetime, cause: str) -> bool:
    """Records a failed tick without reading the schedule's settings. False if another replica had it."""
    if not db.exec(update(ScheduleRow).filter_by(**row.model_dump()).values(next_at=until)).rowcount:
        return False
    at = row.next_at or until
    db.add(TickRow(id=sortable_id(), team=row.team, schedule=row.name, at=at, outcome="failed", detail=cause))
    return True


def tick_by_hand(db: Session, row: ScheduleRow, run: Run, owner: str, most_queued: int) -> Run:
    """If an earlier run has the same idempotency key, it gives that one, and adds no tick."""
    tick = TickRow(id=sortable_id(), team=row.team, schedule=row.name, at=run.created_at, outcome="manual")
    if (stored := _start(db, tick, run, owner, most_queued)).id == run.id:
        db.add(tick)
    return stored


def _start(db: Session, tick: TickRow, run: Run, owner: str, most_queued: int) -> Run:
    stored = journal.create(db, run, owner, most_queued)
    tick.run_id = stored.id
    if run.task.webhook and stored.id == run.id:
        tick.delivery, db.get_one(DeliveryRow, run.id).tick_id = "pending", tick.id
    return stored


def ticks(db: Session, team: str, name: str, before: str, limit: int) -> list[tuple[TickRow, str | None]]:
    """A page of the schedule's ticks, newest first, each with its run's status."""
    named(db, team, name)
    query = select(TickRow, RunRow.status).outerjoin(RunRow, col(RunRow.id) == TickRow.run_id)
    query = query.where(TickRow.team == team, TickRow.schedule == name)
    if before:
        query = query.where(TickRow.id < storable(before))
    return list(db.exec(query.order_by(col(TickRow.id).desc()).limit(limit)))


def forget_ticks_before(db: Session, moment: datetime) -> None:
    db.exec(delete(TickRow).where(col(TickRow.at) < moment, col(TickRow.delivery) != "pending"))
