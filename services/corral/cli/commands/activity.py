"""`corral activity`."""

from typing import Annotated

import typer

from corral.api.rest.calls import HostInterval
from corral.cli.connection import with_client
from corral.cli.output import AsJson, local_time, note, print_json, print_table

app = typer.Typer()


@app.command()
def activity(
    minutes: Annotated[int, typer.Option(min=1, help="The length of an interval.")] = 5,
    steps: Annotated[int, typer.Option(min=1, max=500, help="How many intervals, up to now.")] = 12,
    team: Annotated[str, typer.Option(help="By default an admin sees all teams, and others their own.")] = "",
    as_json: AsJson = False,
) -> None:
    """Show each host's calls, failures and waits over time."""
    found = with_client(
        "gateway", lambda client: client.activity(team=team, step_seconds=60 * minutes, steps=steps)
    )
    if as_json:
        print_json(found)
    elif found.intervals:
        print_table(
            ["from", "host", "calls", "failed", "mean wait", "host seconds"], map(_cells, found.intervals)
        )
    else:
        note("No call of this period is on record.")


def _cells(each: HostInterval) -> list[object]:
    wait, busy = f"{each.wait_seconds / each.calls:.2f}", f"{each.host_seconds:.1f}"
    return [local_time(each.start), each.host or "-", each.calls, each.failed, wait, busy]
