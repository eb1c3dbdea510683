"""`corral sessions`."""

from typing import Annotated

import typer

from corral.cli.connection import with_client
from corral.cli.output import AsJson, harmless, local_time, note, print_json, print_table

app = typer.Typer()


@app.callback(invoke_without_command=True)
def sessions(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 50,
    after: Annotated[str, typer.Option(metavar="NAME", help="List those after this name.")] = "",
    as_json: AsJson = False,
) -> None:
    """List sessions, or act on one. `corral runs export --session NAME` exports one."""
    if context.invoked_subcommand:
        return
    page = with_client("agent", lambda client: client.sessions(page_size=limit, page_token=after))
    if as_json:
        print_json(page)
        return
    rows = [(each.name, each.run_count, local_time(each.updated_at)) for each in page.sessions]
    print_table(["name", "runs", "last used"], rows)
    if page.next_page_token:
        note("For more, add --after with the last name.")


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
