"""Each module here is the subcommand of its name. Its `app` is a Typer with one command, or a group."""
