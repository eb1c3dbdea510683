"""What the records of calls cost. It writes its rows into docs/reference/operations.md.

python -m scripts.bench.calls [cpu-sqlite] [cpu-postgres] [page-sqlite] [page-postgres]
"""

import asyncio
import sys
from functools import partial

from scripts.bench.calls.cpu import cpu_per_request
from scripts.bench.calls.pages import first_page
from scripts.bench.rows import DOCS, measure, update

SCENARIOS = {
    "cpu-sqlite": partial(cpu_per_request, on_postgres=False),
    "cpu-postgres": partial(cpu_per_request, on_postgres=True),
    "page-sqlite": partial(first_page, on_postgres=False),
    "page-postgres": partial(first_page, on_postgres=True),
}

if __name__ == "__main__":
    update(
        asyncio.run(measure(SCENARIOS[name] for name in sys.argv[1:] or SCENARIOS)),
        DOCS / "reference/operations.md",
    )
