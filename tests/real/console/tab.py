"""A browser's tab, used as a person would: by the names and the words on the page."""

import asyncio
import os
import re
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
IN_THE_BROWSER = [pytest.mark.real, pytest.mark.asyncio(loop_scope="package"), pytest.mark.timeout(300)]
LOOKS = {"phone": (360, 740, "light"), "dark": (1280, 800, "dark"), "light": (1280, 800, "light")}
_UNNAMED_CONTROLS = """[...document.querySelectorAll("button, a, input, select, textarea")]
    .filter((each) => !(each.ariaLabel || each.labels?.length))
    .filter((each) => !(each.matches("a, button") && each.textContent.trim()))
    .map((each) => each.outerHTML)"""

expect.set_options(timeout=40_000)


class Tab:
    def __init__(self, page, url):
        self.page, self.url, self.requests, self.errors = page, url, [], []
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda said: "Policy" in said.text and self.errors.append(said.text))

    async def open(self, address):
        await self.page.goto(f"{self.url}/ui#/{address}")

    async def sign_in(self, key):
        await self.field("Key").fill(key)
        await self.press("Sign in")

    def button(self, name, role="button"):
        return self.page.get_by_role(role, name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).and_(self.page.locator("input, select, textarea"))

    def rows(self, table):
        return self.page.get_by_role("table", name=table, exact=True).locator("tbody tr")

    def posts(self, ending):
        posted = (each.url for each in self.requests if each.method == "POST")
        return [url for url in posted if url.split("?")[0].endswith(ending)]

    async def shows(self, *texts):
        for text in texts:
            await expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)

    async def lacks(self, text):
        await expect(self.page.locator("body")).not_to_contain_text(text, use_inner_text=True)

    async def press(self, name, role="button", within=None):
        """By keyboard."""
        control = (within or self.page).get_by_role(role, name=name, exact=True)
        await expect(control).to_be_enabled()
        await control.press("Enter")

    async def confirm(self, name):
        await self.press(name, within=self.page.get_by_role("dialog"))

    async def double_click(self, name, *, then):
        """A slow one: its second half comes when the first has had its effect, and `then` is ready."""
        await self.button(name).click()
        await self.button(then).click(trial=True)
        await self.button(then).hover()
        await self.page.mouse.down(click_count=2)
        await self.page.mouse.up(click_count=2)

    async def say(self, text):
        await self.field("Message").fill(text)
        await expect(self.button("Send")).to_be_enabled()
        await self.field("Message").press("Enter")

    async def set_hidden(self, hidden):
        """A headless browser's tabs are all in view."""
        await self.page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    async def lose_next_answer(self, ending):
        """The server gets the request, and the connection is cut before the page has the answer."""
        is_first = iter([True])

        async def cut(route):
            if route.request.method != "POST" or not next(is_first, False):
                return await route.fallback()
            await route.fetch()
            return await route.abort("connectionreset")

        await self.page.route(f"**{ending}", cut)

    @asynccontextmanager
    async def slow_answer(self, pattern):
        """Keeps the next such answer from the page until the exit. Gives an event, set once it is held."""
        answered, released, delivered = asyncio.Event(), asyncio.Event(), asyncio.Event()
        is_first = iter([True])

        async def hold(route):
            if not next(is_first, False):
                return await route.fallback()
            response = await route.fetch()
            answered.set()
            await released.wait()
            await route.fulfill(response=response)
            return delivered.set()

        await self.page.route(re.compile(pattern), hold)
        yield answered
        released.set()
        await delivered.wait()
        await self.page.unroute_all(behavior="wait")
        await self.page.evaluate("fetch('/v1/health').then((response) => response.text())")  # lets it draw

    async def looks_right(self, name):
        """No text has become markup, each control has a name, and nothing is wider than the screen."""
        assert await self.page.locator("main b, main img:not([src='/ui/icon.svg'])").count() == 0
        assert await self.page.evaluate(_UNNAMED_CONTROLS) == []
        for look, (width, height, scheme) in LOOKS.items():
            await self.page.set_viewport_size({"width": width, "height": height})
            await self.page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                await self.page.screenshot(path=Path(folder, f"{name}-{look}.png"), full_page=True)
            assert await self.page.evaluate("document.documentElement.scrollWidth") <= width
