"""A marina office: plain-text results, and failures reported as ordinary text."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from scripts.bench.agent.domains.journal import record

server = MCPServer("marina", log_level="CRITICAL")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))

# name: type, length in metres, skipper, berth, open yard job
BOATS = {
    "Sea Thrift": ("sloop", 9.4, "Alasdair Penhale", "A12", "J-308"),
    "Halcyon": ("ketch", 13.2, "Birgit Sorensen", "C04", "J-341"),
    "Little Auk": ("motor cruiser", 7.6, "Tomasz Wrobel", "B27", None),
    "Morwenna": ("cutter", 11.8, "Imogen Achebe", "B15", "J-377"),
    "Second Wind": ("catamaran", 12.5, "Rafael Quintero", "D09", "J-392"),
}
RENAMED = {"Blue Moon": "Morwenna"}
# berth: depth at low water in metres, shore power in amps, gate code
BERTHS = {
    "A12": (2.3, 16, 4816),
    "A18": (2.1, 16, 4816),
    "B15": (2.9, 32, 7253),
    "B27": (1.6, 16, 7253),
    "C04": (3.7, 63, 9047),
    "D09": (3.4, 32, 3692),
}
# job: boat, work, status, contractor, estimate in pounds
JOBS = {
    "J-308": ("Sea Thrift", "replace the forestay", "waiting for parts", "Tregarth Rigging", 640),
    "J-341": ("Halcyon", "rebuild the gearbox", "in progress", "Dunmore Diesel", 1875),
    "J-377": ("Morwenna", "repair the mainsail", "ready for collection", "Kittiwake Sails", 295),
    "J-392": ("Second Wind", "rewire the windlass", "not started", "Voltmar Electrics", 430),
}
# firm: contact, phone, day on site
CONTRACTORS = {
    "Tregarth Rigging": ("Jory Nankivell", "555-0131", "Monday"),
    "Dunmore Diesel": ("Siobhan Keaveney", "555-0158", "Wednesday"),
    "Kittiwake Sails": ("Anouk Verhaegen", "555-0172", "Thursday"),
    "Voltmar Electrics": ("Femi Adeyinka", "555-0196", "Friday"),
}
# day: high water, its height in metres, low water
TIDES = {
    "Monday": ("06:12", 4.6, "12:27"),
    "Tuesday": ("07:03", 4.8, "13:16"),
    "Wednesday": ("07:51", 5.1, "14:04"),
    "Thursday": ("08:38", 5.3, "14:49"),
    "Friday": ("09:22", 5.2, "15:36"),
    "Saturday": ("10:07", 4.9, "16:21"),
    "Sunday": ("10:54", 4.7, "17:08"),
}
POUNDS_PER_METRE_PER_NIGHT = 3.15


def _matching(text, names):
    text = text.strip().lower()
    return next((name for name in names if text and text in name.lower()), None)


def _no_berth(berth):
    return f"There is no berth '{berth}'. Berth numbers are a pontoon letter and two digits, like A01."


@reads
def find_boat(name: str) -> str:
    """Look up a boat in the register by its name or its skipper's. Shows its size, berth and yard work."""
    skippers = {details[2]: boat for boat, details in BOATS.items()}
    boat = _matching(name, BOATS) or skippers.get(_matching(name, skippers))
    if not boat:
        if old := _matching(name, RENAMED):
            return f"No boat is registered as {old} any more. She was renamed {RENAMED[old]} in April."
        return f"Nothing in the register matches '{name}'."
    kind, length, skipper, berth, job = BOATS[boat]
    return f"{boat}, {length} m {kind}\nSkipper: {skipper}\nBerth: {berth}\nOpen yard job: {job or 'none'}"


@reads
def berth_info(berth: str) -> str:
    """Show a berth's depth, shore power, gate code and current occupant. Takes a berth number like A01."""
    key = berth.strip().upper()
    if key not in BERTHS:
        return _no_berth(berth)
    depth, amps, code = BERTHS[key]
    boat = next((boat for boat, details in BOATS.items() if details[3] == key), None)
    return (
        f"Berth {key} is {f'occupied by {boat}' if boat else 'vacant'}. Depth at low water is {depth} m, "
        f"shore power is {amps} amps and the pontoon gate code is {code}."
    )


@reads
def yard_job(job_number: str) -> str:
    """Show the status, contractor and estimate for a boatyard job (J-100, for example)."""
    key = job_number.strip().upper()
    if key == "J-355":
        return "Can't open J-355: it was closed and the work was carried over to J-392."
    if key not in JOBS:
        return f"Couldn't find job {job_number}."
    boat, work, status, firm, estimate = JOBS[key]
    return f"{key}: {work} on {boat}\nStatus: {status}\nContractor: {firm}\nEstimate: £{estimate}"


@reads
def contractor_details(company: str) -> str:
    """Contact details for one of the marina's approved contractors, and the day they are on site."""
    firm = _matching(company, CONTRACTORS)
    if not firm:
        return f"'{company}' isn't an approved contractor. We work with {', '.join(CONTRACTORS)}."
    contact, phone, day = CONTRACTORS[firm]
    return f"{firm}: ask for {contact} on {phone}. On site every {day}."


@reads
def tide_times(day: str) -> str:
    """Daytime high and low water at the harbour entrance for a day of this week (Monday to Sunday)."""
    key = _matching(day, TIDES)
    if not key:
        return f"No tide table for '{day}'. Give the name of a day of the week."
    high, height, low = TIDES[key]
    return f"{key}: high water {high} ({height} m), low water {low}."


@reads
def mooring_quote(length_m: float, nights: int) -> str:
    """Work out the visitor mooring fee from a boat's length in metres and the number of nights."""
    if length_m <= 0 or nights <= 0:
        return "Length and nights must both be more than zero."
    fee = length_m * nights * POUNDS_PER_METRE_PER_NIGHT
    return f"{nights} night(s) for a {length_m:g} m boat comes to £{fee:.2f}, water included."


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def order_fuel(berth: str, litres: int) -> str:
    """Send the fuel barge to a berth with diesel. The cost goes on the berth holder's account."""
    key = berth.strip().upper()
    if key not in BERTHS:
        return _no_berth(berth)
    if litres <= 0:
        return "Nothing ordered: litres must be more than zero."
    record("fuel", berth=key, litres=litres)
    return f"Ordered {litres} litres of diesel for berth {key}. The barge will call on its next round."


if __name__ == "__main__":
    server.run()
