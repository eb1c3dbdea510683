"""Writes runs and their steps, and reads them back. Each function is one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session, col, select, update

from corral.agent.state.approvals import binds_session
from corral.agent.state.records import (
    STEP,
    ApprovalRequest,
    Compacted,
    Decision,
    Ended,
    ModelReply,
    Remembered,
    ResultRequest,
    Routed,
    Step,
    Task,
)
from corral.agent.state.run import Run, Tally
from corral.agent.storage import attachments
from corral.agent.storage.search_terms import labels_of, words_of
from corral.agent.tables import DeliveryRow, RunRow, SessionRow, StepRow
from corral.api.errors import Code, CorralError
from corral.common.durable import is_alive
from corral.common.errors import conflict
from corral.common.jsontext import to_json
from corral.common.sql import add_if_missing, insert, select_among, table_of

_RUNS, _STEPS = table_of(RunRow), table_of(StepRow)
_MOST_IN_ONE_CONVERSATION = 10
_INSERT_STEP = _STEPS.insert()
_ADVANCE = _RUNS.update().where(
    _RUNS.c.id == sa.bindparam("run_id"), _RUNS.c.step_count == sa.bindparam("known_steps")
)
_ADVANCE_AS_OWNER = _ADVANCE.where(_RUNS.c.owner == sa.bindparam("known_owner"))


class OvertakenError(Exception):
    """Another process has taken the run or stored this step, or the run was cancelled or deleted."""


def create(db: Session, run: Run, owner: str | None, most_queued: int = 0) -> Run:
    """Returns the run with its ordinal in its session, or the earlier one that has its idempotency key."""
    task = run.task
    row = {
        "id": run.id,
        "team": run.team,
        "session": run.session,
        "turn": run.ordinal,
        "binds_session": False,
        "schedule": task.schedule,
        "user": task.user or "",
        "parent": task.parent.runs[-1] if task.parent else "",
        "conversation": task.conversation,
        "labels": labels_of(task.metadata or {}),
        "words": words_of(task.input),
        "idempotency_key": run.idempotency_key or None,
        "background": run.background,
        "status": "running",
        "tally_json": Tally().model_dump_json(exclude_defaults=True),
        "step_count": 0,
        "owner": owner,
        "created_at": run.created_at,
        **_columns_of(task),
    }
    if not add_if_missing(db, _RUNS, row):
        return _with_same_key(db, run)
    if run.session:
        run = replace(run, ordinal=_join_session(db, run))
        _check_queue(db, run, most_queued)
        db.connection().execute(_ADVANCE, {"run_id": run.id, "known_steps": 0, "turn": run.ordinal})
    if task.has_attachments:
        run = attachments.save(db, run)
    if task.webhook:
        db.add(DeliveryRow(run_id=run.id, team=run.team, webhook=task.webhook, deliver_at=run.created_at))
    return run


def _columns_of(task: Task) -> dict[str, str]:
    return {"task_json": task.model_dump_json(exclude_defaults=True), "agent": task.agent or ""}


def has_key_of(db: Session, run: Run) -> bool:
    keyed = select(RunRow.id).filter_by(team=run.team, idempotency_key=run.idempotency_key)
    return db.exec(keyed).first() is not None


def _with_same_key(db: Session, run: Run) -> Run:
    keyed = select(RunRow).where(RunRow.team == run.team, RunRow.idempotency_key == run.idempotency_key)
    first = run_of(db.exec(keyed).one())
    compared = "fingerprint" if first.task.fingerprint else "input"  # 0.1.0 stored none
    if (first.session, getattr(first.task, compared)) != (run.session, getattr(run.task, compared)):
        message = f"This idempotency key started {first.id}, which has another task; use a new key."
        raise CorralError(Code.ALREADY_EXISTS, message)
    return first.after(steps_from(db, first.id, 0))


def remembered(db: Session, team: str, session: str) -> Remembered:
    row = db.get(SessionRow, (team, session))
    return Remembered.model_validate(row, from_attributes=True) if row else Remembered()


def _join_session(db: Session, run: Run) -> int:
    named = run.task.remembered
    changes = named.model_dump() | {"updated_at": run.created_at}
    first = {"team": run.team, "name": run.session, "turns": 1, "first_turn_in_prompt": 0}
    user = sa.case((col(SessionRow.user) == "", named.user), else_=col(SessionRow.user))
    statement = (
        insert(db, SessionRow)
        .values(**first, **changes, created_at=run.created_at)
        .on_conflict_do_update(
            index_elements=["team", "name"], set_=changes | {"turns": SessionRow.turns + 1, "user": user}
        )
    )
    turns, its_user = db.exec(statement.returning(col(SessionRow.turns), col(SessionRow.user))).one()
    if named.user not in ("", its_user):
        raise conflict(f"The session '{run.session}' belongs to another `user`; give each person their own.")
    return int(turns) - 1


def _check_queue(db: Session, run: Run, most_queued: int) -> None:
    """Joining the session has locked the session's row, so two replicas cannot both take the last place."""
    unfinished = select(sa.func.count()).select_from(RunRow).where(*_unfinished_in_session(run))
    if run.ordinal > most_queued and db.exec(unfinished).one() - 1 > most_queued:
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
    return _whole(db, row), True


