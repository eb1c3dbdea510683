"""Runs a command in a process group of its own, which never outlives the call."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from corral.broker.commands.arguments import argument_list, standard_input
from corral.broker.programs import find_program
from corral.broker.tools import Arguments, NoResultError, Result, Tool, ToolError
from corral.broker.watchdog import watchdog
from corral.common.config.commands import CommandConfig

_STDOUT, _STDERR = 1, 2
_DRAIN_SECONDS = 1


def command_tools(commands: Mapping[str, CommandConfig]) -> list[Tool]:
    return [
        Tool(
            name,
            config.description,
            {"type": "object"} | config.parameters,
            partial(_run, config),
            source="command",
            aliases=(f"command/{name}",),
            policy=config,
        )
        for name, config in commands.items()
    ]


class _Output(asyncio.SubprocessProtocol):
    def __init__(self, most_bytes: int) -> None:
        self.written = {_STDOUT: bytearray(), _STDERR: bytearray()}
        self.is_cut = False
        self.over, self.drained = asyncio.Event(), asyncio.Event()
        self._most_bytes = most_bytes

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = self._most_bytes - len(self.written[fd])
        self.written[fd] += data[:room]
        if len(data) > room and fd == _STDOUT:
            self.is_cut = True
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def _run(config: CommandConfig, arguments: Arguments) -> Result:
    async with watchdog() as watch:
        return await _run_watched(config, arguments, watch)


async def _run_watched(config: CommandConfig, arguments: Arguments, watch: Callable[[int], None]) -> Result:
    program = find_program(config.command, config.env.get("PATH"), config.cwd)
    output, argv = _Output(config.max_output_bytes), [program, *argument_list(config, arguments)]
    with tempfile.TemporaryFile() as stdin:
        stdin.write(standard_input(config, arguments).encode())
        stdin.seek(0)
        try:
            child, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: output, *argv, stdin=stdin, env=config.env, cwd=config.cwd, start_new_session=True
            )
        except OSError as error:
            raise ToolError(f"'{config.command}' could not be started: {error.strerror}.") from error
    try:
        watch(child.get_pid())
        await output.over.wait()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.get_pid(), signal.SIGKILL)
        try:
            with suppress(TimeoutError):  # a child that left the group may hold the pipes
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await output.drained.wait()
        finally:
            child.close()
    return _result(output, child.get_returncode(), config)


def _result(output: _Output, code: int | None, config: CommandConfig) -> Result:
    stdout, stderr = (output.written[fd].decode(errors="replace").rstrip() for fd in (_STDOUT, _STDERR))
    if output.is_cut:
        whole_lines = stdout.rpartition("\n")[0] or stdout  # half a secret would escape redaction
        return Result(f"{whole_lines}\n[Stopped after {config.max_output_bytes:,} bytes of output.]")
    if code and code < 0:
        raise NoResultError(f"It was ended by signal {-code}. {stderr[-500:]}".strip())
    if code:
        return Result("\n".join(filter(None, (f"It failed with exit code {code}.", stderr, stdout))), True)
    return Result(stdout or stderr or "Done, with no output.")
