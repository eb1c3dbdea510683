"""A theatre: lines of text and lists, integer ids and enums, `is_error`, and full descriptions."""

from typing import Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from scripts.bench.agent.domains.journal import Outage, changes, record

server = MCPServer("theatre", log_level="CRITICAL")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))
outage = Outage()

SHOWS = {  # title, day, director, minutes, venue
    311: ("The Salt Orchard", "friday", "Henrike Maalouf", 135, "Corn Exchange"),
    327: ("Nine Paper Kings", "friday", "Dashiell Oyelaran", 95, "Lantern Room"),
    342: ("A Winter for Moths", "saturday", "Perpetua Lindqvist", 160, "Old Ropery"),
    358: ("Tin Harbour", "sunday", "Osric Benhaddou", 110, "Lantern Room"),
}
VENUES = {  # street, seats, nearest stop
    "Corn Exchange": ("Maltster Row", 640, "Fennel Cross"),
    "Lantern Room": ("Tallow Yard", 185, "Heron Gate"),
    "Old Ropery": ("Capstan Walk", 420, "Bellwether Quay"),
}
FREE_SEATS = {
    311: {"stalls": 74, "circle": 31, "balcony": 57},
    327: {"stalls": 26, "circle": 48, "balcony": 19},
    342: {"stalls": 83, "circle": 67, "balcony": 44},
    358: {"stalls": 39, "circle": 22, "balcony": 61},
}
BOOKINGS = {  # holder, show, row
    90417: ("Wilhelmina Tarrant", 342, "K"),
    90852: ("Joaquim Ellery", 311, "F"),
    90266: ("Saoirse Blount", 358, "R"),
}

Section = Literal["stalls", "circle", "balcony"]


def _show(show_id):
    if show_id not in SHOWS:
        raise ToolError(f"There is no show with id {show_id}.")
    return SHOWS[show_id]


@reads
def list_shows(day: Literal["friday", "saturday", "sunday", "any"] = "any"):
    """Lists the productions on this weekend's programme with their numeric show ids. Can be narrowed to one day."""  # noqa: E501
    return [f"{show[0]} (show id {key})" for key, show in SHOWS.items() if day in ("any", show[1])]


@reads
def show_details(show_id: int):
    """Returns the title, director, running time and venue of one production, given its numeric show id."""
    title, _, director, minutes, venue = _show(show_id)
    return f"Title: {title}\nDirector: {director}\nRunning time: {minutes} minutes\nVenue: {venue}"


@reads
def venue_info(venue: str):
    """Returns visitor information for one of our venues: its street, capacity and the nearest tram stop."""
    name = venue.strip().title().removeprefix("The ")
    if name not in VENUES:
        raise ToolError(f"'{venue}' is not one of our venues.")
    street, seats, stop = VENUES[name]
    return f"Venue: {name}\nStreet: {street}\nCapacity: {seats}\nNearest tram stop: {stop}"


@reads
def seats_available(show_id: int, section: Section):
    """Returns how many seats are still unsold for a production in one section of the auditorium."""
    _show(show_id)
    if show_id == 358 and outage.strikes():
        raise ToolError("The box office system timed out. Please try again.")
    taken = sum(each["seats"] for each in changes("reserve", show=show_id, section=section))
    return f"Unsold seats: {FREE_SEATS[show_id][section] - taken}"


@reads
def lookup_booking(booking_number: int):
    """Finds an existing booking by its number, and returns who holds it, the show id and the row."""
    if booking_number not in BOOKINGS:
        raise ToolError(f"There is no booking {booking_number}.")
    holder, show_id, row = BOOKINGS[booking_number]
    state = "cancelled" if changes("cancel", booking=booking_number) else "confirmed"
    return f"Holder: {holder}\nShow id: {show_id}\nRow: {row}\nState: {state}"


@server.tool()
def reserve_seats(show_id: int, section: Section, seats: int):
    """Reserves seats for a production in the given section. Every call makes a new reservation."""
    title = _show(show_id)[0]
    record("reserve", show=show_id, section=section, seats=seats)
    return f"Reserved {seats} in the {section} for {title}."


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def cancel_booking(booking_number: int):
    """Cancels an existing booking and refunds the holder. This cannot be undone."""
    if booking_number not in BOOKINGS:
        raise ToolError(f"There is no booking {booking_number}.")
    record("cancel", booking=booking_number)
    return f"Booking {booking_number} is cancelled."


if __name__ == "__main__":
    server.run()
