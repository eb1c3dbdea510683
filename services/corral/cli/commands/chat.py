"""`corral chat`."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from datetime import datetime
from pathlib import Path
from typing import Any

import typer

from corral.api.errors import CorralError
from corral.cli.connection import with_client
from corral.cli.following import Screen, follow
from corral.cli.options import Agent, Model, Quiet, Session, Skill
from corral.cli.output import complain, note
from corral.client import Client

app = typer.Typer()

_GOODBYES = ("/bye", "/exit", "/quit")


@app.command()
def chat(
    agent: Agent = None,
    model: Model = None,
    session: Session = None,
    skill: Skill = None,
    quiet: Quiet = False,
) -> None:
    """Talk. Ctrl-C stops an answer, and Ctrl-D ends the chat."""
    name = session or f"chat-{datetime.now():%Y%m%d-%H%M%S}"

    async def answer(client: Client, line: str) -> None:
        screen = Screen(quiet=quiet)
        try:
            events = client.stream_run(line, agent=agent, model=model, session=name, skill=skill)
            screen.finish(await follow(client, events, screen))
        except CorralError as error:
            complain(error.message)
        finally:
            screen.end_line()

    async def talk(client: Client) -> None:
        note(f"Session {name}. Ctrl-C stops an answer, and Ctrl-D ends the chat.")
        async for line in _typed_lines() if sys.stdin.isatty() else _piped_lines():
            if line.strip() in _GOODBYES:
                return
            if line.strip():
                await _unless_interrupted(answer(client, line.strip()))

    with_client("agent", talk)


async def _typed_lines() -> AsyncIterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import FileHistory

    history = Path(typer.get_app_dir("corral")) / "chat-history"
    history.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    history.touch(0o600)
    history.chmod(0o600)  # the file may exist with a wider mode
    prompt: PromptSession[str] = PromptSession(history=FileHistory(history))
    while True:
        try:
            yield await prompt.prompt_async("> ")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


async def _piped_lines() -> AsyncIterator[str]:
    while line := await asyncio.to_thread(sys.stdin.readline):
        yield line


async def _unless_interrupted(work: Coroutine[Any, Any, None]) -> None:
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    usual = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        await asyncio.wait([task])
    finally:
        signal.signal(signal.SIGINT, usual)
        task.cancel()
    note("Stopped.") if task.cancelled() else task.result()
