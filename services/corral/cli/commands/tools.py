"""`corral tools`."""

import sys
from typing import Annotated

import typer

from corral.api.rest.tools import CallResult, Tool
from corral.cli.connection import with_client
from corral.cli.diagnosis import how_to_run_unasked
from corral.cli.output import AsJson, harmless, local_time, note, print_json, print_table, warn
from corral.cli.pairs import parse_pairs, typed
from corral.cli.trace import brief
from corral.client import Client
from corral.common.jsontext import parse_object, to_json

app = typer.Typer()


@app.callback(invoke_without_command=True)
def tools(context: typer.Context, as_json: AsJson = False) -> None:
    """List the tools, or try one."""
    if context.invoked_subcommand:
        return

    async def listed(client: Client) -> list[Tool]:
        await _warn_of_servers(client)
        return (await client.tools()).tools

    found = with_client("broker", listed)
    if as_json:
        print_json({"tools": found})
    else:
        print_table(["name", "source", "effect", "description"], map(_row, found))
        if advice := how_to_run_unasked(found):
            note(f"\n{advice}")


def _row(tool: Tool) -> list[str]:
    effect = "needs approval" if tool.needs_approval else "reads" if tool.read_only else "may change"
    return [f"{tool.name}({', '.join(tool.parameters['properties'])})", tool.source, effect, tool.description]


async def _warn_of_servers(client: Client) -> None:
    for server in (await client.health()).mcp_servers:
        if not server.healthy:
            warn(f"The MCP server '{server.name}' is down: {server.error}")


@app.command()
def call(
    name: str,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Or one JSON object.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a tool, with no model. It exits with 1 if the tool fails."""
    written = arguments or []
    is_json = len(written) == 1 and written[0].lstrip().startswith("{")
    given = parse_object(written[0], "The argument") if is_json else parse_pairs(written)

    async def make(client: Client) -> CallResult:
        tool = next((each for each in (await client.tools()).tools if each.name == name), None)
        if not tool:
            await _warn_of_servers(client)
        return await client.call_tool(name, typed(given, tool.parameters) if tool and not is_json else given)

    result = with_client("broker", make)
    if as_json:
        print_json(result)
    else:
        print(harmless(result.text) if sys.stdout.isatty() else result.text)
    raise typer.Exit(result.is_error)


@app.command()
def audit(
    tool: Annotated[str, typer.Option(help="Only this tool's calls.")] = "",
    run: Annotated[str, typer.Option(help="Only this run's calls.")] = "",
    all_teams: Annotated[bool, typer.Option("--all-teams", help="Needs an admin's key.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 20,
    after: Annotated[str, typer.Option(metavar="TOKEN", help="Go on from an earlier list.")] = "",
    as_json: AsJson = False,
) -> None:
    """List tool calls, newest first."""
    page = with_client(
        "broker",
        lambda c: c.tool_calls(tool=tool, run_id=run, all_teams=all_teams, page_size=limit, page_token=after),
    )
    if as_json:
        print_json(page)
        return
    print_table(
        ["at", "team", "run", "outcome", "took", "call"],
        [
            (
                local_time(c.at),
                c.team,
                c.run_id or "-",
                c.outcome,
                f"{c.seconds:.2f}s",
                brief(f"{c.tool}({to_json(c.arguments)})"),
            )
            for c in page.calls
        ],
    )
    if page.next_page_token:
        note(f"For older calls, add --after {page.next_page_token}")


@app.command()
def login(
    server: str,
    browser: Annotated[bool, typer.Option(help="Open the address, as well as print it.")] = True,
) -> None:
    """Sign in to an MCP server that wants OAuth. It needs an admin's key, where there are teams."""
    from corral.cli.login import log_in  # its HTTP server is slow to import

    scopes = with_client("broker", lambda client: log_in(client, server, browser=browser)).scopes
    print(harmless(f"Signed in to '{server}'{', with the scopes: ' * bool(scopes)}{', '.join(scopes)}."))


@app.command()
def logout(server: str) -> None:
    """Delete the tokens of an MCP server's login, and have them revoked."""
    revoked = with_client("broker", lambda client: client.logout(server)).revoked
    print(f"Signed out of '{server}'.")
    if not revoked:
        note("No token was revoked: there was none, or the authorization server did not confirm it.")


@app.command()
def prompts(as_json: AsJson = False) -> None:
    """List the MCP servers' prompts, for `corral run --prompt`."""
    listing = with_client("broker", lambda client: client.prompts())
    if as_json:
        print_json(listing)
        return
    print_table(
        ["name", "arguments", "description"],
        [
            (
                each.name,
                " ".join(a.name if a.required else f"[{a.name}]" for a in each.arguments),
                each.description,
            )
            for each in listing.prompts
        ],
    )
