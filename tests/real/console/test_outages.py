"""What every page does when corral is away, and when nobody looks."""

from playwright.async_api import expect

from tests.fakes.ollama import calls
from tests.real.console.tab import IN_THE_BROWSER

pytestmark = IN_THE_BROWSER

AWAY = "corral does not answer"


async def test_with_corral_paused_the_fleet_is_not_green_and_then_is_again(tab, server):
    await tab.open("fleet")
    states = tab.page.locator(".cards .badge")
    await expect(states).to_have_text(["up", "up"])

    async with server.paused():
        await tab.shows(AWAY)
        await expect(states).to_have_text(["unknown", "unknown"])
        await tab.looks_right("outage")
        await tab.page.set_viewport_size({"width": 360, "height": 740})
        menu, notice = [await tab.page.locator(each).bounding_box() for each in (".toggle", ".notices")]
        assert notice["x"] + notice["width"] <= menu["x"]

    await expect(states).to_have_text(["up", "up"])
    await tab.lacks(AWAY)


async def test_a_waiting_tab_holds_up_no_shutdown_and_a_page_opened_in_the_outage_recovers(
    tab, server, client, ollama
):
    ollama.will_say(calls("erase"))
    run = await client.run("Erase the notes.")
    await tab.open(f"runs/{run.id}")
    await tab.shows("waits for your approval")

    await server.stop()  # it would wait an hour for a stream
    try:
        await tab.shows(AWAY)
        await tab.press("Approvals 1 waiting", "link")
        await tab.press("Runs", "link")
        await tab.shows("Loading")
    finally:
        await server.start()

    await expect(tab.rows("Runs")).to_contain_text(["Erase the notes."])
    await tab.lacks(AWAY)


async def test_a_console_that_starts_while_the_api_is_away_recovers(tab):
    await tab.page.route("**/v1/**", lambda route: route.fulfill(status=502, body="Bad Gateway"))
    await tab.open("runs")
    await tab.shows(AWAY)

    await tab.page.unroute_all()

    await tab.shows("No runs yet")
    await tab.lacks(AWAY)


async def test_a_hidden_tab_asks_nothing_and_catches_up_when_shown(tab, client):
    await tab.page.clock.install()
    await tab.open("runs")
    await tab.shows("No runs yet")
    await tab.set_hidden(True)
    await tab.page.clock.run_for(1000)
    await tab.page.evaluate(
        "window.asked = 0; const real = fetch; window.fetch = (...all) => (asked++, real(...all)); 0"
    )
    await client.run("Hello.")

    await tab.page.clock.run_for(120_000)

    assert await tab.page.evaluate("asked") == 0
    await tab.set_hidden(False)
    await tab.shows("Hello.")
