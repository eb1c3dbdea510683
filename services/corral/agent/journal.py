"""Writes runs and their steps, and reads them back. Each function is one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.exc import IntegrityError
from sqlmodel import Session, col, select, update

from corral.agent.records import STEP, Compacted, Ended, Routed, Step, Task
from corral.agent.run import Run, Tally
from corral.agent.tables import RunRow, SessionRow, StepRow
from corral.common.database import insert
from corral.common.jsontext import to_json


class OvertakenError(Exception):
    """Another process has stored this step, or the run was cancelled or deleted."""


def create(db: Session, run: Run) -> Run:
    """Returns the run with its turn in its session."""
    if run.session:
        run = replace(run, turn=_take_turn(db, run))
    db.add(
        RunRow(
            id=run.id,
            team=run.team,
            session=run.session,
            turn=run.turn,
            background=run.background,
            task_json=run.task.model_dump_json(exclude_defaults=True),
            status="running",
            tally_json=Tally().model_dump_json(exclude_defaults=True),
            created_at=run.created_at,
        )
    )
    return run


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


def append(db: Session, run: Run, steps: Sequence[Step]) -> Run:
    rows = [
        {"run_id": run.id, "position": position, "kind": step.kind, "record_json": _encode(step)}
        for position, step in enumerate(steps, len(run.steps))
    ]
    try:
        db.connection().execute(_INSERT_STEP, rows)
    except IntegrityError as error:
        raise OvertakenError from error
    run = run.after(steps)
    if isinstance(steps[-1], Routed | Ended):
        tally = run.tally()
        totals = {"status": tally.status, "tally_json": tally.model_dump_json(exclude_defaults=True)}
        db.exec(update(RunRow).where(col(RunRow.id) == run.id).values(totals))
    if isinstance(steps[-1], Compacted) and run.session:
        its_session = (col(SessionRow.team) == run.team) & (col(SessionRow.name) == run.session)
        first_turn, _ = steps[-1].memory.dropped_before
        db.exec(update(SessionRow).where(its_session).values(first_turn_in_prompt=first_turn))
    return run


_INSERT_STEP = StepRow.metadata.tables["agent_steps"].insert()


def _encode(step: Step) -> str:
    return to_json({"kind": step.kind, **step.model_dump(mode="json", exclude_defaults=True)})


def load(db: Session, run_id: str) -> Run | None:
    row = db.get(RunRow, run_id)
    query = select(StepRow.record_json).where(StepRow.run_id == run_id).order_by(col(StepRow.position))
    return run_of(row).after([STEP.validate_json(text) for text in db.exec(query)]) if row else None


def earlier_runs(db: Session, run: Run) -> list[Run]:
    """The runs of its session that are still in the prompt, oldest first."""
    session = db.get(SessionRow, (run.team, run.session))
    in_prompt = (
        col(RunRow.team) == run.team,
        col(RunRow.session) == run.session,
        col(RunRow.turn).between(session.first_turn_in_prompt if session else 0, run.turn - 1),
    )
    steps: dict[str, list[Step]] = defaultdict(list)
    query = select(StepRow.run_id, StepRow.record_json).join(RunRow).where(*in_prompt)
    for run_id, text in db.exec(query.order_by(col(StepRow.position))):
        steps[run_id].append(STEP.validate_json(text))
    rows = db.exec(select(RunRow).where(*in_prompt).order_by(col(RunRow.turn)))
    return [run_of(row).after(steps[row.id]) for row in rows]


def not_running(db: Session, run_ids: Sequence[str]) -> set[str]:
    running = select(RunRow.id).where(col(RunRow.id).in_(run_ids), RunRow.status == "running")
    return set(run_ids) - set(db.exec(running))


def run_of(row: RunRow) -> Run:
    task = Task.model_validate_json(row.task_json)
    return Run(row.id, row.team, task, row.created_at, row.session, row.turn, row.background)
