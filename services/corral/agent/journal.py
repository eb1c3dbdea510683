"""Writes runs and their steps, and reads them back. Each function is one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session, col, select, update

from corral.agent.approvals import binds_session
from corral.agent.records import STEP, ApprovalRequest, Compacted, Decision, Ended, Routed, Said, Step, Task
from corral.agent.run import Run, Tally
from corral.agent.tables import RunRow, SessionRow, StepRow
from corral.api.errors import Code, CorralError
from corral.common.durable import is_alive
from corral.common.jsontext import to_json
from corral.common.sql import add_if_missing, insert, select_among, table_of

_RUNS, _STEPS = table_of(RunRow), table_of(StepRow)
_INSERT_STEP = _STEPS.insert()
_ADVANCE = _RUNS.update().where(
    _RUNS.c.id == sa.bindparam("run_id"), _RUNS.c.step_count == sa.bindparam("known_steps")
)
_ADVANCE_AS_OWNER = _ADVANCE.where(_RUNS.c.owner == sa.bindparam("known_owner"))


class OvertakenError(Exception):
    """Another process has taken the run or stored this step, or the run was cancelled or deleted."""


def create(db: Session, run: Run, owner: str | None, most_queued: int) -> Run:
    """Returns the run with its turn in its session, or the earlier one that has its idempotency key."""
    row = {
        "id": run.id,
        "team": run.team,
        "session": run.session,
        "turn": 0,
        "binds_session": False,
        "schedule": run.task.schedule,
        "idempotency_key": run.idempotency_key or None,
        "background": run.background,
        "task_json": run.task.model_dump_json(exclude_defaults=True),
        "status": "running",
        "tally_json": Tally().model_dump_json(exclude_defaults=True),
        "step_count": 0,
        "owner": owner,
        "created_at": run.created_at,
    }
    if not add_if_missing(db, _RUNS, row):
        return _with_same_key(db, run)
    if run.session:
        run = replace(run, turn=_take_turn(db, run))
        _check_queue(db, run, most_queued)
        db.connection().execute(_ADVANCE, {"run_id": run.id, "known_steps": 0, "turn": run.turn})
    return run


def _with_same_key(db: Session, run: Run) -> Run:
    keyed = select(RunRow).where(RunRow.team == run.team, RunRow.idempotency_key == run.idempotency_key)
    first = run_of(db.exec(keyed).one())
    # The config's limits are part of a task, and may have changed since.
    incidental = {"max_seconds", "max_steps", "max_tokens", "traceparent"}
    asked = [(each.session, each.task.model_dump(exclude=incidental)) for each in (first, run)]
    if asked[0] != asked[1]:
        message = f"This idempotency key started {first.id}, which has another task; use a new key."
        raise CorralError(Code.ALREADY_EXISTS, message)
    return first.after(steps_from(db, first.id, 0))


def _take_turn(db: Session, run: Run) -> int:
    first = SessionRow(
        team=run.team,
        name=run.session,
        turns=1,
        first_turn_in_prompt=0,
        created_at=run.created_at,
        updated_at=run.created_at,
    )
    statement = (
        insert(db, SessionRow)
        .values(first.model_dump())
        .on_conflict_do_update(
            index_elements=["team", "name"],
            set_={"turns": SessionRow.turns + 1, "updated_at": run.created_at},
        )
    )
    return int(db.exec(statement.returning(col(SessionRow.turns))).scalar_one()) - 1


def _check_queue(db: Session, run: Run, most_queued: int) -> None:
    """Taking its turn has locked the session's row, so two replicas cannot both take the last place."""
    unfinished = select(sa.func.count()).select_from(RunRow).where(*_unfinished_in_session(run))
    if run.turn > most_queued and db.exec(unfinished).one() - 1 > most_queued:
        advice = "let them end, cancel some, or raise `agent.max_queued_runs`"
        message = f"{most_queued} runs already wait in the session '{run.session}'; {advice}."
        raise CorralError(Code.RESOURCE_EXHAUSTED, message, {"reason": "session_full", "retry-after": "5"})


def _unfinished_in_session(run: Run) -> list[sa.ColumnElement[bool]]:
    return [col(RunRow.team) == run.team, col(RunRow.session) == run.session, col(RunRow.ended_at).is_(None)]


def claim(db: Session, run_id: str, owner: str, now: datetime) -> tuple[Run | None, bool]:
    """The run if there is work to do on it, and whether that is now this owner's."""
    row = db.get(RunRow, run_id, with_for_update=True)
    if row is None or not _has_work(row, now):
        return None, False
    if row.owner != owner and is_alive(db, row.owner):
        return run_of(row), False
    row.owner = owner
    return run_of(row).after(steps_from(db, run_id, 0)), True


def _has_work(row: RunRow, now: datetime) -> bool:
    return row.status == "running" or (row.wake_at is not None and row.wake_at <= now)


def is_abandoned(db: Session, run_id: str, now: datetime) -> bool:
    row = db.get(RunRow, run_id)
    return row is not None and _has_work(row, now) and not is_alive(db, row.owner)


def append(db: Session, run: Run, steps: Sequence[Step], owner: str | None) -> Run:
    """Sending the same steps again succeeds. A cancel or a decision comes from no owner."""
    after, texts = run.after(steps), [_encode(step) for step in steps]
    changes = {"run_id": run.id, "known_steps": len(run.steps), **_columns_after(after)}
    if owner:
        changes["known_owner"] = owner
    if not db.connection().execute(_ADVANCE_AS_OWNER if owner else _ADVANCE, changes).rowcount:
        if _texts_from(db, run.id, len(run.steps)) != texts:
            raise OvertakenError
        return after
    rows = [
        {"run_id": run.id, "position": len(run.steps) + offset, "kind": step.kind, "record_json": text}
        for offset, (step, text) in enumerate(zip(steps, texts, strict=True))
    ]
    db.connection().execute(_INSERT_STEP, rows)
    if isinstance(steps[-1], Compacted) and run.session:
        its_session = (col(SessionRow.team) == run.team) & (col(SessionRow.name) == run.session)
        first_turn, _ = steps[-1].memory.dropped_before
        db.exec(update(SessionRow).where(its_session).values(first_turn_in_prompt=first_turn))
    return after


