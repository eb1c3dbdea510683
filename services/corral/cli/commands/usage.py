"""`corral usage`."""

from datetime import datetime
from typing import Annotated

import typer

from corral.api.rest.usage import BudgetState, ModelUsage, SplitBy, TeamUsage, UsageSplit
from corral.cli.connection import with_client
from corral.cli.output import AsJson, local_time, note, print_json, print_table
from corral.common.errors import invalid

app = typer.Typer()

_DAY = ["%Y-%m-%d"]
_USED = ["calls", "prompt tokens", "output tokens", "host seconds"]


@app.command()
def usage(
    team: Annotated[str, typer.Option(help="By default an admin sees all teams, and others their own.")] = "",
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day, in UTC.")] = None,
    by_model: Annotated[bool, typer.Option("--by-model", help="A row for each model.")] = False,
    by: Annotated[SplitBy | None, typer.Option(help="A row for each key, end user, agent or day.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each team's calls, tokens and host time, its budget, and the calls that stored answers saved."""
    if by and by_model:
        raise invalid("Give either --by or --by-model.")
    first, last = (day.date() if day else None for day in (since, until))
    report = with_client("checkpoint", lambda client: client.usage(team=team, since=first, until=last, by=by))
    if as_json:
        print_json(report)
    elif not report.teams:
        note("No model calls are on record.")
    elif by_model:
        rows = [[each.team, used.model, *_cells(used)] for each in report.teams for used in each.models]
        print_table(["team", "model", *_USED], rows)
    elif by:
        rows = [[each.team, used.name or "-", *_cells(used)] for each in report.teams for used in each.splits]
        print_table(["team", by, *_USED], rows)
    else:
        rows = [[t.team, *_cells(t), t.calls_saved, f"{t.host_seconds_saved:.1f}"] for t in report.teams]
        headings = ["team", *_USED, "calls saved", "host seconds saved"]
        if any(each.budget for each in report.teams):
            headings.append("budget")
            rows = [[*row, _budget_cell(each.budget)] for row, each in zip(rows, report.teams, strict=True)]
        print_table(headings, rows)


def _budget_cell(budget: BudgetState | None) -> str:
    return f"{int(100 * budget.used_share)}% used, renews {local_time(budget.renews_at)}" if budget else "-"


def _cells(used: TeamUsage | ModelUsage | UsageSplit) -> list[object]:
    return [used.calls, used.prompt_tokens, used.output_tokens, f"{used.host_seconds:.1f}"]
