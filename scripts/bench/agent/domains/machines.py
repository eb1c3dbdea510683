"""A server room: compact JSON, lists, chains through ids and names, and failures as ordinary text."""

import json
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import Field

from scripts.bench.agent.domains.journal import changes, record

server = MCPServer("machines", log_level="CRITICAL")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))

MACHINES = {
    "kestrel": {"os": "Fenwick Linux", "ramGb": 96, "rack": "r14", "team": "Atlas"},
    "bramble": {"os": "Corvid BSD", "ramGb": 384, "rack": "r27", "team": "Juniper"},
    "marlin": {"os": "Halcyon Server", "ramGb": 48, "rack": "r33", "team": "Sable"},
    "tundra": {"os": "Fenwick Linux", "ramGb": 224, "rack": "r27", "team": "Sable"},
}
RETIRED = {"osprey": "tundra"}
RACKS = {
    "r14": {"building": "Thackeray", "powerWatts": 3150},
    "r27": {"building": "Mossgiel", "powerWatts": 5720},
    "r33": {"building": "Underhay", "powerWatts": 2480},
}
TEAMS = {
    "Atlas": {"onCall": "Leopold Nakagawa", "channel": "#ridge-ops"},
    "Juniper": {"onCall": "Farida Wexcombe", "channel": "#berry-desk"},
    "Sable": {"onCall": "Torvald Imbert", "channel": "#night-watch"},
}
TICKETS = {
    6104: {"summary": "Fan rattles", "host": "marlin", "reporter": "Agnes Rookwood", "priority": "low"},
    6239: {"summary": "Clock drifts", "host": "kestrel", "reporter": "Milo Castellane", "priority": "normal"},
    6571: {"summary": "Backups stall", "host": "bramble", "reporter": "Zofia Penhale", "priority": "urgent"},
    6688: {"summary": "Login is slow", "host": "tundra", "reporter": "Ewart Sandoval", "priority": "low"},
}
MERGED = {6350: 6571}

Hostname = Annotated[str, Field(description="Short hostname")]


def _error(message):
    return json.dumps({"error": message})


@reads
def describe_host(hostname: Hostname):
    """Inventory record of a machine: operating system, memory, rack and owning team."""
    name = hostname.strip().lower()
    if name in RETIRED:
        return _error(f"{name} is decommissioned; it was replaced by {RETIRED[name]}")
    return json.dumps(MACHINES[name]) if name in MACHINES else _error("host not found")


@reads
def describe_rack(rack: str):
    """Where a rack stands and what power it draws."""
    name = rack.strip().lower().removeprefix("rack ")
    return json.dumps(RACKS[name]) if name in RACKS else _error("rack not found")


@reads
def team_contacts(team: Annotated[str, Field(description="Team name")]):
    """A team's on-call engineer and chat channel."""
    name = team.strip().title().removesuffix(" Team").removeprefix("Team ")
    return json.dumps(TEAMS[name]) if name in TEAMS else _error("team not found")


@reads
def read_ticket(number: int):
    """Read one helpdesk ticket."""
    if number in MERGED:
        return _error(f"ticket {number} was merged into ticket {MERGED[number]}")
    return json.dumps(TICKETS[number]) if number in TICKETS else _error("ticket not found")


@reads
def open_tickets(priority: Literal["low", "normal", "urgent"]):
    """Numbers of the open tickets that have a given priority."""
    return json.dumps([number for number, ticket in TICKETS.items() if ticket["priority"] == priority])


@server.tool()
def schedule_reboot(hostname: Hostname, minutes: Annotated[int, Field(description="Delay before it starts")]):
    """Queue a reboot of a machine."""
    name = hostname.strip().lower()
    if name not in MACHINES:
        return _error("host not found")
    record("reboot", host=name, minutes=minutes)
    return json.dumps({"queued": True, "rebootsPending": len(changes("reboot", host=name))})


if __name__ == "__main__":
    server.run()
