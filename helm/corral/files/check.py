"""What `helm test` runs.

With the admin's key, it passes when every service and the database answer. Without a key, corral tells only
of the whole, so the hosts and the MCP servers must be up too.
"""

import asyncio
import os
import sys

from corral.client import Client


async def check() -> bool:
    async with Client(timeout=30) as corral:
        health = await corral.health()
        print("corral is", health.status)
        for part in [*health.services, *health.hosts, *health.mcp_servers]:
            print(part.name, "is up" if part.healthy else f"is down. {part.error}")
        if os.environ.get("CORRAL_API_KEY"):
            await corral.runs(page_size=1)
    return all(part.healthy for part in health.services) if health.services else health.status == "ok"


sys.exit(not asyncio.run(check()))
