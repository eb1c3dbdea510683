"""A filter reads about as much as it finds, however many other runs the team has."""

from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from sqlmodel import Session

from corral.agent import erasing
from corral.agent.storage import journal, listings
from corral.agent.storage.listings import RunFilter
from corral.agent.tables import RunRow, SessionRow
from corral.common.migrations import upgrade

RUNS, NOW = 3000, datetime.now(UTC)
USUAL = {"schedule": "", "status": "succeeded", "agent": "desk", "user": "", "parent": "", "ended_at": NOW}
RARE = {"schedule": "digest", "user": "ann", "parent": "run_0", "status": "waiting"}


@pytest.fixture(scope="module")
def db():
    """The oldest runs each have one rare value. Every run has a session of its own."""
    with Session(engine := sa.create_engine("sqlite://")) as session:
        upgrade(session, "agent")
        rare = [{name: value} for name, value in RARE.items()]
        rest = {"turn": 0, "background": False, "task_json": "{}", "tally_json": "{}", "step_count": 0}
        runs = [
            {"id": f"run_{n:04}", "team": "t", "session": f"s{n:04}", "created_at": NOW}
            | rest
            | USUAL
            | (rare[n] if n < len(rare) else {})
            for n in range(RUNS)
        ]
        times = {"created_at": NOW, "updated_at": NOW, "turns": 1, "first_turn_in_prompt": 0}
        session.connection().execute(sa.insert(RunRow), runs)
        session.connection().execute(
            sa.insert(SessionRow), [{"team": "t", "name": r["session"]} | times for r in runs]
        )
        yield session
    engine.dispose()


def is_cheap(db, work):
    """Whether SQLite takes fewer steps for it than there are runs."""
    connection, rounds = db.connection().connection.driver_connection, []
    connection.set_progress_handler(lambda: rounds.append(1), 100)
    try:
        work()
    finally:
        connection.set_progress_handler(None, 0)
    return 100 * len(rounds) < RUNS


@pytest.mark.parametrize("name", [*RARE, "session"])
@pytest.mark.parametrize("beside", [{}, {"agent": "desk", "status": "succeeded"}], ids=["alone", "beside"])
def test_a_page_of_runs(db, name, beside):
    wanted, found = RunFilter(beside | {name: RARE.get(name, "s0001")}), []

    assert is_cheap(db, lambda: found.extend(listings.runs(db, "t", wanted, "", 10, with_steps=False)[0]))
    assert len(found) == 1


def test_a_page_of_an_agents_sessions(db):
    assert is_cheap(db, lambda: listings.sessions(db, "t", RunFilter({"agent": "desk"}), "s2000", 10))


def test_the_runs_of_a_conversation(db):
    assert is_cheap(db, lambda: journal.waiting_in(db, "t", "key"))


@pytest.mark.parametrize("user", ["ann", "nobody"])
def test_the_runs_of_a_user_who_is_deleted(db, user):
    assert is_cheap(db, lambda: erasing._of_user(db, "t", user))
