"""`corral sessions`."""

import shlex
from typing import Annotated, Any

import typer

from corral.cli.connection import with_client
from corral.cli.options import Metadata, OfAgent, OfUser, Search
from corral.cli.output import AsJson, harmless, local_time, note, print_json, print_table
from corral.cli.pairs import parse_pairs

app = typer.Typer()


@app.callback(invoke_without_command=True)
def sessions(
    context: typer.Context,
    agent: OfAgent = "",
    user: OfUser = "",
    meta: Metadata = None,
    search: Search = "",
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 50,
    newest: Annotated[bool, typer.Option("--newest", help="By their last use, and not by name.")] = False,
    after: Annotated[str, typer.Option(metavar="TOKEN", help="Go on from an earlier list.")] = "",
    as_json: AsJson = False,
) -> None:
    """List sessions, or act on one. `corral runs export --session NAME` exports one."""
    if context.invoked_subcommand:
        return
    wanted: dict[str, Any] = {
        "agent": agent,
        "user": user,
        "metadata": parse_pairs(meta or ()),
        "search": search,
        "newest_first": newest,
    }
    page = with_client("agent", lambda client: client.sessions(**wanted, page_size=limit, page_token=after))
    if as_json:
        print_json(page)
        return
    rows = [
        (s.name, s.run_count, local_time(s.updated_at), s.agent or "-", s.user or "-") for s in page.sessions
    ]
    print_table(["name", "runs", "last used", "agent", "user"], rows)
    if page.next_page_token:
        note(f"For more, add --after {shlex.quote(page.next_page_token)}")


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Print a session's conversation."""
    session = with_client("agent", lambda client: client.get_session(name))
    if as_json:
        print_json(session)
        return
    for run in session.runs:
        print(harmless(f"> {run.input}\n{run.output or f'({run.status})'}\n"))


@app.command()
def delete(name: str) -> None:
    """Delete a session and its runs."""
    with_client("agent", lambda client: client.delete_session(name))
