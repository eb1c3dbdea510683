"""`corral run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from corral.api.knowledge import MAX_DOCUMENT_BYTES
from corral.cli.connection import with_client
from corral.cli.following import Screen, follow
from corral.cli.options import Agent, Metadata, Model, Quiet, Session, Skill
from corral.cli.output import AsJson
from corral.cli.pairs import parse_pairs
from corral.cli.piped import read_piped
from corral.common.errors import invalid, too_large
from corral.common.yaml_files import read_document

app = typer.Typer()


@app.command()
def run(
    text: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="Piped text is added to it.")
    ] = None,
    agent: Agent = None,
    model: Model = None,
    session: Session = None,
    skill: Skill = None,
    prompt: Annotated[str | None, typer.Option(help="An MCP server's prompt to start from.")] = None,
    arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument of that prompt.")
    ] = None,
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="A JSON Schema for the answer.")] = None,
    instructions: Annotated[str | None, typer.Option(help="Added to the system prompt.")] = None,
    tool: Annotated[
        list[str] | None, typer.Option(help="Only this tool, or a pattern. May be repeated.")
    ] = None,
    file: Annotated[list[Path] | None, typer.Option(help="A file to read. May be repeated.")] = None,
    image: Annotated[list[Path] | None, typer.Option(help="An image to look at. May be repeated.")] = None,
    user: Annotated[str | None, typer.Option(help="The person that it is for.")] = None,
    meta: Metadata = None,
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
    arguments, metadata = parse_pairs(arg or ()), parse_pairs(meta or ())
    files = [{"name": path.name, "content": _read_bytes(path)} for path in file or ()]
    images = [_read_bytes(path) for path in image or ()]
    screen = Screen(quiet=quiet, as_json=as_json)
    ended = with_client(
        "agent",
        lambda client: follow(
            client,
            client.stream_run(
                asked,
                agent=agent,
                model=model,
                instructions=instructions,
                tools=tool or None,
                files=files,
                images=images,
                user=user,
                metadata=metadata,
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


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise invalid(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_DOCUMENT_BYTES:
        raise too_large(f"{path} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB; send a part of it.")
    if not content:
        raise invalid(f"{path} is empty.")
    return content


def _read_schema(path: Path) -> dict[str, Any]:
    if not isinstance(schema := read_document(path), dict):
        raise invalid(f"{path} must hold a JSON Schema object.")
    return schema
