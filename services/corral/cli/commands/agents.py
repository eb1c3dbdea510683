"""`corral agents`."""

from pathlib import Path
from typing import Annotated

import typer

from corral.api.agents import AgentSettings
from corral.api.rest.agents import Agent
from corral.cli.agent_file import as_yaml, fields_of, read_agents
from corral.cli.connection import with_client
from corral.cli.output import AsJson, harmless, local_time, note, print_json, print_table
from corral.cli.trace import brief
from corral.client import Client

app = typer.Typer()


@app.callback(invoke_without_command=True)
def agents(context: typer.Context, as_json: AsJson = False) -> None:
    """List the agents, or act on one."""
    if context.invoked_subcommand:
        return
    listing = with_client("agent", lambda client: client.agents())
    if as_json:
        print_json(listing.model_dump(exclude_none=True))
        return
    rows = [
        (a.name, a.version, "config" if a.in_config else "team", a.model or "auto", brief(a.description, 60))
        for a in listing.agents
    ]
    print_table(["name", "version", "from", "model", "description"], rows)


@app.command()
def show(name: Annotated[str, typer.Argument(help="Or NAME@VERSION.")], as_json: AsJson = False) -> None:
    """Print an agent as a file that `corral agents put` takes."""
    agent = with_client("agent", lambda client: client.get_agent(name))
    if as_json:
        print_json(agent.model_dump(exclude_none=True))
        return
    print(harmless(as_yaml(agent.name, agent)), end="")


@app.command()
def put(
    file: Annotated[Path, typer.Argument(help="YAML or JSON: one agent's fields, or an `agents:` block.")],
    name: Annotated[
        str | None, typer.Option(help="By default the file's `name`, else the file's own.")
    ] = None,
) -> None:
    """Create agents, or make new versions of them."""
    wanted = read_agents(file, name)

    async def put_all(client: Client) -> None:
        if len(wanted) > 1:  # a fault in a later one must not leave the earlier ones stored
            for each, settings in wanted.items():
                stored_already = [other for other in settings.agents or () if other not in wanted]
                await client.check_agent(each, **fields_of(settings) | {"agents": stored_already})
        for each, settings in wanted.items():
            _tell_version(await client.put_agent(each, **fields_of(settings)))

    with_client("agent", put_all)


@app.command()
def versions(
    name: str,
    limit: Annotated[int, typer.Option(min=2, max=499, help="How many to list.")] = 20,
    after: Annotated[str, typer.Option(metavar="VERSION", help="List those older than this.")] = "",
    as_json: AsJson = False,
) -> None:
    """List an agent's versions, newest first, with what each changed."""
    page = with_client("agent", lambda c: c.agent_versions(name, page_size=limit + 1, page_token=after))
    shown = page.versions[:limit]
    if as_json:
        print_json({"versions": [each.model_dump(exclude_none=True) for each in shown]})
        return
    pairs = zip(shown, [*page.versions[1:], None], strict=False)
    rows = [(new.version, local_time(new.created_at), _changes(old, new)) for new, old in pairs]
    print_table(["version", "made", "changed"], rows)
    if len(page.versions) > limit:
        note(f"For older versions, add --after {shown[-1].version}")


@app.command()
def restore(name: str, version: int) -> None:
    """Go back: make a new version with an earlier one's settings."""
    _tell_version(with_client("agent", lambda client: client.restore_agent(name, version)))


@app.command()
def delete(name: str) -> None:
    """Delete an agent with all its versions. Its runs stay."""
    with_client("agent", lambda client: client.delete_agent(name))


def _changes(old: Agent | None, new: Agent) -> str:
    changed = [
        name for name in AgentSettings.model_fields if old and getattr(old, name) != getattr(new, name)
    ]
    return ", ".join(changed) or "-"


def _tell_version(agent: Agent) -> None:
    print(f"{agent.name} is at version {agent.version}.")
