"""Shows a run as it goes: its trace on stderr, and only its answer on stdout."""

import getpass
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing

import typer

from corral.api.errors import Code, CorralError
from corral.api.rest.runs import Run, RunEvent, Step
from corral.cli.output import complain, harmless, note, print_json
from corral.cli.trace import brief, describe, labelled, written
from corral.client import Client
from corral.common.errors import unavailable

WAITS_FOR_APPROVAL = 3


class Screen:
    """Prints a run's events.

    A terminal gets text as it is written. A pipe gets only the final answer, since streamed text may be taken
    back.
    """

    def __init__(self, *, quiet: bool = False, as_json: bool = False) -> None:
        self._quiet, self._as_json = quiet or as_json, as_json
        self._live = sys.stdout.isatty() and not as_json
        self._on_line = ""
        self._host = ""

    def show(self, event: RunEvent) -> None:
        if event.delta and self._live:
            piece = harmless(event.delta if self._on_line else event.delta.lstrip())
            print(piece, end="", flush=True)
            self._on_line += piece
        elif event.reset:
            self.end_line()
        elif event.placement and event.placement.host != self._host:
            self._host = event.placement.host
            self._trace("host", f"{self._host} ({event.placement.reason.replace('_', ' ')})")
        elif event.notice:
            self._trace("status", event.notice)
        elif event.step:
            for label, text in describe(event.step):
                self._trace(label, text)

    def _trace(self, label: str, text: str) -> None:
        if not self._quiet or (label == "warning" and not self._as_json):
            self.end_line()
            note(labelled(label, text), "yellow" if label == "warning" else "dim")

    def end_line(self) -> None:
        if self._on_line and not self._on_line.endswith("\n"):
            print(flush=True)
        self._on_line = ""

    def finish(self, run: Run) -> int:
        """Prints how the run ended, and returns the exit code."""
        shown = self._on_line.strip() == harmless(run.output).strip()
        self.end_line()
        if self._as_json:
            print_json(run.model_dump(mode="json", exclude_none=True))
        elif run.output and not shown:
            print(harmless(run.output) if self._live else run.output)
        for call in run.changes:
            self._trace("changed", brief(written(call)))
        for source in run.sources:
            self._trace("source", source)
        if run.approval_request:
            note(f"The run waits for approval of {written(run.approval_request.call)}", "yellow")
            note(f"Go on with `corral runs approve {run.id}`, or `corral runs deny {run.id}`.", "yellow")
            return WAITS_FOR_APPROVAL
        if run.result_request:
            for call in run.result_request.calls:
                note(f"The run waits for the result of {call.id}, {written(call)}", "yellow")
            note(f"Its caller gives it, or `corral runs result {run.id} CALL TEXT`.", "yellow")
            return WAITS_FOR_APPROVAL
        if run.status != "succeeded":
            complain(run.error.message if run.error else f"The run was {run.status}.")
        return int(run.status != "succeeded")


async def follow(client: Client, events: AsyncGenerator[RunEvent, None], screen: Screen) -> Run:
    """Shows the run until it ends or waits. On a terminal, it asks the person for each approval."""
    while True:
        run_id, last = await _until_it_stops(events, screen)
        if not (last and last.approval_request and sys.stdin.isatty() and sys.stderr.isatty()):
            return await client.get_run(run_id)
        call = last.approval_request.call
        screen.end_line()
        question = f"Run {written(call)}? [y/N, or s for every {call.name} of this session] "
        if (answer := (await _ask(harmless(question))).lower()) in ("y", "yes", "s", "session"):
            await client.approve(run_id, call.id, by=getpass.getuser(), for_session=answer[0] == "s")
        else:
            await client.deny(run_id, call.id, by=getpass.getuser(), reason=await _ask("Why not? "))
        events = client.watch_run(run_id, from_index=last.index + 1)


async def _until_it_stops(events: AsyncGenerator[RunEvent, None], screen: Screen) -> tuple[str, Step | None]:
    run_id, last = "", None
    try:
        async with aclosing(events):
            async for event in events:
                screen.show(event)
                run_id, last = event.run_id, event.step or last
                if event.step and (event.step.approval_request or event.step.result_request):
                    break
    except CorralError as error:
        if not run_id or error.code is not Code.UNAVAILABLE:
            raise
        screen.end_line()
        raise unavailable(
            f"{error.message} Then `corral runs show {run_id}` says how the run ends."
        ) from error
    return run_id, last


async def _ask(question: str) -> str:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output

    asking: PromptSession[str] = PromptSession(output=create_output(sys.stderr), interrupt_exception=EOFError)
    try:
        return (await asking.prompt_async(question)).strip()
    except EOFError:
        note("The run goes on waiting; `corral runs` lists it.")
        raise typer.Exit(WAITS_FOR_APPROVAL) from None
