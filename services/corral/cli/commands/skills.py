"""`corral skills`."""

import typer

from corral.cli.connection import with_client
from corral.cli.output import AsJson, print_json, print_table

app = typer.Typer()


@app.command()
def skills(as_json: AsJson = False) -> None:
    """List the skills."""
    listing = with_client("broker", lambda client: client.skills())
    if as_json:
        print_json(listing)
    else:
        print_table(["name", "description"], [(each.name, each.description) for each in listing.skills])
