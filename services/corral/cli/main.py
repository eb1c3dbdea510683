"""Finds the subcommands, gives each `--config`, and turns errors into one line."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from corral import __version__
from corral.api.errors import CorralError
from corral.cli import commands
from corral.cli.output import complain
from corral.common.yaml_files import describe_problem


def _use_config(path: Path | None) -> None:
    if path:
        os.environ["CORRAL_CONFIG"] = str(path)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"corral {__version__}")
        raise typer.Exit


def _root(
    config: Annotated[
        Path | None,
        typer.Option(
            "--config",
            metavar="FILE",
            help="The config file. By default CORRAL_CONFIG, else ./corral.yaml.",
            callback=_use_config,
            expose_value=False,
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """An agent platform for small local models on a fleet of Ollama hosts."""


def _add_to_all(command: Any, option: Any) -> None:
    for subcommand in getattr(command, "commands", {}).values():
        subcommand.params.append(option)
        _add_to_all(subcommand, option)


def build_command() -> Any:
    root = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app: typer.Typer = importlib.import_module(f"{commands.__name__}.{module.name}").app
        is_group = app.registered_callback or len(app.registered_commands) > 1
        root.add_typer(app, name=module.name) if is_group else root.add_typer(app)
    command = typer.main.get_command(root)
    _add_to_all(command, command.params[0])
    return command


def main() -> None:
    # gRPC reads these once, on import. Its fork handlers crash children, and it logs past our logger.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a model may write what the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    # At the default, collecting takes a fifth of a command's time: while it imports, and as it exits.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        build_command()(prog_name="corral")
    except CorralError as error:
        complain(error.message)
        sys.exit(1)
    except ValidationError as error:  # the client refuses what no server would take
        complain(f"{describe_problem(error.errors()[0])}.")
        sys.exit(1)