def end_unread(db: Session, run_id: str, ending: Ended) -> None:
    """Ends a run without reading its steps, for when reading them is what fails."""
    row = db.get(RunRow, run_id, with_for_update=True)
    if row is None or row.ended_at:
        return
    db.add(StepRow(run_id=run_id, position=row.step_count, kind=ending.kind, record_json=_encode(ending)))
    tally = Tally(status=ending.status, error=ending.error, ended_at=ending.at)
    row.status, row.ended_at, row.wake_at = ending.status, ending.at, None
    row.tally_json = tally.model_dump_json(exclude_defaults=True)
    row.step_count += 1
    row.binds_session = False  # later runs must not read it either


def insert_before_end(db: Session, run_id: str, index: int, said: Said) -> None:
    """Only if the run was cancelled at this very step. Its end moves up by one."""
    row = db.get(RunRow, run_id, with_for_update=True)
    if row is None or row.status != "cancelled" or row.step_count != index + 1:
        return
    *steps, ending = steps_from(db, run_id, 0)
    db.connection().execute(_STEPS.delete().where(_STEPS.c.run_id == run_id, _STEPS.c.position == index))
    db.connection().execute(_ADVANCE, {"run_id": run_id, "known_steps": index + 1, "step_count": index})
    append(
        db, run_of(row).after(steps), [said, ending.model_copy(update={"output": said.text.strip()})], None
    )


def _columns_after(run: Run) -> dict[str, Any]:
    columns: dict[str, Any] = {"step_count": len(run.steps)}
    if isinstance(run.steps[-1], Routed | ApprovalRequest | Decision | Ended):
        tally = run.tally()
        columns["tally_json"] = tally.model_dump_json(exclude_defaults=True)
        columns |= {"status": tally.status, "ended_at": tally.ended_at, "wake_at": None}
        columns["binds_session"] = binds_session(run)
    if request := run.awaited:
        columns |= {"wake_at": request.expires_at, "background": True, "owner": None}
    return columns


def _encode(step: Step) -> str:
    return to_json({"kind": step.kind, **step.model_dump(mode="json", exclude_defaults=True)})


def load(db: Session, run_id: str) -> Run | None:
    row = db.get(RunRow, run_id)
    return run_of(row).after(steps_from(db, run_id, 0)) if row else None


def catch_up(db: Session, run: Run) -> Run | None:
    """Reads only the steps that `run` lacks."""
    steps = steps_from(db, run.id, len(run.steps))
    exists = bool(steps) or db.get(RunRow, run.id) is not None
    return run.after(steps) if exists else None


def steps_from(db: Session, run_id: str, first: int) -> list[Step]:
    return [STEP.validate_json(text) for text in _texts_from(db, run_id, first)]


def _texts_from(db: Session, run_id: str, first: int) -> list[str]:
    query = select(StepRow.record_json).where(StepRow.run_id == run_id, StepRow.position >= first)
    return list(db.exec(query.order_by(col(StepRow.position))))


def steps_by_run(db: Session, run_ids: Sequence[str]) -> dict[str, list[Step]]:
    steps: dict[str, list[Step]] = defaultdict(list)
    query = select(StepRow.run_id, StepRow.record_json).where(col(StepRow.run_id).in_(run_ids))
    for run_id, text in db.exec(query.order_by(col(StepRow.position))):
        steps[run_id].append(STEP.validate_json(text))
    return steps


def earlier_runs(db: Session, run: Run) -> list[Run] | None:
    """The runs of its session that are still in the prompt or bind it, oldest first. None until all ended."""
    is_earlier = col(RunRow.turn) < run.turn
    if db.exec(select(RunRow.id).where(*_unfinished_in_session(run), is_earlier).limit(1)).first():
        return None
    session = db.get(SessionRow, (run.team, run.session))
    first = session.first_turn_in_prompt if session else 0
    query = select(RunRow).filter_by(team=run.team, session=run.session)
    rows = list(db.exec(query.where(col(RunRow.turn) >= first, is_earlier)))
    if first:
        rows += [row for row in db.exec(query.filter_by(binds_session=True)) if row.turn < first]
    rows.sort(key=lambda row: row.turn)
    steps = steps_by_run(db, [row.id for row in rows])
    return [run_of(row).after(steps[row.id]) for row in rows]


def ended_among(db: Session, run_ids: Sequence[str]) -> set[str]:
    going = select(RunRow.id).where(col(RunRow.id).in_(run_ids), col(RunRow.ended_at).is_(None))
    return set(run_ids) - set(db.exec(going))


def step_counts(db: Session, run_ids: Sequence[str]) -> dict[str, int]:
    return dict(select_among(db, sa.select(_RUNS.c.id, _RUNS.c.step_count), _RUNS.c.id, run_ids))


def with_expired_request(db: Session, now: datetime) -> list[str]:
    return list(db.exec(select(RunRow.id).where(col(RunRow.wake_at) <= now).limit(100)))


def run_of(row: RunRow) -> Run:
    task, key = Task.model_validate_json(row.task_json), row.idempotency_key or ""
    return Run(row.id, row.team, task, row.created_at, row.session, row.turn, row.background, key)
