"""Writes its process id to stderr, and then becomes an MCP server. The SDK does not tell a child's id.

python -I -S launcher.py LC_CTYPE PROGRAM ARGUMENT...
"""

import os
import signal
import sys


def main(locale: str, program: str, *arguments: str) -> None:
    os.write(2, b"%d\n" % os.getpid())
    # Python's start has changed these, and the server would inherit them.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    environment = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    os.execve(program, [program, *arguments], environment | ({"LC_CTYPE": locale} if locale else {}))


if __name__ == "__main__":
    main(*sys.argv[1:])
