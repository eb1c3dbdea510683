"""`corral usage`."""

from datetime import datetime
from typing import Annotated

import typer

from corral.api.rest.usage import ModelUsage, TeamUsage
from corral.cli.connection import with_client
from corral.cli.output import AsJson, note, print_json, print_table

app = typer.Typer()

_DAY = ["%Y-%m-%d"]
_USED = ["calls", "prompt tokens", "output tokens", "host seconds"]


@app.command()
def usage(
    team: Annotated[str, typer.Option(help="By default an admin sees all teams, and others their own.")] = "",
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day, in UTC.")] = None,
    by_model: Annotated[bool, typer.Option("--by-model", help="A row for each model.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each team's calls, tokens and host time, and the calls that stored answers saved."""
    first, last = (day.date() if day else None for day in (since, until))
    report = with_client("checkpoint", lambda client: client.usage(team=team, since=first, until=last))
    if as_json:
        print_json(report)
    elif not report.teams:
        note("No model calls are on record.")
    elif by_model:
        rows = [[each.team, used.model, *_cells(used)] for each in report.teams for used in each.models]
        print_table(["team", "model", *_USED], rows)
    else:
        rows = [[t.team, *_cells(t), t.calls_saved, f"{t.host_seconds_saved:.1f}"] for t in report.teams]
        print_table(["team", *_USED, "calls saved", "host seconds saved"], rows)


def _cells(used: TeamUsage | ModelUsage) -> list[object]:
    return [used.calls, used.prompt_tokens, used.output_tokens, f"{used.host_seconds:.1f}"]
