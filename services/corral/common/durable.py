"""Work that outlives its process, on DBOS.

A service's own rows are the record. A workflow holds only a key, and calls the service's handler, which
carries on from those rows. So a handler must be safe to start again, even in two processes at once.
"""

import asyncio
import contextvars
import logging
import uuid
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
import structlog
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from dbos import error as dbos_errors
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, col, delete, update

from corral.api.errors import Code, CorralError
from corral.common.config import Config
from corral.common.database import Database, open_engine
from corral.common.errors import unavailable
from corral.common.sql import insert
from corral.common.tables import CrashCountRow, ExecutorRow
from corral.common.tasks import cancel_all, in_background

Handler = Callable[[str], Coroutine[Any, Any, None]]

_HEARTBEAT_SECONDS = 3.0
_LEASE = timedelta(seconds=15)
_RECORD_SECONDS = 10
# Work is blamed and given up once this many processes in a row have died soon after starting it.
_MOST_CRASHES = 8
_SURVIVED_SECONDS = 30
# DBOS leaves work of another version alone, and its default version changes with the source.
_APPLICATION_VERSION = "1"

log = structlog.get_logger()


class Queue:
    """One service's durable work."""

    def __init__(self, name: str, executor: str, database: Database) -> None:
        self.name, self._database = name, database
        self.executor = executor
        """This process, as `is_alive` knows it."""
        self._handler: asyncio.Future[tuple[Handler, Handler]] = asyncio.get_running_loop().create_future()
        self._starting: dict[asyncio.Event, str] = {}
        self._tasks: dict[asyncio.Task[None], str] = {}
        self._stopping = False

        @DBOS.workflow(name=name, max_recovery_attempts=None)
        async def workflow(key: str) -> None:
            await self._work(key, is_taken_over=executor not in (DBOS.workflow_id or ""))

        self._workflow = workflow

    @asynccontextmanager
    async def handled_by(self, handler: Handler, give_up: Handler) -> AsyncIterator[None]:
        """Work that is under way when the block ends stays pending, for a restart or another replica.

        `give_up` gets the work that keeps ending its process, and must mark it as failed.
        """
        self._handler.set_result((handler, give_up))
        try:
            yield
        finally:
            self._stopping = True
            await cancel_all(self._tasks)

    @asynccontextmanager
    async def starting(self, key: str) -> AsyncIterator[None]:
        """Store the work's rows in this block; the handler starts after it, in this process.

        The workflow is recorded first, so a crash leaves no rows that nobody will work on. It can leave a
        workflow without rows, which the handler must take as nothing to do.
        """
        stored = asyncio.Event()
        self._starting[stored] = key
        try:
            await self.start(key)
            yield
        finally:
            del self._starting[stored]
            stored.set()

    async def start(self, key: str) -> None:
        """For work whose rows are stored already."""
        try:
            with SetWorkflowID(f"{key}:{self.executor}:{uuid.uuid4().hex}"):
                async with asyncio.timeout(_RECORD_SECONDS):  # DBOS would wait for the database for ever
                    await DBOS.start_workflow_async(self._workflow, key)
        except (TimeoutError, DBAPIError) as error:
            cause = str(getattr(error, "orig", "no answer")).splitlines()[0]
            raise unavailable(f"The database failed ({cause}); check it and its disk.") from error

    def interrupt(self, key: str) -> None:
        """Cancels this process's handler for the key, for good."""
        for task, its_key in self._tasks.items():
            if its_key == key:
                task.cancel()

    async def _work(self, key: str, *, is_taken_over: bool) -> None:
        handler, give_up = await asyncio.shield(self._handler)
        for stored in [event for event, its_key in self._starting.items() if its_key == key]:
            await stored.wait()
        while earlier := [
            task for task, its_key in self._tasks.items() if its_key == key and not task.done()
        ]:
            await asyncio.wait(earlier)  # a process works on a key once at a time
        if not self._stopping:
            # An empty context, so that it inherits neither the starting RPC's deadline nor DBOS's state.
            work = self._resume(key, handler, give_up) if is_taken_over else handler(key)
            task = asyncio.create_task(work, context=contextvars.Context())
            self._tasks[task] = key
            await asyncio.wait([task])
            del self._tasks[task]
            if not task.cancelled():
                return task.result()
        if self._stopping:
            raise asyncio.CancelledError  # DBOS records no outcome for it
        return None

    async def _resume(self, key: str, handler: Handler, give_up: Handler) -> None:
        """Counts a crash ahead of the work, and deletes the count unless this process dies soon too."""
        crashes = 0
        with suppress(CorralError):  # the handler waits for the database
            crashes = await self._database.write(_count_crash, key)
        try:
            async with in_background(self._forget_crashes(key, after=_SURVIVED_SECONDS)):
                await (give_up if crashes >= _MOST_CRASHES else handler)(key)
        finally:
            await self._forget_crashes(key)

    async def _forget_crashes(self, key: str, after: float = 0) -> None:
        await asyncio.sleep(after)
        with suppress(CorralError):
            await self._database.write(_delete_crash_count, key)


