"""The command line that both chaos tests have."""

import asyncio
import sys
import tempfile
from pathlib import Path

from scripts.parts.cache import say


def run_test(parser, find_breaches, success):
    """Adds the common options, awaits `find_breaches(options, folder)`, and exits with 1 if it found any."""
    parser.add_argument("--sqlite", action="store_true", help="one process on SQLite")
    parser.add_argument("--logs", type=Path, help="a new folder in which to keep the processes' logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.logs:
            options.logs.mkdir(parents=True)
        breaches = asyncio.run(find_breaches(options, (options.logs or Path(scratch)).absolute()))
    say("\n".join(breaches) or success)
    sys.exit(bool(breaches))
