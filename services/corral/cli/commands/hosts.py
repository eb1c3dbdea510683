"""`corral hosts`."""

from collections.abc import Iterator

import typer

from corral.api.rest.fleet import Host
from corral.cli.connection import with_client
from corral.cli.output import AsJson, note, print_json, print_table

app = typer.Typer()


@app.callback(invoke_without_command=True)
def hosts(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the hosts, or manage them."""
    if context.invoked_subcommand:
        return
    listing = with_client("gateway", lambda client: client.hosts())
    if as_json:
        print_json(listing)
        return
    print_table(["name", "url", "state", "slots", "models", "loaded", "notes"], map(_row, listing.hosts))
    if listing.waiting:
        note(f"Calls that wait for a slot: {listing.waiting}.")


def _row(host: Host) -> list[object]:
    return [
        host.name,
        host.url,
        "drained" if host.drained else "up" if host.healthy else "down",
        f"{host.in_flight}/{host.slots}",
        len(host.installed),
        ", ".join(model.name for model in host.loaded) or "-",
        "; ".join(_notes(host)),
    ]


def _notes(host: Host) -> Iterator[str]:
    if host.error:
        yield host.error
    for breaker in host.breakers:
        yield f"breaker {breaker.state.replace('_', '-')} for {breaker.model} ({breaker.error})"
    for installed in host.installed:
        if installed.differs:
            yield f"{installed.name} has another digest ({installed.digest[:12]})"
    for loaded in host.loaded:
        if 0 < loaded.gpu_share < 1:
            yield f"{loaded.name} has spilled to the CPU ({1 - loaded.gpu_share:.0%})"
