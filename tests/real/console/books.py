"""A small batch, `winter`, for the pages that show one."""

from corral.api.rest.batches import Definition
from tests.fixtures.stack import until

STAGE = {
    "name": "translate",
    "model": "small",
    "prompt": "{{ text }}",
    "attempts": 1,
    "options": {"temperature": 0.3},
    "gates": {"coverage": {"min_ratio": 0.5}},
}
SNOW, ROAD = "The snow fell all night long.", "Nobody came down the road."


def translate(body):
    """Its answer about a wolf is too short, and gets flagged."""
    return "No." if "Wolf" in str(body) else f"{SNOW}\n\n{ROAD}"


def book(*subjects):
    """A chapter for each subject. Each is one chunk of two paragraphs."""
    files = [
        {"name": f"ch{n}.txt", "text": f"Der {subject} kam in der Nacht {n}.\n\nNiemand ging den Weg {n}."}
        for n, subject in enumerate(subjects, 1)
    ]
    return Definition(settings={"stages": [STAGE]}, files=files)


async def run_to_end(client, definition, **options):
    async def has_ended():
        return (await client.get_batch("winter")).state != "running"

    await client.run_batch("winter", definition, **options)
    await until(has_ended)
