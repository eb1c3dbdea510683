"""A team's document is parsed in a process of its own."""

import os
import sys

import pytest

from corral.api.errors import CorralError
from corral.common.parsing import run_parser
from corral.common.trust import Caller, acting_as
from corral.common.worker import Worker, WorkerDiedError
from corral.formats.sections import text_of


async def test_a_worker_gives_the_text_or_the_parsers_own_error():
    with acting_as(Caller("red")):
        assert await run_parser(text_of, "a.txt", b"Hello.") == "Hello."
        with pytest.raises(CorralError, match="reads only") as raised:
            await run_parser(text_of, "a.exe", b"Hello.")
    assert raised.value.http_status == 400


async def test_a_team_named_default_has_a_worker_too():
    with acting_as(Caller("default")):
        assert await run_parser(os.getpid) != os.getpid()
    with acting_as(Caller("default", admin=True)):  # as every caller is where there are no teams
        assert await run_parser(os.getpid) == os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process's memory")
async def test_work_that_takes_too_much_memory_is_refused_and_the_next_is_served():
    with acting_as(Caller("red")):
        with pytest.raises(CorralError, match="takes over 400 MiB"):
            await run_parser(exec, "import time; held = b'x' * (410 << 20); time.sleep(60)", {})
        assert await run_parser(len, "four") == 4


def test_work_that_takes_too_long_is_ended():
    with pytest.raises(WorkerDiedError):
        Worker(cpu_seconds=0.05).call(sum, range(10**12))