def claim_child(db: Session, run_id: str, parent_id: str, owner: str) -> Run:
    """A child is driven by whoever owns its parent."""
    parent = db.get(RunRow, parent_id, with_for_update=True)
    if parent is None or parent.owner != owner or parent.ended_at:
        raise OvertakenError
    row = db.get_one(RunRow, run_id, with_for_update=True)
    row.owner = owner
    return _whole(db, row)


def waiting_in(db: Session, team: str, conversation: str) -> list[Run]:
    """The newest runs that wait, of those on one conversation of a caller's."""
    query = select(RunRow).filter_by(team=team, conversation=conversation, status="waiting")
    return [
        _whole(db, row)
        for row in db.exec(query.order_by(col(RunRow.id).desc()).limit(_MOST_IN_ONE_CONVERSATION)).all()
    ]


def _whole(db: Session, row: RunRow) -> Run:
    return attachments.load(db, run_of(row).after(steps_from(db, row.id, 0)))


def _has_work(row: RunRow, now: datetime) -> bool:
    return row.status == "running" or (row.wake_at is not None and row.wake_at <= now)


def is_abandoned(db: Session, run_id: str, now: datetime) -> bool:
    row = db.get(RunRow, run_id)
    return row is not None and _has_work(row, now) and not is_alive(db, row.owner)


def append(db: Session, run: Run, steps: Sequence[Step], owner: str | None, child: Run | None = None) -> Run:
    """Sending the same steps again succeeds. A cancel, a decision or a caller's result comes from no owner.

    `child` is the run that one of the steps starts.
    """
    after, texts = run.after(steps), [_encode(step) for step in steps]
    changes = {
        "run_id": run.id,
        "known_steps": len(run.steps),
        **_columns_after(after, resumes=bool(run.awaited)),
    }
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
    if child:
        create(db, child, owner)
    if after.ended and run.task.has_attachments and not run.session:  # nothing would read them again
        attachments.drop(db, run.id)
    if isinstance(steps[-1], Compacted) and run.session:
        its_session = (col(SessionRow.team) == run.team) & (col(SessionRow.name) == run.session)
        first_turn, _ = steps[-1].memory.dropped_before
        db.exec(update(SessionRow).where(its_session).values(first_turn_in_prompt=first_turn))
    return after


def append_to_each(
    db: Session, additions: Sequence[tuple[Run, Sequence[Step]]], owner: str | None
) -> list[Run]:
    """To a run and its descendants, in that order. `owner` is the first one's."""
    return [append(db, run, steps, None if n else owner) for n, (run, steps) in enumerate(additions)]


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
    attachments.drop(db, run_id)
    for child_id in db.exec(select(RunRow.id).filter_by(team=row.team, parent=run_id, ended_at=None)).all():
        end_unread(db, child_id, ending)


def insert_before_end(db: Session, run_id: str, index: int, reply: ModelReply) -> None:
    """Adds a partial reply before the end of a run, if that was cancelled at step `index`."""
    row = db.get(RunRow, run_id, with_for_update=True)
    if row is None or row.status != "cancelled" or row.step_count != index + 1:
        return
    *steps, ending = steps_from(db, run_id, 0)
    db.connection().execute(_STEPS.delete().where(_STEPS.c.run_id == run_id, _STEPS.c.position == index))
    db.connection().execute(_ADVANCE, {"run_id": run_id, "known_steps": index + 1, "step_count": index})
    append(
        db, run_of(row).after(steps), [reply, ending.model_copy(update={"output": reply.text.strip()})], None
    )


def _columns_after(run: Run, *, resumes: bool) -> dict[str, Any]:
    columns: dict[str, Any] = {"step_count": len(run.steps)}
    if isinstance(run.steps[-1], Routed | ApprovalRequest | ResultRequest | Decision | Ended) or resumes:
        tally = run.tally()
        columns["tally_json"] = tally.model_dump_json(exclude_defaults=True)
        columns |= {"status": tally.status, "ended_at": tally.ended_at, "wake_at": None}
        columns["binds_session"] = binds_session(run)
    if isinstance(run.steps[-1], Routed) and run.steps[-1].route.agent:
        columns |= _columns_of(run.task)
    if request := run.awaited:  # a child is woken by its parent
        wake_at = None if run.task.parent else request.expires_at
        columns |= {"wake_at": wake_at, "background": True, "owner": None}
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


def earlier_runs(db: Session, run: Run, most_image_bytes: int) -> list[Run] | None:
    """The runs of its session that are still in the prompt or bind it, oldest first. None until all ended."""
    is_earlier = col(RunRow.turn) < run.ordinal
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
    runs = [run_of(row).after(steps[row.id]) for row in rows]
    return attachments.with_newest_images(db, runs, run, most_image_bytes)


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
