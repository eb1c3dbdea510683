"""Kills a child program when corral dies. A separate shell does it, so it works even after a SIGKILL."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio

# The second `read` returns when its pipe closes, which the kernel does for a process that has died.
_SCRIPT = 'read -r group || exit; read -r _; sleep "$0"; kill -s KILL -- "-$group"'


@asynccontextmanager
async def watchdog(grace_seconds: int = 0) -> AsyncIterator[Callable[[int], None]]:
    """Gives a function that takes the process group to kill, should corral die within the block."""
    shell = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", _SCRIPT, str(grace_seconds)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,  # a signal to corral's own group must not reach it
    )
    pipe = shell.stdin
    assert pipe is not None
    try:
        yield lambda group: pipe.write(b"%d\n" % group)
    finally:
        with suppress(ProcessLookupError):
            shell.kill()
        with anyio.CancelScope(shield=True):
            await shell.wait()
