"""SQLite or PostgreSQL behind one interface. A transaction is a plain function, run in a thread."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlmodel import Session
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from corral.common.config import Config
from corral.common.errors import unavailable

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 8
_BUSY_SECONDS = 30
_READERS_AWAITED_MILLISECONDS = 100  # how long emptying the log waits for readers; it blocks writers


@retry(  # SQLite's busy timeout does not cover the switch to WAL
    retry=retry_if_exception_type(sqlite3.OperationalError),
    stop=stop_after_delay(2),
    wait=wait_random(0.01, 0.1),
    reraise=True,
)
def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA secure_delete=ON")  # some builds would leave a deleted prompt in a free page


def open_engine(config: Config, sqlite_name: str) -> sa.Engine:
    # Without `hide_parameters`, a database error would log the prompt that was being stored.
    create = partial(sa.create_engine, hide_parameters=True)
    if config.database:
        return create(
            config.database, pool_size=_THREADS, pool_pre_ping=True, connect_args={"connect_timeout": 5}
        )
    url = sa.URL.create("sqlite", database=str(_private_file(config.state_dir / sqlite_name)))
    engine = create(url, pool_size=_THREADS + 1, connect_args={"timeout": _BUSY_SECONDS})
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _private_file(path: Path) -> Path:
    """Only its owner may read a database. SQLite gives the files that it adds the database's own mode."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                path.with_name(path.name + suffix).chmod(0o600)
    except OSError as error:
        cause = f"Cannot create {path.parent} and private files in it: {error.strerror}"
        raise unavailable(f"{cause}; set another `state_dir`.") from error
    return path


def _empty_log(session: Session) -> None:
    connection = session.connection()
    connection.exec_driver_sql(f"PRAGMA busy_timeout={_READERS_AWAITED_MILLISECONDS}")
    try:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}")


class Database:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._engine: sa.Engine | None = None
        self.is_sqlite = config.database is None
        self._readers = ThreadPoolExecutor(_THREADS, "database")
        # SQLite allows one writer at a time, and others would poll for its lock. A queue is quicker.
        self._writers = ThreadPoolExecutor(1, "database-writer") if self.is_sqlite else self._readers
        self._kept_sessions: dict[int, tuple[sa.Connection, Session]] = {}
        """On SQLite each thread keeps its own, since opening one costs more than a short transaction."""

    @property
    def engine(self) -> sa.Engine:
        """Made on first use, so that a service without tables needs no writable folder."""
        self._engine = self._engine or open_engine(self._config, "corral.db")
        return self._engine

    async def read(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._readers, "BEGIN", lambda session: work(session, *args, **kwargs))

    async def write(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Commits if `work` returns. Once begun, it goes on even if the caller is cancelled."""
        return await self._run(
            self._writers, "BEGIN IMMEDIATE", lambda session: work(session, *args, **kwargs)
        )

    async def empty_log(self) -> None:
        """SQLite's write-ahead log keeps old pages, with deleted text. A long read makes this do nothing."""
        if self.is_sqlite and self._engine:
            await self._run(self._writers, "", _empty_log)

    async def _run(self, threads: ThreadPoolExecutor, sqlite_begin: str, work: Callable[[Session], T]) -> T:
        engine = self.engine

        def transact() -> T:
            with self._session(engine) as session, session.begin():
                if self.is_sqlite and sqlite_begin:  # the driver would begin only at the first write
                    session.connection().exec_driver_sql(sqlite_begin)
                return work(session)

        try:
            return await asyncio.get_running_loop().run_in_executor(threads, transact)
        except (sa.exc.OperationalError, sa.exc.InterfaceError) as error:
            cause = str(error.orig).splitlines()[0]
            advice = "check `state_dir` and its disk" if self.is_sqlite else "check `database` and its server"
            raise unavailable(f"The database failed ({cause}); {advice}.") from error

    @contextmanager
    def _session(self, engine: sa.Engine) -> Iterator[Session]:
        if not self.is_sqlite:
            with Session(engine, expire_on_commit=False) as session:
                yield session
            return
        thread = threading.get_ident()
        if not (kept := self._kept_sessions.pop(thread, None)):
            kept = (connection := engine.connect()), Session(connection, expire_on_commit=False)
        connection, session = kept
        try:
            with session:
                yield session
        except BaseException:  # a commit that failed can leave its transaction open
            connection.close()
            raise
        self._kept_sessions[thread] = kept

    async def aclose(self) -> None:
        for threads in (self._writers, self._readers):
            await asyncio.to_thread(threads.shutdown)
        for connection, _ in self._kept_sessions.values():
            connection.close()
        if self._engine:
            self._engine.dispose()


def storable(text: str) -> str:
    """PostgreSQL refuses NUL in text. JSON text is safe as it is."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")
