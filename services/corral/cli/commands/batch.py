"""`corral batch`."""

import typer

from corral.cli.batches.commands import long_books, review, runs

app = typer.Typer(help="Run a long job whose answers are paid for once.", no_args_is_help=True)

app.command()(runs.plan)
app.command()(runs.run)
app.command()(runs.status)
app.command()(review.show)
app.command()(review.reroll)
app.command()(review.correct)
app.command()(review.corrections)
app.command()(long_books.keep)
app.command()(long_books.terms)
app.command()(long_books.rename)
app.command()(runs.cancel)
app.command("list")(runs.list_batches)
app.command()(runs.delete)
