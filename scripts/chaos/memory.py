"""Another process's memory, as Linux tells it."""

import re
from pathlib import Path


def peak_memory(pid):
    """The most bytes that it has had resident."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
