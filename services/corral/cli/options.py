"""Options that several commands have."""

from typing import Annotated

import typer

Model = Annotated[str | None, typer.Option("--model", "-m", help="By default the router chooses.")]
Session = Annotated[str | None, typer.Option("--session", "-s", help="Go on with this conversation.")]
Skill = Annotated[str | None, typer.Option("--skill", help="A skill to preload.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no trace.")]
