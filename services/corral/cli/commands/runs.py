"""`corral runs`."""

import getpass
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from corral.api.rest.runs import Run
from corral.cli.connection import with_client
from corral.cli.following import Screen, follow
from corral.cli.options import Metadata, OfAgent, OfUser, Search
from corral.cli.output import AsJson, harmless, local_time, note, print_json, print_table
from corral.cli.pairs import parse_pairs
from corral.cli.trace import brief, describe, labelled, written
from corral.client import Client
from corral.common.errors import conflict

app = typer.Typer()

OfSession = Annotated[str, typer.Option("--session", help="Only this session's runs.")]
WithStatus = Annotated[
    str, typer.Option("--status", help="running, waiting, succeeded, failed or cancelled.")
]


@app.callback(invoke_without_command=True)
def runs(
    context: typer.Context,
    session: OfSession = "",
    status: WithStatus = "",
    agent: OfAgent = "",
    user: OfUser = "",
    meta: Metadata = None,
    search: Search = "",
    parent: Annotated[str, typer.Option(metavar="RUN", help="Only this run's children.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 20,
    after: Annotated[str, typer.Option(metavar="RUN", help="List those older than this run.")] = "",
    as_json: AsJson = False,
) -> None:
    """List runs, newest first, or act on one."""
    if context.invoked_subcommand:
        return
    wanted: dict[str, Any] = {"session": session, "status": status, "parent": parent, "search": search}
    wanted |= {"agent": agent, "user": user, "metadata": parse_pairs(meta or ())}
    page = with_client("agent", lambda client: client.runs(**wanted, page_size=limit, page_token=after))
    if as_json:
        print_json(page)
        return
    print_table(
        ["id", "started", "status", "agent", "model", "session", "input"],
        [
            (
                r.id,
                local_time(r.created_at),
                r.status + " (warning)" * bool(r.warnings),
                _agent_of(r) or "-",
                r.model or "-",
                r.session or "-",
                brief(r.input, 50),
            )
            for r in page.runs
        ],
    )
    if page.next_page_token:
        note(f"For older runs, add --after {page.next_page_token}")


def _agent_of(run: Run) -> str:
    return run.agent and f"{run.agent}@{run.agent_version}"


@app.command()
def show(run_id: str, as_json: AsJson = False) -> None:
    """Print a run's trace, with timings."""
    run = with_client("agent", lambda client: client.get_run(run_id))
    if as_json:
        print_json(run)
        return
    about = {"started": local_time(run.created_at), "by": _agent_of(run), "for": run.parent}
    heading = " ".join(f"{word} {value}" for word, value in about.items() if value)
    print(harmless(f"{run.id} {run.status}, {heading}\n{brief(run.input)}\n"))
    print_table(["at", "took", "step", "what"], _timeline(run))
    for call in run.changes:
        print(harmless(labelled("changed", brief(written(call)))))
    if ending := run.error.message if run.error else run.output:
        print(f"\n{harmless(ending)}")


def _timeline(run: Run) -> Iterator[tuple[str, ...]]:
    before = run.created_at
    for step in run.steps:
        lines = list(describe(step))
        if (reply := step.model) and reply.placement:
            host = f"{reply.placement.host} ({reply.placement.reason})"
            cost = f"{reply.usage.prompt_tokens} tokens read, {reply.usage.output_tokens} written"
            lines.insert(0, ("model", f"{'a stored answer' if reply.reused else host}, {cost}"))
        if step.end:
            lines.append(("end", step.end.status))
        at, took = ((step.at - since).total_seconds() for since in (run.created_at, before))
        for number, line in enumerate(lines):
            yield ("", "", *line) if number else (f"{at:.2f}s", f"{took:.2f}s", *line)
        before = step.at


@app.command()
def export(session: OfSession = "", status: WithStatus = "", user: OfUser = "") -> None:
    """Print runs with all their steps, one line of JSON each."""

    async def print_all(client: Client) -> None:
        token: str | None = ""
        while token is not None:
            page = await client.runs(
                session=session, status=status, user=user, with_steps=True, page_token=token
            )
            for run in page.runs:
                print(run.model_dump_json(exclude_none=True))
            token = page.next_page_token or None

    with_client("agent", print_all)


@app.command()
def approve(
    run_id: str,
    for_session: Annotated[
        bool, typer.Option("--for-session", help="Also this tool's later calls in the run and its session.")
    ] = False,
) -> None:
    """Let the call that a run waits on go ahead, and follow the run."""
    _decide(run_id, denial=None, for_session=for_session)


@app.command()
def deny(run_id: str, reason: Annotated[str, typer.Option(help="The model reads it.")] = "") -> None:
    """Refuse the call that a run waits on, and follow the run."""
    _decide(run_id, denial=reason)


def _decide(run_id: str, denial: str | None, *, for_session: bool = False) -> None:
    screen = Screen()

    async def decide(client: Client) -> Run:
        run = await client.get_run(run_id)
        if not run.approval_request:
            raise conflict(f"The run does not wait for approval; its status is {run.status}.")
        call = run.approval_request.call
        note(written(call))
        if denial is None:
            await client.approve(run.id, call.id, by=getpass.getuser(), for_session=for_session)
        else:
            await client.deny(run.id, call.id, by=getpass.getuser(), reason=denial)
        return await follow(client, client.watch_run(run.id, from_index=len(run.steps)), screen)

    raise typer.Exit(screen.finish(with_client("agent", decide)))


@app.command()
def result(
    run_id: str,
    call_id: str,
    text: str,
    is_error: Annotated[bool, typer.Option("--error", help="The call has failed.")] = False,
) -> None:
    """Give a run the result of one of its caller's functions, and follow the run."""
    screen = Screen()

    async def submit(client: Client) -> Run:
        run = await client.submit_result(run_id, call_id, text, is_error=is_error)
        if run.status != "running":
            return run
        return await follow(client, client.watch_run(run.id, from_index=len(run.steps)), screen)

    raise typer.Exit(screen.finish(with_client("agent", submit)))


@app.command()
def cancel(run_id: str) -> None:
    """End a run, and stop its model call or tools."""
    note(f"The run's status is {with_client('agent', lambda client: client.cancel_run(run_id)).status}.")


@app.command()
def delete(run_id: str) -> None:
    """Delete a run that has ended, the model's stored answers for it, and its audit records' arguments."""
    with_client("agent", lambda client: client.delete_run(run_id))


@app.command("delete-user")
def delete_user(user: str) -> None:
    """Delete all of a user's runs and sessions, with their content. Those under way are cancelled."""
    count = with_client("agent", lambda client: client.delete_runs_of(user)).deleted_runs
    note(f"Deleted {count} {'run' if count == 1 else 'runs'}.")
