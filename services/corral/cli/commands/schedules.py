"""`corral schedules`."""

from typing import Annotated

import typer

from corral.api.rest.runs import Run
from corral.api.rest.schedules import Schedule
from corral.cli.connection import find_server, run_async, with_client
from corral.cli.following import Screen, follow
from corral.cli.output import AsJson, local_time, note, print_json, print_table, warn
from corral.cli.trace import brief
from corral.client import Client
from corral.common.config.loading import find_config, load_config

app = typer.Typer()


@app.callback(invoke_without_command=True)
def schedules(context: typer.Context, as_json: AsJson = False) -> None:
    """List the schedules with their next times, or act on one."""
    if context.invoked_subcommand:
        return
    listing = with_client("agent", lambda client: client.schedules())
    if as_json:
        print_json(listing)
        return
    print_table(["name", "when", "next", "input"], map(_row, listing.schedules))
    if listing.schedules and not run_async(find_server(load_config(find_config()))):
        warn("No server is running, so none of these will fire; start `corral serve`.")


def _row(schedule: Schedule) -> list[str]:
    settings = schedule.settings
    when = f"{settings.cron} {settings.timezone}" if settings.cron else f"every {settings.every_seconds:g} s"
    coming = ", ".join(map(local_time, schedule.next_times[:2])) or "paused"
    return [schedule.name, when, coming, brief(settings.input, 50)]


@app.command()
def run(name: str, as_json: AsJson = False) -> None:
    """Run a schedule now, and follow the run."""
    screen = Screen(as_json=as_json)

    async def start(client: Client) -> Run:
        return await follow(client, client.watch_run((await client.run_schedule(name)).id), screen)

    raise typer.Exit(screen.finish(with_client("agent", start)))


@app.command()
def pause(name: str) -> None:
    """Stop a schedule's ticks until it is resumed."""
    with_client("agent", lambda client: client.pause_schedule(name))


@app.command()
def resume(name: str) -> None:
    """Let a schedule tick again, from now on."""
    resumed = with_client("agent", lambda client: client.resume_schedule(name))
    note(f"Its next tick is at {local_time(resumed.next_times[0])}.")


@app.command()
def history(
    name: str,
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 20,
    after: Annotated[str, typer.Option(metavar="TOKEN", help="Go on from an earlier list.")] = "",
    as_json: AsJson = False,
) -> None:
    """List a schedule's ticks, newest first."""
    page = with_client("agent", lambda client: client.ticks(name, page_size=limit, page_token=after))
    if as_json:
        print_json(page)
        return
    rows = [
        (local_time(t.at), t.outcome, t.run_id or "-", t.run_status or "-", t.delivery or "-", t.detail)
        for t in page.ticks
    ]
    print_table(["due", "outcome", "run", "status", "webhook", "detail"], rows)
    if page.next_page_token:
        note(f"For older ticks, add --after {page.next_page_token}")
