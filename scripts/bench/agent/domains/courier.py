"""A parcel service: JSON results, chains through ids, `is_error`, and described parameters."""

from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from scripts.bench.agent.domains.journal import changes, record

server = MCPServer("courier", log_level="CRITICAL")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))

PARCELS = {
    "PX-4821": {"status": "in transit", "weight_kg": 6.4, "destination": "Harnwick", "driver_id": "D-17"},
    "PX-7730": {"status": "held at customs", "weight_kg": 13.9, "destination": "Oslet", "driver_id": "D-52"},
    "PX-1196": {"status": "delivered", "weight_kg": 2.7, "destination": "Brindlemoor", "driver_id": "D-38"},
    "PX-5064": {"status": "damaged", "weight_kg": 21.3, "destination": "Quillby", "driver_id": "D-64"},
    "PX-9358": {"status": "in transit", "weight_kg": 8.8, "destination": "Tavrin", "driver_id": "D-38"},
}
RELABELLED = {"PX-2205": "PX-9358"}
DRIVERS = {
    "D-17": {"name": "Ilka Varnhagen", "phone": "555-0143", "depot_code": "NRT"},
    "D-52": {"name": "Tobiah Okonde", "phone": "555-0178", "depot_code": "WXF"},
    "D-38": {"name": "Maren Szeliga", "phone": "555-0126", "depot_code": "KLM"},
    "D-64": {"name": "Ruben Achterberg", "phone": "555-0191", "depot_code": "NRT"},
}
DEPOTS = {
    "NRT": {"address": "Cinder Lane", "manager": "Odile Prewitt", "closes_at": "18:45"},
    "WXF": {"address": "Gannet Road", "manager": "Casimir Thole", "closes_at": "20:15"},
    "KLM": {"address": "Pewter Street", "manager": "Yusra Delacorte", "closes_at": "17:20"},
}
RECIPIENTS = {
    "Nadia Ferrow": "PX-4821",
    "Emeric Stahl": "PX-7730",
    "Lucan Abernethy": "PX-1196",
    "Priya Vantongeren": "PX-5064",
    "Gideon Marsh": "PX-9358",
}
EUROS_PER_KG = {"economy": 1.85, "standard": 2.65, "express": 4.35}

Tracking = Annotated[str, Field(description="The parcel's tracking number")]


def _known(table, key, what):
    key = key.strip().upper()
    if key in RELABELLED and table is PARCELS:
        raise ToolError(f"{key} was relabelled. Its new tracking number is {RELABELLED[key]}.")
    if key not in table:
        raise ToolError(f"Unknown {what}: {key}")
    return key


@reads
def get_parcel(tracking_number: Tracking):
    """Get a parcel's status, weight, destination and assigned driver."""
    key = _known(PARCELS, tracking_number, "tracking number")
    parcel = {"tracking_number": key, **PARCELS[key]}
    for change in changes("redirect", parcel=key):
        parcel["destination"] = change["town"]
    return parcel


@reads
def search_parcels(recipient: Annotated[str, Field(description="Full or partial name of the recipient")]):
    """Find the tracking numbers of parcels addressed to a person."""
    found = [name for name in RECIPIENTS if recipient.strip().lower() in name.lower()]
    return {"matches": [{"recipient": name, "tracking_number": RECIPIENTS[name]} for name in found]}


@reads
def get_driver(driver_id: Annotated[str, Field(description="The driver's ID")]):
    """Get a driver's name, phone number and home depot."""
    key = _known(DRIVERS, driver_id, "driver ID")
    return {"driver_id": key, **DRIVERS[key]}


@reads
def get_depot(depot_code: Annotated[str, Field(description="Three-letter depot code")]):
    """Get a depot's address, manager and closing time."""
    key = depot_code.strip().upper()
    if key not in DEPOTS:
        raise ToolError(f"Unknown depot code: {key}. Codes: NRT (Northgate), WXF (Wexfold), KLM (Kelmouth).")
    return {"depot_code": key, **DEPOTS[key]}


@reads
def quote_shipping(
    weight_kg: Annotated[float, Field(description="Weight in kilograms", gt=0)],
    service: Annotated[Literal["economy", "standard", "express"], Field(description="Service level")],
):
    """Calculate the price of sending a parcel."""
    return {"service": service, "price_eur": round(3.2 + weight_kg * EUROS_PER_KG[service], 2)}


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def redirect_parcel(
    tracking_number: Tracking, town: Annotated[str, Field(description="The new destination")]
):
    """Change the town that a parcel is delivered to. A fee is charged each time."""
    key = _known(PARCELS, tracking_number, "tracking number")
    record("redirect", parcel=key, town=town)
    return {"ok": True, "tracking_number": key, "destination": town}


if __name__ == "__main__":
    server.run()
