"""Cron expressions: cronsim's, with the shorthands and with ranges that wrap around."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError
from cronsim.cronsim import Field

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CYCLES = {
    Field.MINUTE: range(60),
    Field.HOUR: range(24),
    Field.DAY: range(1, 32),
    Field.MONTH: range(1, 13),
    Field.DOW: range(7),
}
_RANGE = re.compile(r"(\w+)-(\w+)(?:/(0*[1-9][0-9]*))?")


def check_cron(written: str) -> str:
    """Validates a cron expression or a shorthand, and returns it as five fields."""
    cron = _SHORTHANDS.get(written.strip().lower(), " ".join(written.split()))
    if len(cron.split()) != len(_CYCLES):
        raise ValueError('expected minute, hour, day, month and weekday, as in "0 9 * * mon-fri"')
    try:
        next(cron_times(cron, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(str(error).lower()) from error
    except StopIteration:
        raise ValueError("no date matches it") from None
    return cron


def cron_times(cron: str, after: datetime) -> Iterator[datetime]:
    fields = [
        ",".join(_unwrapped(field, term) for term in text.split(","))
        for field, text in zip(_CYCLES, cron.upper().split(), strict=True)
    ]
    return CronSim(" ".join(fields), after)


def _unwrapped(field: Field, term: str) -> str:
    """A range that ends before it starts, such as FRI-SUN or 22-2, as a list. cronsim refuses such ranges."""
    if not (found := _RANGE.fullmatch(term)):
        return term
    first, last, cycle = field.int(found[1]), field.int(found[2]), _CYCLES[field]
    if first <= last:
        return term
    values = [*range(first, cycle.stop), *range(cycle.start, last + 1)]
    return ",".join(map(str, values[:: int(found[3] or 1)]))
