"""What `helm test` runs. It passes when every service answers, and with the admin's key, the database too."""

import asyncio
import os
import sys

from corral.client import Client


async def check() -> bool:
    async with Client(timeout=30) as corral:
        health = await corral.health()
        for part in [*health.services, *health.hosts, *health.mcp_servers]:
            print(part.name, "is up" if part.healthy else f"is down. {part.error}")
        if os.environ.get("CORRAL_API_KEY"):
            await corral.runs(page_size=1)
    return health.status != "stopping" and all(part.healthy for part in health.services)


sys.exit(not asyncio.run(check()))
