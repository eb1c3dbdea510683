"""`corral keys`."""

import secrets
import sys
from typing import Annotated

import typer

from corral.cli.output import AsJson, note, print_json, print_table
from corral.common.config.loading import find_config, load_config
from corral.common.errors import invalid
from corral.common.jsontext import to_json

app = typer.Typer(help="Make and look up the teams' keys.", no_args_is_help=True)


@app.command()
def new(
    team: Annotated[str, typer.Argument(help="The team to name in the lines for the config.")] = "my-team",
    as_json: AsJson = False,
) -> None:
    """Print a new key, once, and its hash for the config."""
    from corral.common.trust import hash_key

    key = f"corral-{secrets.token_hex(24)}"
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
def list_keys(as_json: AsJson = False) -> None:
    """List the config's teams, with the start of each key's hash."""
    teams = load_config(find_config()).teams
    if as_json:
        print_json(teams)
    elif teams:
        rows = [
            [name, "yes" if team.admin else "no", ", ".join(digest[:12] for digest in team.key_sha256) or "-"]
            for name, team in teams.items()
        ]
        print_table(["team", "admin", "key hashes"], rows)
    else:
        note("The config has no teams, so corral asks for no key; `corral keys new` makes one.")
