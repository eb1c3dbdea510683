import asyncio

import httpx
import pytest
from playwright.async_api import expect

from tests.fixtures.fleet import Gate
from tests.fixtures.teams import key_of
from tests.real.console.tab import IN_THE_BROWSER

pytestmark = [*IN_THE_BROWSER, pytest.mark.parametrize("team", ["ops"])]


async def test_slots_add_up_during_a_drain_and_the_calls_are_charted(tab, server):
    gate = Gate()
    for host in server.hosts:
        host.hook = gate
    body = {"model": "twin", "messages": [{"role": "user", "content": "Hi."}], "stream": False}
    async with httpx.AsyncClient(
        base_url=server.url, headers=key_of("ops"), timeout=None, trust_env=False
    ) as http:
        replies = asyncio.gather(*(http.post("/api/chat", json=body) for _ in range(13)))
        await tab.open("fleet")
        await tab.shows("Slots in use\n10 of 10", "Calls waiting\n3")

        await tab.press("Drain gpu-1")

        await tab.shows("drained", "Slots in use\n2 of 2", "8 calls finishing")
        await expect(tab.button("Undrain gpu-1")).to_be_focused()
        gate.open()
        await replies
    await expect(tab.page.get_by_role("figure", name="Calls per minute", exact=True)).to_contain_text("gpu-2")
    await tab.looks_right("fleet")


async def test_a_double_click_on_drain_does_not_undo_itself(tab, client):
    await tab.open("fleet")

    await tab.double_click("Drain gpu-2", then="Undrain gpu-2")

    await tab.shows("drained")
    assert (len(tab.posts("/drain")), tab.posts("/undrain")) == (1, [])


async def test_a_late_answer_does_not_undo_a_drain(tab):
    await tab.open("fleet")
    await tab.shows("2 of 2")

    async with tab.slow_answer("/v1/hosts$") as answered:
        await answered.wait()
        await tab.press("Drain gpu-2")
        await tab.shows("drained")

    assert await tab.button("Undrain gpu-2").is_visible()
