"""Options that several commands have."""

from typing import Annotated

import typer

Agent = Annotated[str | None, typer.Option("--agent", "-a", help="An agent, as NAME or NAME@VERSION.")]
Model = Annotated[str | None, typer.Option("--model", "-m", help="By default the router chooses.")]
Session = Annotated[str | None, typer.Option("--session", "-s", help="Go on with this conversation.")]
Skill = Annotated[str | None, typer.Option("--skill", help="A skill to preload.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no trace.")]

OfAgent = Annotated[str, typer.Option("--agent", help="Only this agent's.")]
OfUser = Annotated[str, typer.Option("--user", help="Only this user's.")]
Metadata = Annotated[
    list[str] | None, typer.Option("--meta", metavar="KEY=VALUE", help="A label. May be repeated.")
]
Search = Annotated[str, typer.Option("--search", metavar="WORDS", help="Only with these words in the input.")]
