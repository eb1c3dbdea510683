"""`corral schedules`."""

from datetime import datetime
from typing import Annotated

import typer

from corral.api.rest.runs import Run
from corral.api.rest.schedules import Schedule, TickPage
from corral.cli.connection import find_server, run_async, with_client
from corral.cli.following import Screen, follow
from corral.cli.output import AsJson, note, print_json, print_table, warn
from corral.cli.times import exact_duration, zoned_time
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
    seconds = settings.every_seconds
    when = f"every {exact_duration(seconds)}" if seconds else f"{settings.cron} {settings.timezone}"
    coming = _time_in(schedule, schedule.next_times[0]) if schedule.next_times else "paused"
    return [schedule.name, when, coming, brief(settings.input, 50)]


def _time_in(schedule: Schedule | None, moment: datetime) -> str:
    """A cron's times are in its own zone. An interval has none, so its times are in this machine's."""
    return zoned_time(moment, schedule.settings.timezone if schedule and schedule.settings.cron else None)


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
    note(f"Its next tick is at {_time_in(resumed, resumed.next_times[0])}.")


@app.command()
def history(
    name: str,
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 20,
    after: Annotated[str, typer.Option(metavar="TOKEN", help="Go on from an earlier list.")] = "",
    as_json: AsJson = False,
) -> None:
    """List a schedule's ticks, newest first."""

    async def read(client: Client) -> tuple[TickPage, Schedule | None]:
        page = await client.ticks(name, page_size=limit, page_token=after)
        return page, next((each for each in (await client.schedules()).schedules if each.name == name), None)

    page, schedule = with_client("agent", read)
    if as_json:
        print_json(page)
        return
    rows = [
        (
            _time_in(schedule, t.at),
            t.outcome,
            t.run_id or "-",
            t.run_status or "-",
            t.delivery or "-",
            t.detail,
        )
        for t in page.ticks
    ]
    print_table(["due", "outcome", "run", "status", "webhook", "detail"], rows)
    if page.next_page_token:
        note(f"For older ticks, add --after {page.next_page_token}")