def _count_crash(session: Session, key: str) -> int:
    first = insert(session, CrashCountRow).values(key=key, crashes=1)
    counted = first.on_conflict_do_update(index_elements=["key"], set_={"crashes": CrashCountRow.crashes + 1})
    return int(session.exec(counted.returning(col(CrashCountRow.crashes))).scalar_one())


def _delete_crash_count(session: Session, key: str) -> None:
    session.exec(delete(CrashCountRow).where(col(CrashCountRow.key) == key))


def kept_crashing() -> CorralError:
    cause = f"corral went down {_MOST_CRASHES} times in a row while it worked on this, so it was given up"
    return CorralError(Code.ABORTED, f"{cause}; see the server's log and its memory limit.")


def _renew_lease(session: Session, executor: str, until: datetime) -> None:
    session.merge(ExecutorRow(id=executor, alive_until=until, taken_over=False))


def is_alive(session: Session, executor: str | None) -> bool:
    row = session.get(ExecutorRow, executor) if executor else None
    return row is not None and not row.taken_over and row.alive_until >= datetime.now(UTC)


def _claim_dead(session: Session, now: datetime) -> list[str]:
    """Gives the executors whose lease has run out, and extends it so that no other process takes over too."""
    dead = col(ExecutorRow.alive_until) < now
    claim = update(ExecutorRow).where(dead).values(alive_until=now + _LEASE, taken_over=True)
    return list(session.exec(claim.returning(col(ExecutorRow.id))).scalars())


def _forget(session: Session, executors: list[str]) -> None:
    session.exec(delete(ExecutorRow).where(col(ExecutorRow.id).in_(executors), col(ExecutorRow.taken_over)))


async def _take_over_from_dead(database: Database, listened_to: Sequence[str]) -> None:
    if not (dead := await database.write(_claim_dead, datetime.now(UTC))):
        return
    orphans = await DBOS.list_workflows_async(status="PENDING", executor_id=dead, load_input=False)
    for name in {orphan.name for orphan in orphans}:
        # `recover_workflows` would use a queue that every process listens to, whatever it hosts.
        ids = [orphan.workflow_id for orphan in orphans if orphan.name == name]
        await DBOS.resume_workflows_async(ids, queue_name=name)
        log.info("took over work", service=name, count=len(ids))
        if name in listened_to:
            DBOS.wake_queue(name)
    await database.write(_forget, dead)


async def _delete_finished() -> None:
    finished = await DBOS.list_workflows_async(
        status=["SUCCESS", "ERROR"], load_input=False, load_output=False, limit=1000
    )
    if finished:
        await DBOS.delete_workflows_async([workflow.workflow_id for workflow in finished])


async def _send_heartbeats(database: Database, executor: str, listened_to: Sequence[str]) -> None:
    beats_to_skip = 0
    while True:
        try:
            await database.write(_renew_lease, executor, datetime.now(UTC) + _LEASE)
            if beats_to_skip:  # an outage expires every lease, so live processes get time to renew
                beats_to_skip -= 1
            elif listened_to:
                await _take_over_from_dead(database, listened_to)
                await _delete_finished()
        except Exception as error:  # the database may be away; the next beat tries again
            beats_to_skip = 2
            log.warning("heartbeat failed", cause=str(error))
        await asyncio.sleep(_HEARTBEAT_SECONDS)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A missing workflow is no error: while this process was paused, others may have finished it."""
    return not (record.exc_info and isinstance(record.exc_info[1], dbos_errors.DBOSNonExistentWorkflowError))


def _refuse_to_connect(*_: object) -> None:
    """DBOS's threads try a database that is away for ever, and would keep the process from ending."""
    raise RuntimeError("corral is stopping")


@asynccontextmanager
async def open_queues(
    config: Config, database: Database, names: Sequence[str], *, own_work_only: bool
) -> AsyncIterator[dict[str, Queue]]:
    """DBOS is global, so a process has one of these open at a time."""
    executor = uuid.uuid4().hex
    listened_to = [] if own_work_only else list(names)
    await database.write(_renew_lease, executor, datetime.now(UTC) + _LEASE)
    engine = open_engine(config, "workflows.db")
    # With a handler of its own, DBOS adds none, and its lines reach ours.
    logging.getLogger("dbos").handlers = [logging.NullHandler()]
    logging.getLogger("dbos").addFilter(_is_worth_logging)
    DBOS(
        config={
            "name": "corral",
            "system_database_url": engine.url.render_as_string(hide_password=False),
            "system_database_engine": engine,
            "executor_id": executor,
            "application_version": _APPLICATION_VERSION,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": 0.1,  # shutting down waits for one of these
            "log_level": "ERROR",
        }
    )
    try:
        queues = {name: Queue(name, executor, database) for name in names}
        DBOS.listen_queues(listened_to)
        DBOS.launch()
        for name in names:
            await DBOS.register_queue_async(name)
        async with in_background(_send_heartbeats(database, executor, listened_to)):
            yield queues
    finally:
        sa.event.listen(engine, "do_connect", _refuse_to_connect)
        DBOS.destroy(destroy_registry=True)
        engine.dispose()
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())  # DBOS had put in its own
        with suppress(CorralError):  # then the lease runs out by itself
            await database.write(_renew_lease, executor, datetime.now(UTC))
