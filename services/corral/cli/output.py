"""Printing. Results go to stdout and all else to stderr, and text from users, tools and models stays text."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer
from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """The text without control characters, which a terminal would take as commands."""
    return _CONTROL.sub("", text)


def note(text: str, style: str = "dim") -> None:
    Console(stderr=True).print(Text(harmless(text), style), soft_wrap=True)


def warn(text: str) -> None:
    note(f"warning: {text}", "yellow")


def complain(text: str) -> None:
    note(f"error: {' '.join(text.split())}", "red")


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def print_json(value: Any) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2, ensure_ascii=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading.upper(), overflow="fold")
    for row in rows:
        table.add_row(*(Text(harmless(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a row stays one line for grep
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))
