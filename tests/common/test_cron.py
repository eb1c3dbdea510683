from datetime import UTC, datetime
from itertools import islice

import pytest

from corral.agent.schedules.timing import ticks_after
from corral.api.schedules import ScheduleSettings


def ticks(cron):
    return list(
        islice(ticks_after(ScheduleSettings(input="x", cron=cron), datetime(2026, 1, 1, tzinfo=UTC)), 30)
    )


@pytest.mark.parametrize(
    ("cron", "spelt_out"),
    [
        ("0 9 * * sat-sun", "0 9 * * 6,0"),
        ("0 9 * * Fri-Sun", "0 9 * * 5,6,0"),
        ("0 9 * * wed,fri-mon", "0 9 * * 3,5,6,0,1"),
        ("0 9 * * mon-sun", "0 9 * * *"),
        ("0 9 * * 6-0", "0 9 * * 6,0"),
        ("0 9 * * 7-2", "0 9 * * 0,1,2"),
        ("0 9 * * fri-tue/2", "0 9 * * 5,0,2"),
        ("0 9 1 nov-feb *", "0 9 1 11,12,1,2 *"),
        ("0 22-2 * * *", "0 22,23,0,1,2 * * *"),
        ("50-10/10 9 30-2 * *", "50,0,10 9 30,31,1,2 * *"),
        ("@midnight", "0 0 * * *"),
        ("@Annually", "0 0 1 1 *"),
    ],
)
def test_wrapping_ranges_and_shorthands_tick_as_if_spelt_out(cron, spelt_out):
    assert ticks(cron) == ticks(spelt_out)


def test_a_range_is_kept_as_it_was_written():
    assert ScheduleSettings(input="x", cron="0 9 * * sat-sun").cron == "0 9 * * sat-sun"


@pytest.mark.parametrize("days", ["sat-son", "8-1", "sat-sun/0", "sat-"])
def test_a_bad_range_names_its_field(days):
    with pytest.raises(ValueError, match="bad day-of-week"):
        ticks(f"0 9 * * {days}")
