from playwright.async_api import expect

from tests.real.console.tab import IN_THE_BROWSER, MARKUP

pytestmark = IN_THE_BROWSER


async def test_times_are_in_the_schedules_zone_and_intervals_exact(tab, client):
    await client.put_schedule("digest", f"Sum up. {MARKUP}", cron="0 9 1 1 *", timezone="Europe/Paris")
    await client.put_schedule("often", "Look.", every_seconds=150)
    await client.pause_schedule("often")
    await client.put_schedule("seldom", "Look.", every_seconds=90_000)

    await tab.open("schedules")

    await expect(tab.rows("Schedules")).to_contain_text(
        ["09:00 Europe/Paris", "Every 2 min 30 s", "America/New_York"]
    )
    await tab.looks_right("schedules")


async def test_a_double_click_or_a_retry_runs_it_once_and_pause_stays(tab, client):
    await client.put_schedule("digest", "Sum up.", cron="0 9 1 1 *")
    await tab.open("schedules/digest")
    await tab.shows("It has not run yet")

    await tab.double_click("Run now", then="Run now")
    await tab.double_click("Pause", then="Resume")
    await tab.shows("Started by hand", "succeeded", "paused")
    await tab.lose_next_answer("/run")
    await tab.press("Run now")
    await tab.shows("It may or may not have gone through")
    await tab.looks_right("schedule")
    await tab.press("Run now")
    await tab.lacks("may not have")
    await expect(tab.button("Run now")).to_be_enabled()

    assert (len(tab.posts("/run")), tab.posts("/resume")) == (3, [])
    assert len((await client.ticks("digest")).ticks) == 2
