"""`corral models`."""

import typer

from corral.api.rest.fleet import Model
from corral.cli.connection import with_client
from corral.cli.output import AsJson, note, print_json, print_table

app = typer.Typer()


@app.command()
def models(as_json: AsJson = False) -> None:
    """List the models of all hosts."""
    listing = with_client("gateway", lambda client: client.models())
    if as_json:
        print_json(listing)
    elif listing.data:
        headings = ["name", "digest", "parameters", "window", "capabilities", "hosts", "loaded on"]
        print_table(headings, map(_row, listing.data))
    else:
        note("No host has a model; `corral hosts` shows the hosts, and `corral hosts pull` installs one.")


def _row(model: Model) -> list[object]:
    count = model.parameter_count
    return [
        f"{model.id} (alias of {', '.join(model.alias_of)})" if model.alias_of else model.id,
        model.digest[:12],
        "-" if not count else f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M",
        model.num_ctx,
        ", ".join(model.capabilities),
        ", ".join(model.hosts) or "all down",
        ", ".join(model.loaded_on) or "-",
    ]
