"""`corral run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from corral.cli.connection import with_client
from corral.cli.following import Screen, follow
from corral.cli.options import Model, Quiet, Session, Skill
from corral.cli.output import AsJson
from corral.cli.pairs import parse_pairs
from corral.cli.piped import read_piped
from corral.common.documents import read_document
from corral.common.errors import invalid

app = typer.Typer()


@app.command()
def run(
    text: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="Piped text is added to it.")
    ] = None,
    model: Model = None,
    session: Session = None,
    skill: Skill = None,
    prompt: Annotated[str | None, typer.Option(help="An MCP server's prompt to start from.")] = None,
    arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument of that prompt.")
    ] = None,
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema for the answer.")] = None,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Ask once. The answer goes to stdout, and the trace to stderr.

    It exits with 0 for an answer, 1 for a failure, and 3 when the run waits for approval.
    """
    typed = " ".join(word for word in text or () if word != "-")
    piped = read_piped(must_come=not (typed or prompt) or "-" in (text or ()))
    if not (asked := "\n\n".join(part for part in (typed, piped) if part.strip())) and not prompt:
        raise invalid('The input is empty; write it as `corral run "..."`, or pipe it in.')
    output_schema = _read_schema(schema) if schema else None
    arguments = parse_pairs(arg or ())
    screen = Screen(quiet=quiet, as_json=as_json)
    ended = with_client(
        "agent",
        lambda client: follow(
            client,
            client.stream_run(
                asked,
                model=model,
                session=session,
                skill=skill,
                prompt=prompt,
                prompt_arguments=arguments,
                output_schema=output_schema,
            ),
            screen,
        ),
    )
    raise typer.Exit(screen.finish(ended))


def _read_schema(path: Path) -> dict[str, Any]:
    if not isinstance(schema := read_document(path), dict):
        raise invalid(f"{path} must hold a JSON Schema object.")
    return schema
