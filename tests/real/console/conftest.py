import json
import shutil
from functools import partial

import pytest
import pytest_asyncio

from tests.fakes.ollama import FakeOllama
from tests.real.console import books
from tests.real.console.server import SHARED_MODELS, TEAMS, Server, models_of_first_host
from tests.real.console.tab import Tab

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_unused_teams = iter(TEAMS)

shared = partial(pytest_asyncio.fixture, scope="package", loop_scope="package")
for_each_test = partial(pytest_asyncio.fixture, loop_scope="package")


@shared()
async def browser():
    from playwright.async_api import async_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "Install Chromium, and put it on PATH."
    async with async_playwright() as playwright:
        yield (launched := await playwright.chromium.launch(executable_path=chromium, args=_QUIET))
        await launched.close()


@shared()
async def server(tmp_path_factory):
    async with FakeOllama(*models_of_first_host()) as first, FakeOllama(*SHARED_MODELS) as second:
        started = Server(tmp_path_factory.mktemp("console"), first, second)
        await started.start()
        yield started
        await started.stop()


@pytest.fixture
def ollama(server):
    return server.hosts[0]


@pytest.fixture
def team():
    """A test that needs another names it, with `parametrize`."""
    return next(_unused_teams)


@for_each_test()
async def client(server, team):
    async with server.client(team) as opened:
        yield opened


@for_each_test()
async def new_tab(browser, server, team):
    """Opens a tab that has the team's key. All are of one browser profile, which is in New York."""
    context, tabs = await browser.new_context(locale="en-GB", timezone_id="America/New_York"), []
    context.set_default_timeout(40_000)

    async def open_tab(key=team):
        tabs.append(tab := Tab(await context.new_page(), server.url))
        once = (
            f"if (!window.name) sessionStorage.setItem('corral-key', {json.dumps(key)}); window.name = 'used'"
        )
        if key:
            await tab.page.add_init_script(f"if (location.host) {{ {once} }}")
        return tab

    yield open_tab
    await context.close()
    await server.reset(team)
    assert [error for tab in tabs for error in tab.errors] == []
    assert [each.url for tab in tabs for each in tab.requests if not each.url.startswith(f"{tab.url}/")] == []


@for_each_test()
async def tab(new_tab):
    return await new_tab()


@for_each_test()
async def winter(tab, client, ollama):
    """The console at the first chapter of a finished book, whose second and fourth are flagged."""
    ollama.reply = books.translate
    await books.run_to_end(client, books.book("Schnee", "Wolf", "Wind", "Wolf"))
    ollama.requests.clear()
    await tab.open("batches/winter?file=ch1.txt&chunk=1")
    await tab.shows(books.ROAD, "2 of 4 chunks done")
