"""An instrument hire shop: Markdown results, noun_verb tool names, Args docstrings, and coded errors."""

import re
from typing import Literal, NamedTuple

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from scripts.bench.agent.domains.journal import changes, record

server = MCPServer("hire_shop", log_level="CRITICAL")
READ_ONLY = ToolAnnotations(read_only_hint=True)


class Hire(NamedTuple):
    hirer: str
    tag: str
    school: str
    ends: int  # month of the year, from 0
    owed: float


class Item(NamedTuple):
    kind: str
    maker: str
    serial: str
    insured: int


class School(NamedTuple):
    name: str
    teacher: str
    van_day: str
    drop_off: str


MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
HIRES = {
    "HA2048": Hire("Corinne Ashdrew", "T517", "BRK", 2, 37.50),
    "HA2173": Hire("Devraj Mellowes", "T862", "OSJ", 6, 58.25),
    "HA2316": Hire("Ottoline Fairbrace", "T394", "WYN", 9, 14.80),
    "HA2459": Hire("Kwabena Lorrimore", "T730", "OSH", 0, 92.40),
    "HA2581": Hire("Marisol Tennycliff", "T645", "BRK", 10, 46.75),
}
STOCK = {
    "T517": Item("cello", "Brandvold", "7741903", 1450),
    "T862": Item("clarinet", "Quenneval", "3086254", 520),
    "T394": Item("trombone", "Hexworth", "5529817", 785),
    "T730": Item("oboe", "Sarrazel", "9163408", 1690),
    "T645": Item("violin", "Tessarolo", "4470562", 365),
    "T208": Item("flute", "Nimura", "6815739", 610),
}
SCHOOLS = {
    "BRK": School("Brackenhythe Academy", "Lorna Pellisworth", "Tuesday", "caretaker's lodge"),
    "OSJ": School("Ostlebury Juniors", "Hamish Obrecht", "Friday", "library"),
    "OSH": School("Ostlebury High", "Ines Calloquay", "Monday", "drama studio"),
    "WYN": School("Wyndle Park College", "Barnaby Ekwall", "Thursday", "sports hall"),
}
MONTHLY = {"cello": 27.5, "clarinet": 15.25, "flute": 13.9, "oboe": 31.4, "trombone": 18.6, "violin": 11.35}
SETUP_FEE = 8


class ShopError(ToolError):
    def __init__(self, code, detail):
        super().__init__(f"[{code}] {detail}")


def card(title, rows):
    return "\n".join([f"### {title}", *(f"- **{label}:** {value}" for label, value in rows.items())])


def squash(reference):
    return re.sub(r"[^A-Z0-9]", "", reference.upper())


def load_hire(agreement_no):
    """The agreement as it stands, after payments and extensions."""
    key = "HA" + squash(agreement_no).removeprefix("HA")
    if key not in HIRES:
        raise ShopError("NO_AGREEMENT", f"Nothing on file under {agreement_no!r}.")
    hire = HIRES[key]
    paid = sum(each["amount"] for each in changes("payment", agreement=key))
    added = sum(each["months"] for each in changes("extend", agreement=key))
    return key, hire._replace(owed=hire.owed - paid, ends=(hire.ends + added) % 12)


def require_positive(field, value):
    if value <= 0:
        raise ShopError("BAD_VALUE", f"{field} has to be above zero.")


@server.tool(annotations=READ_ONLY)
def hires_search(name: str):
    """Search current hire agreements by customer.

    Args:
        name: All or part of the hirer's name.
    """
    parts = name.casefold().split()
    rows = [
        f"| {key} | {hire.hirer} |"
        for key, hire in HIRES.items()
        if all(part in hire.hirer.casefold() for part in parts)
    ]
    return "\n".join(["| Agreement | Hirer |", "|---|---|", *rows]) if rows else "_No agreements matched._"


@server.tool(annotations=READ_ONLY)
def hires_view(agreement_no: str):
    """Open a hire agreement: hirer, asset tag of the instrument, school, last month and balance.

    Args:
        agreement_no: As printed on the contract, e.g. HA1000.
    """
    key, hire = load_hire(agreement_no)
    return card(
        f"Agreement {key}",
        {
            "Hirer": hire.hirer,
            "Asset tag": hire.tag,
            "School code": hire.school,
            "Runs to end of": MONTHS[hire.ends],
            "Balance owing": f"£{hire.owed:.2f}",
        },
    )


@server.tool(annotations=READ_ONLY)
def stock_view(tag: str):
    """Show one of our instruments: what it is, its maker, serial number and insured value.

    Args:
        tag: The asset tag on the case.
    """
    key = squash(tag)
    if key not in STOCK:
        detail = f"{tag!r} is not an asset tag."
        for other, item in STOCK.items():
            if item.serial == key:
                detail += f" It matches the maker's serial number held for {other}."
        raise ShopError("NO_ASSET", detail)
    item = STOCK[key]
    return card(
        f"Asset {key}",
        {
            "Instrument": item.kind,
            "Maker": item.maker,
            "Serial": item.serial,
            "Insured for": f"£{item.insured:,}",
        },
    )


@server.tool(annotations=READ_ONLY)
def schools_view(school: str):
    """Show a partner school: its music teacher, the day our van calls and where it drops off.

    Args:
        school: School code or name.
    """
    wanted = school.strip().casefold()
    found = [
        code
        for code, each in SCHOOLS.items()
        if wanted in each.name.casefold() or each.name.casefold() in wanted
    ]
    if squash(school) in SCHOOLS:
        found = [squash(school)]
    if len(found) != 1:
        choices = "; ".join(f"{code} = {SCHOOLS[code].name}" for code in found or SCHOOLS)
        code = "AMBIGUOUS" if found else "NO_SCHOOL"
        raise ShopError(code, f"Could not pick a school from {school!r}. Candidates: {choices}")
    match = SCHOOLS[found[0]]
    return card(
        f"{match.name} ({found[0]})",
        {"Music teacher": match.teacher, "Van day": match.van_day, "Drop-off point": match.drop_off},
    )


@server.tool(annotations=READ_ONLY)
def rates_quote(instrument: Literal["cello", "clarinet", "flute", "oboe", "trombone", "violin"], months: int):
    """Price a new hire, set-up fee included. Nothing is booked.

    Args:
        instrument: Type of instrument.
        months: Length of the hire.
    """
    require_positive("months", months)
    total = SETUP_FEE + MONTHLY[instrument] * months
    return card("Quote", {"Instrument": instrument, "Months": months, "Total": f"£{total:.2f}"})


@server.tool()
def hires_extend(agreement_no: str, months: int):
    """Push back the end of a hire.

    Args:
        agreement_no: The agreement to extend.
        months: How many months to add.
    """
    key, _ = load_hire(agreement_no)
    require_positive("months", months)
    record("extend", agreement=key, months=months)
    return f"**Saved.** {key} now runs to the end of {MONTHS[load_hire(key)[1].ends]}."


@server.tool()
def payments_add(agreement_no: str, amount: float):
    """Post a payment received from a hirer to their agreement.

    Args:
        agreement_no: The agreement to credit.
        amount: In pounds.
    """
    key, hire = load_hire(agreement_no)
    require_positive("amount", amount)
    record("payment", agreement=key, amount=amount)
    return f"**Saved.** £{amount:.2f} posted to {key}, leaving £{hire.owed - amount:.2f} to pay."


if __name__ == "__main__":
    server.run()
