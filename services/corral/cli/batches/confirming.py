"""Asks before something that cannot be undone."""

import sys

import typer

from corral.cli.output import harmless


def confirm(question: str) -> bool:
    """With nobody at a terminal, the answer is no."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()) and typer.confirm(
        harmless(question), err=True
    )
