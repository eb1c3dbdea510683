"""`corral skills`."""

from pathlib import Path
from typing import Annotated

import typer

from corral.cli.connection import with_client
from corral.cli.output import AsJson, harmless, print_json, print_table, warn
from corral.common.config.loading import find_config, load_config
from corral.common.errors import invalid

app = typer.Typer()


@app.callback(invoke_without_command=True)
def skills(context: typer.Context, as_json: AsJson = False) -> None:
    """List the skills, or show or check them."""
    if context.invoked_subcommand:
        return
    listing = with_client("broker", lambda client: client.skills())
    if as_json:
        print_json(listing)
        return
    print_table(["name", "description"], [(each.name, each.description) for each in listing.skills])
    for each in listing.unusable:
        warn(f"{each.path} was not loaded: {each.reason}.")


@app.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Print a skill's description, body and files."""
    skill = with_client("broker", lambda client: client.get_skill(name))
    if as_json:
        print_json(skill)
        return
    files = f"\n\nFiles: {', '.join(skill.files)}" if skill.files else ""
    print(harmless(f"{skill.name}: {skill.description}\n\n{skill.body}{files}"))


@app.command()
def check(
    folders: Annotated[list[Path] | None, typer.Argument(help="By default those in the config.")] = None,
) -> None:
    """Check skills on this machine. It exits with 1 if one cannot be loaded."""
    from corral.broker.skills.library import scan

    named = [each.parent if each.is_file() else each for each in folders or load_config(find_config()).skills]
    library = scan(named)
    rows = [("problem", str(path), reason) for path, reason in library.unusable.items()]
    for skill in library.skills.values():
        rows.append(("warning" if skill.warnings else "ok", skill.name, "; ".join(skill.warnings)))
    if not rows:
        raise invalid("There is no SKILL.md to check; name a folder here, or under `skills` in the config.")
    print_table(["state", "skill", "detail"], rows)
    raise typer.Exit(bool(library.unusable))
