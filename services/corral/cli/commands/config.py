"""`corral config`."""

from importlib.resources import files

import typer

from corral.cli.output import note, print_json
from corral.common.config import published_schema
from corral.common.config.loading import DEFAULT_PATH, find_config, load_config
from corral.common.errors import conflict, invalid

app = typer.Typer(help="Start, check or describe the config file.", no_args_is_help=True)


@app.command()
def init() -> None:
    """Write a commented config file to start from."""
    path = find_config() or DEFAULT_PATH
    try:
        with path.open("x") as file:
            file.write(files("corral.cli").joinpath("starter.yaml").read_text())
    except FileExistsError:
        raise conflict(f"{path} exists already; edit it, or name another file with --config.") from None
    except OSError as error:
        raise invalid(f"Cannot write {path}: {error.strerror}.") from error
    note(f"Wrote {path}. After you edit it, run `corral doctor`.")


@app.command()
def check() -> None:
    """Check the config file, without contacting anything."""
    if (path := find_config()) is None:
        note("There is no config file, so the defaults apply; `corral config init` writes one.")
        return
    load_config(path)
    print(f"{path} is valid.")


@app.command()
def schema() -> None:
    """Print the config file's JSON Schema."""
    print_json(published_schema())
