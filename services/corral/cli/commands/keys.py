"""`corral keys`."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from corral.cli.connection import with_client
from corral.cli.output import AsJson, local_time, note, print_json, print_table
from corral.cli.times import future_time
from corral.common.errors import invalid
from corral.common.jsontext import to_json

app = typer.Typer(help="Make, list and revoke the teams' keys.", no_args_is_help=True)


@app.command()
def create(
    team: Annotated[str, typer.Argument(help="One of the config's teams.")],
    name: Annotated[str, typer.Argument(help="What the key is for.")],
    expires: Annotated[str, typer.Option(metavar="TIME", help="Such as 90d or 2027-01-31.")] = "",
    as_json: AsJson = False,
) -> None:
    """Make a key that works at once, with no change to the config. For admins."""
    ends = future_time(expires, datetime.now(UTC)) if expires else None
    made = with_client("gateway", lambda client: client.create_key(team, name, expires=ends))
    if as_json:
        print_json(made)
        return
    note(f"Made {made.id}. Only its hash is stored, so hand the key over now:")
    print(made.key)


@app.command()
def new(
    team: Annotated[str, typer.Argument(help="The team to name in the lines for the config.")] = "my-team",
    as_json: AsJson = False,
) -> None:
    """Print a new key, once, and its hash for the config."""
    from corral.common.keys import new_key
    from corral.common.trust import hash_key

    key = new_key()
    if as_json:
        print_json({"key": key, "key_sha256": hash_key(key)})
        return
    note("The key is stored nowhere, so hand it over now:")
    print(key)
    note("Add its hash to the config. A running server takes it up in a few seconds:")
    print(f'teams:\n  {to_json(team)}: {{key_sha256: ["{hash_key(key)}"]}}')


@app.command("hash")
def hash_piped() -> None:
    """Print the hash of the key on standard input."""
    from corral.common.trust import hash_key

    if not (key := sys.stdin.readline().strip()):
        raise invalid("There is no key on standard input; pipe one in.")
    print(hash_key(key))


@app.command("list")
def list_keys(
    team: Annotated[str, typer.Option(help="Only this team's.")] = "", as_json: AsJson = False
) -> None:
    """List the keys, those of the config too, with their last use. For admins."""
    listing = with_client("gateway", lambda client: client.keys(team=team))
    if as_json:
        print_json(listing)
    elif listing.keys:
        rows = [
            [
                key.id,
                key.team,
                key.name or "(in the config)",
                key.state,
                *map(_shown, (key.expires, key.last_used_at)),
            ]
            for key in listing.keys
        ]
        print_table(["id", "team", "name", "state", "expires", "last used"], rows)
    else:
        note("There are no such keys; `corral keys new` makes one for the config.")


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `corral keys list` gives it.")],
    as_json: AsJson = False,
) -> None:
    """Stop a key for good, also one of the config, and end its open streams. For admins."""
    key = with_client("gateway", lambda client: client.revoke_key(key_id))
    if as_json:
        print_json(key)
    else:
        note(f"Revoked {key.id} of the team {key.team}. It stops everywhere within 5 s.")


@app.command()
def whoami(as_json: AsJson = False) -> None:
    """Say which team the key in CORRAL_API_KEY belongs to."""
    me = with_client("gateway", lambda client: client.identity())
    if as_json:
        print_json(me)
    else:
        print_table(["team", "admin", "key"], [[me.team, "yes" if me.admin else "no", me.key_id or "-"]])


def _shown(moment: datetime | None) -> str:
    return local_time(moment) if moment else "never"
