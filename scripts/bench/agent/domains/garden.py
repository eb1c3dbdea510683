"""A botanic garden: sentences, chains through names, failures as ordinary text, terse, no annotations."""

from mcp.server.mcpserver import MCPServer

from scripts.bench.agent.domains.journal import changes, record

server = MCPServer("garden", log_level="CRITICAL")

PLANTS = {  # house, height in cm, month of flowering
    "Moonvetch": ("Larkin House", 85, "October"),
    "Copper Sedge": ("Ashgrove House", 142, "February"),
    "Velvet Tansy": ("Dunmore House", 37, "August"),
    "Glass Fern": ("Pellam House", 63, "November"),
    "Ember Lily": ("Ashgrove House", 118, "April"),
}
OLD_NAMES = {"Widow's Comb": "Glass Fern", "Fox Candle": "Ember Lily"}
HOUSES = {  # degrees, keeper
    "Larkin House": (23, "Bettina Orlo"),
    "Ashgrove House": (29, "Corwin Adeyemi"),
    "Dunmore House": (16, "Sunniva Kray"),
    "Pellam House": (19, "Anselm Duquette"),
}
STAFF = {  # extension, day off
    "Bettina Orlo": (4417, "Thursday"),
    "Corwin Adeyemi": (4862, "Monday"),
    "Sunniva Kray": (4035, "Wednesday"),
    "Anselm Duquette": (4690, "Friday"),
}
SHED = {"bone meal": 46, "twine": 73, "clay pots": 214, "grit": 58}


def _find(names, wanted):
    wanted = wanted.strip().lower().removeprefix("the ")
    found = [name for name in names if wanted and wanted in name.lower()]
    return found[0] if len(found) == 1 else None


@server.tool()
def plant(name: str):
    """Plant details."""
    if old := _find(OLD_NAMES, name):
        return f"No entry. {old} is an old name, look under {OLD_NAMES[old]}."
    if not (found := _find(PLANTS, name)):
        return f"Sorry, no plant called {name}."
    house, height, month = PLANTS[found]
    return f"{found} grows in {house}. It is {height} cm tall and flowers in {month}."


@server.tool()
def glasshouse(name: str):
    """Glasshouse temperature and keeper."""
    if not (found := _find(HOUSES, name)):
        return f"Sorry, no glasshouse called {name}."
    degrees, keeper = HOUSES[found]
    watered = "".join(f" It got {each['litres']} litres today." for each in changes("water", house=found))
    return f"{found} is kept at {degrees} degrees and is looked after by {keeper}.{watered}"


@server.tool()
def staff(name: str):
    """Staff directory."""
    if not (found := _find(STAFF, name)):
        return f"Sorry, nobody called {name} works here."
    extension, day = STAFF[found]
    return f"{found} is on extension {extension} and has {day} off."


@server.tool()
def shed_stock(item: str):
    """Count supplies."""
    if not (found := _find(SHED, item)):
        return f"Sorry, no such item. The shed has: {', '.join(SHED)}."
    return f"There are {SHED[found]} units of {found} in the shed."


@server.tool()
def water(glasshouse: str, litres: int):
    """Run the sprinklers."""
    if not (found := _find(HOUSES, glasshouse)):
        return f"Sorry, no glasshouse called {glasshouse}."
    record("water", house=found, litres=litres)
    return f"Gave {found} {litres} litres."


if __name__ == "__main__":
    server.run()
