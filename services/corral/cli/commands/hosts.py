"""`corral hosts`."""

from collections.abc import Iterator
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TaskID, TextColumn

from corral.api.rest.fleet import Host, ModelPerformance
from corral.cli.connection import with_client
from corral.cli.output import AsJson, complain, harmless, note, print_json, print_table
from corral.client import Client

app = typer.Typer()

OnHosts = Annotated[list[str] | None, typer.Option("--host", help="Only this host. May be repeated.")]


@app.callback(invoke_without_command=True)
def hosts(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the hosts, or manage them."""
    if context.invoked_subcommand:
        return
    listing = with_client("gateway", lambda client: client.hosts())
    if as_json:
        print_json(listing)
        return
    print_table(
        ["name", "url", "engine", "state", "slots", "models", "loaded", "notes"], map(_row, listing.hosts)
    )
    if learnt := [_performance_row(host, each) for host in listing.hosts for each in host.performance]:
        print()
        print_table(["host", "model", "calls", "reads", "writes", "cache hits", "loads", "loading"], learnt)
    if listing.waiting:
        note(f"Calls that wait for a slot: {listing.waiting}.")


@app.command()
def drain(host: str) -> None:
    """Give a host no new calls. Those that it is serving finish."""
    drained = with_client("gateway", lambda client: client.drain(host))
    note(f"{drained.name} is drained. Calls still running there: {drained.in_flight}.")


@app.command()
def undrain(host: str) -> None:
    """Give a drained host calls again."""
    note(f"{with_client('gateway', lambda client: client.undrain(host)).name} takes calls again.")


@app.command()
def pull(model: str, host: OnHosts = None) -> None:
    """Have hosts download a model."""
    _report(with_client("gateway", lambda client: _pull(client, model, host or [])), f"has {model}")


async def _pull(client: Client, model: str, hosts: list[str]) -> dict[str, str]:
    errors: dict[str, str] = {}
    bars: dict[str, TaskID] = {}
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        async for step in client.pull(model, hosts=hosts):
            if step.host not in bars:
                bars[step.host] = display.add_task("", total=None)
            display.update(bars[step.host], description=harmless(f"{step.host}: {step.status}"))
            if step.total_bytes:
                display.update(bars[step.host], total=step.total_bytes, completed=step.completed_bytes)
            if step.done:
                errors[step.host] = step.error
    return errors


@app.command()
def remove(model: str, host: OnHosts = None) -> None:
    """Have hosts delete a model."""
    removed = with_client("gateway", lambda client: client.remove_model(model, hosts=host or []))
    _report({each.host: each.error for each in removed.hosts}, f"no longer has {model}")


@app.command()
def warm(model: str, host: OnHosts = None) -> None:
    """Have hosts load a model now, so that no call waits for that."""
    warmed = with_client("gateway", lambda client: client.warm(model, hosts=host or []))
    _report({each.host: each.error for each in warmed.hosts}, f"has {model} loaded")


def _report(errors: dict[str, str], success: str) -> None:
    for host, error in errors.items():
        complain(f"{host}: {error}") if error else print(f"{host} {success}.")
    raise typer.Exit(any(errors.values()))


def _row(host: Host) -> list[object]:
    return [
        host.name,
        host.url,
        host.engine,
        "drained" if host.drained else "up" if host.healthy else "down",
        f"{host.in_flight}/{host.slots}",
        len(host.installed),
        ", ".join(model.name for model in host.loaded) or "-",
        "; ".join(_notes(host)),
    ]


def _performance_row(host: Host, seen: ModelPerformance) -> list[object]:
    speeds = seen.read_tokens_per_second, seen.write_tokens_per_second
    share = f" ({min(seen.load_seconds / seen.busy_seconds, 1):.0%})" if seen.busy_seconds else ""
    return [
        host.name,
        seen.model,
        seen.calls,
        *(f"{speed:,.{1 if speed < 10 else 0}f} tokens/s" if speed else "-" for speed in speeds),
        f"{seen.cache_hits}/{seen.follow_ups}" if seen.follow_ups else "-",
        seen.loads,
        f"{seen.load_seconds:.1f} s{share}" if seen.loads else "-",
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
