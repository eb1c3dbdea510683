"""Deletes runs and sessions, on request or by age, with what other services hold of them."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta

from sqlmodel import Session, col, delete, exists, select

from corral.agent.responses.store import forget_user
from corral.agent.schedules.store import forget_ticks_before
from corral.agent.state.run import Run
from corral.agent.storage import journal, listings
from corral.agent.tables import RunRow, SessionRow
from corral.api.v1.broker_pb2 import EraseRunsRequest
from corral.api.v1.calls_pb2 import ErasePromptsRequest
from corral.api.v1.checkpoint_pb2 import ForgetSaltsRequest
from corral.common.errors import conflict
from corral.common.runtime import Runtime
from corral.common.sql import in_groups, select_among
from corral.common.tasks import keep_repeating
from corral.common.trust import Caller, acting_as

_AT_ONCE = 500
_SWEEP_SECONDS = 60


async def erase_run(runtime: Runtime, run: Run) -> None:
    if not run.ended:
        raise conflict(f"The run {run.id} has not ended; cancel it first.")
    if run.task.parent and not await runtime.database.read(journal.ended_among, run.lineage[:1]):
        raise conflict(
            f"The run {run.id} is a part of {run.lineage[0]}, which has not ended; cancel that first."
        )
    await _erase(runtime, run.team, [run.id])


async def erase_session(runtime: Runtime, team: str, name: str) -> None:
    ends = await runtime.database.read(listings.ends_in_session, team, name)
    if going := [run_id for run_id, ended_at in ends.items() if ended_at is None]:
        raise conflict(f"The run {going[0]} of this session has not ended; cancel it first.")
    await _erase(runtime, team, list(ends))


async def erase_user(
    runtime: Runtime, team: str, user: str, cancel: Callable[[str, str], Awaitable[object]]
) -> int:
    """A session goes whole, also the runs from before it had a user. Returns how many runs went."""
    await runtime.database.write(forget_user, team, user)
    deleted = 0
    while found := await runtime.database.read(_of_user, team, user):
        for run_id in (run_id for run_id, ended_at in found if ended_at is None):
            await cancel(run_id, team)
        deleted += await _erase(runtime, team, [run_id for run_id, _ in found])
    await runtime.peers.gateway.ErasePrompts(ErasePromptsRequest(user=user))
    return deleted


def _of_user(db: Session, team: str, user: str) -> list[tuple[str, datetime | None]]:
    """The newest first, so that no run that waits in a session starts because those before it have gone."""
    # No index fits `column || ''`. With the parent's or the id's, SQLite would walk all the team's runs.
    runs = select(RunRow.id, RunRow.ended_at).where(RunRow.team == team, col(RunRow.parent) + "" == "")
    runs = runs.order_by((col(RunRow.id) + "").desc()).limit(_AT_ONCE)
    sessions = select(SessionRow.name).filter_by(team=team, user=user)
    own = db.exec(runs.filter_by(user=user)).all()
    return list(own or db.exec(runs.where(col(RunRow.session).in_(sessions))))


async def erase_old(runtime: Runtime) -> None:
    if (days := runtime.config.agent.keep_days) is None:
        return
    moment = datetime.now(UTC) - timedelta(days=days)
    await runtime.database.write(forget_ticks_before, moment)
    while old := await runtime.database.read(_older_than, moment):
        for team, run_ids in old.items():
            await _erase(runtime, team, run_ids)


async def keep_erasing_old(runtime: Runtime) -> None:
    await keep_repeating(lambda: erase_old(runtime), _SWEEP_SECONDS)


async def _erase(runtime: Runtime, team: str, run_ids: Sequence[str]) -> int:
    """Deletes what refers to a run before the run, descendants included, so a failure can be retried."""
    run_ids = await runtime.database.read(_with_descendants, team, run_ids)
    for some in in_groups(reversed(run_ids), _AT_ONCE):
        with acting_as(Caller(team)):
            await runtime.peers.checkpoint.ForgetSalts(ForgetSaltsRequest(salts=some))
            await runtime.peers.broker.EraseRuns(EraseRunsRequest(run_ids=some))
            await runtime.peers.gateway.ErasePrompts(ErasePromptsRequest(run_ids=some))
        await runtime.database.write(_delete, team, some)
    return len(run_ids)


def _with_descendants(db: Session, team: str, run_ids: Sequence[str]) -> list[str]:
    found, level = list(run_ids), run_ids
    children = select(RunRow.id).filter_by(team=team)
    while level := [child for (child,) in select_among(db, children, col(RunRow.parent), level)]:
        found += level
    return found


def _delete(db: Session, team: str, run_ids: Sequence[str]) -> None:
    deleted = delete(RunRow).where(col(RunRow.id).in_(run_ids)).returning(col(RunRow.session))
    names = set(db.exec(deleted).scalars()) - {""}
    touched = (col(SessionRow.team) == team) & col(SessionRow.name).in_(names)
    db.exec(select(SessionRow).where(touched).with_for_update()).all()  # lets a run that is joining finish
    has_runs = exists().where(col(RunRow.team) == team, col(RunRow.session) == col(SessionRow.name))
    db.exec(delete(SessionRow).where(touched, ~has_runs))


def _older_than(db: Session, moment: datetime) -> dict[str, list[str]]:
    """A session that is still in use keeps the runs that its prompt is made from."""
    in_use = exists().where(
        col(SessionRow.team) == col(RunRow.team),
        col(SessionRow.name) == col(RunRow.session),
        col(SessionRow.updated_at) >= moment,
        col(SessionRow.first_turn_in_prompt) <= col(RunRow.turn),
    )
    old = select(RunRow.team, RunRow.id).filter_by(parent="")
    old = old.where(col(RunRow.ended_at) < moment, ~in_use).limit(_AT_ONCE)
    by_team = defaultdict(list)
    for team, run_id in db.exec(old):
        by_team[team].append(run_id)
    return by_team
