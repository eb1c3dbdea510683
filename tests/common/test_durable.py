import asyncio
from contextlib import asynccontextmanager

import pytest
from dbos import DBOS

from corral.common import durable
from corral.common.config import Config
from corral.common.database import Database
from corral.common.durable import open_queues
from corral.common.migrations import upgrade
from tests.fixtures.stack import until


@pytest.fixture
def process(tmp_path):
    @asynccontextmanager
    async def running(handler, own_work_only=False, give_up=None):
        config = Config(state_dir=tmp_path)
        database = Database(config)
        await database.write(upgrade, "common")
        async with (
            open_queues(config, database, ["agent"], own_work_only=own_work_only) as queues,
            queues["agent"].handled_by(handler, give_up),
        ):
            yield queues["agent"]
        await database.aclose()

    return running


class Worker:
    """Begins work, and ends it only for the key `quick`."""

    def __init__(self):
        self.begun = []

    async def __call__(self, key):
        self.begun.append(key)
        if key != "quick":
            await asyncio.Future()


async def test_the_handler_starts_only_after_the_rows_are_stored(process):
    worker = Worker()
    async with process(worker) as queue:
        async with queue.starting("quick"):
            await asyncio.sleep(0.05)
            assert worker.begun == []
        await until(lambda: worker.begun == ["quick"])


async def test_a_restart_takes_up_unfinished_work_but_a_command_does_not(process):
    first, command, second = Worker(), Worker(), Worker()

    async def only_one_is_pending():
        return len(await DBOS.list_workflows_async(status="PENDING")) == 1

    async with process(first) as queue:
        for key in ("quick", "interrupted", "unfinished"):
            async with queue.starting(key):
                pass
        await until(lambda: len(first.begun) == 3)
        queue.interrupt("interrupted")
        await until(only_one_is_pending)
    async with process(command, own_work_only=True):
        await asyncio.sleep(0.2)
    async with process(second):
        await until(lambda: "unfinished" in second.begun)
    assert (command.begun, second.begun) == ([], ["unfinished"])


@pytest.mark.parametrize("dies", [True, False])
async def test_work_is_given_up_if_its_processes_keep_dying_but_not_for_clean_stops(
    process, monkeypatch, dies
):
    monkeypatch.setattr(durable, "_MOST_CRASHES", 2)
    if dies:  # a process that is killed tidies nothing
        monkeypatch.setattr(durable, "_delete_crash_count", lambda session, key: None)
    worker, give_up = Worker(), Worker()
    async with process(worker) as queue:
        await queue.start("poison")
        await until(lambda: worker.begun)

    for starts in (2, 3):
        async with process(worker, give_up=give_up):
            await until(lambda starts=starts: len(worker.begun + give_up.begun) == starts)

    assert give_up.begun == (["poison"] if dies else [])
