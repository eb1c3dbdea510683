"""The console in headless Chromium, against the real services. SCREENSHOTS names a folder for pictures."""

import asyncio
import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from corral.api.rest.batches import Definition
from corral.client import Client
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls, fails, hangs_after, says
from tests.fixtures.fleet import Gate, ask, hosts_config
from tests.fixtures.teams import teams_of

pytestmark = pytest.mark.real

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


class Console:
    def __init__(self, page):
        self.page, self.requests, self.errors = page, [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", self.errors.append)
        page.on("console", lambda said: "Policy" in said.text and self.errors.append(said.text))

    async def open(self, stack, section):
        self.url = stack.url
        await self.page.goto(f"{stack.url}/ui#/{section}")

    async def shows(self, *texts):
        for text in texts:
            await expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)

    async def press(self, name, role="button"):
        """By keyboard."""
        await self.page.get_by_role(role, name=name, exact=True).press("Enter")

    async def say(self, text):
        await expect(self.page.get_by_role("button", name="Send")).to_be_enabled()
        await self.page.get_by_label("Message").fill(text)
        await self.page.keyboard.press("Enter")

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

        await self.page.route(pattern, hold)
        yield answered
        released.set()
        await delivered.wait()
        await self.page.unroute_all(behavior="wait")
        await self.page.evaluate("fetch('/v1/batches').then((response) => response.text())")  # lets it draw

    async def looks_right(self, name):
        assert await self.page.locator("main img, main b").count() == 0
        for width, scheme in ((360, "dark"), (1180, "light")):
            await self.page.set_viewport_size({"width": width, "height": 760})
            await self.page.emulate_media(color_scheme=scheme)
            assert await self.page.evaluate("document.documentElement.scrollWidth") <= width
            if folder := os.environ.get("SCREENSHOTS"):
                await self.page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)


@pytest.fixture
async def console():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "Install Chromium, and put it on PATH."
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield (console := Console(await browser.new_page(locale="en-GB")))
        await browser.close()
    assert console.errors == []
    assert [url for url in console.requests if not url.startswith(f"{console.url}/")] == []


async def test_the_fleet_is_live_and_a_host_can_be_drained(console, start, ollama, new_host):
    ollama.hook = gate = Gate()
    other = await new_host()
    stack = await start(hosts=hosts_config([ollama, other], slots=2), gateway={"poll_seconds": 0.2})
    await console.open(stack, "fleet")
    await console.press("Drain gpu-2")
    await console.shows("drained", "1 of 2")

    replies = [ask(stack, f"Call {n}.") for n in range(5)]
    await console.shows("2 of 2 in use", "Calls waiting\n3")
    await expect(console.page.get_by_role("button", name="Undrain gpu-2")).to_be_focused()
    gate.open()
    assert [(await reply).headers["corral-host"] for reply in replies] == ["gpu-1"] * 5
    await console.page.keyboard.press("Enter")
    await console.shows("Hosts taking calls\n2 of 2", "small:latest")
    await other.go_down()
    await console.shows("Start Ollama there")
    await console.looks_right("fleet")

    await stack.stop()
    await console.shows("corral does not answer")
    await stack.restart(listen=stack.url.removeprefix("http://"))
    await expect(console.page.get_by_role("alert")).to_be_empty()


async def test_a_chat_streams_and_waits_for_approvals(console, start, ollama, tmp_path):
    stack = await start(mcpServers={"kit": mcp_server("echo", "erase", log=tmp_path / "calls")})
    await console.open(stack, "chat")
    ollama.will_say(calls("echo", text=MARKUP), f"It said {MARKUP}", hangs_after("Once upon a time"))
    await console.say(f"Echo {MARKUP}")
    await console.shows(f"Echo {MARKUP}", 'echo({"text"', f"It said {MARKUP}")
    await console.say("Tell a story.")
    await console.shows("Once upon")
    await console.press("Stop")
    await console.shows("cancelled")

    ollama.will_say(calls("erase"), "I left them.", calls("erase"), "They are gone.")
    await console.say("Erase the notes.")
    await console.page.get_by_label("Reason").fill("Not yet.")
    await console.press("Deny")
    await console.shows("denied", "I left them.")
    await console.say("Now erase the notes.")
    await console.shows("waits for your approval")
    await console.page.reload()
    await console.shows("It said", "waits for your approval")
    await console.looks_right("chat")
    assert [name for name, _ in calls_in(tmp_path / "calls")] == ["echo"]
    await console.press("Approve")
    await console.shows("They are gone.")

    await ollama.go_down()
    await stack.http.get("/api/tags")
    await console.say("Keep this text.")
    await console.shows("start Ollama")
    await expect(console.page.get_by_label("Message")).to_have_value("Keep this text.")


async def test_an_approval_is_for_what_is_shown_and_may_last_for_the_session(
    console, start, ollama, tmp_path
):
    log, number = tmp_path / "calls", 1234567890123456789
    stack = await start(mcpServers={"kit": mcp_server("add", "erase", log=log, needs_approval=True)})
    ollama.will_say(calls("add", a=number, b=1), calls("erase"), "I left them.")
    await console.open(stack, "chat")
    await console.say("Add them, and erase the notes.")
    await console.shows(f'add({{"a":{number},"b":1}})', "waits for your approval")

    await console.press("Approve for this session")
    await console.shows("for the rest of the session", "erase({})", "waits for your approval")
    await console.page.get_by_role("button", name="Approve", exact=True).dispatch_event(
        "click", {"detail": 2}
    )
    await console.press("Deny")
    await console.shows("I left them.")
    ollama.will_say(calls("add", a=2, b=3), "It is 5.", calls("add", a=4, b=5))
    await console.say("Add 2 and 3.")
    await console.shows("It is 5.")
    await console.press("New chat", "link")
    await console.shows("Ask something")
    await console.say("Add 4 and 5.")
    await console.shows("waits for your approval")

    assert calls_in(log) == [("add", {"a": number, "b": 1}), ("add", {"a": 2, "b": 3})]


async def test_a_timeline_names_every_host_that_failed(console, start, ollama, new_host):
    ollama.reply = lambda body: fails(500, f"it crashed {MARKUP}")
    first, second = hosts_config([ollama, other := await new_host()])
    stack = await start(hosts=[first | {"priority": 1}, second], gateway={"policy": "least_inflight"})
    other.will_say("Hello.", fails(400, "it is no chat"))
    moved = await stack.client.run("Hi.")
    failed = await stack.client.run("Hi again.", background=True)

    await console.open(stack, f"runs/{moved.id}")
    await console.shows(f"gpu-1: it crashed {MARKUP}", "gpu-2 because", "Hello.")
    await console.looks_right("attempts")
    await console.open(stack, f"runs/{failed.id}")
    await console.shows("gpu-2: it is no chat")


async def test_a_timeline_shows_the_calls_that_the_caller_is_to_make(console, start, ollama):
    stack = await start()
    ollama.will_say(calls("ring"))
    run = await stack.client.run("Ring the bell.", functions=[{"name": "ring", "description": "Ring it."}])

    await console.open(stack, f"runs/{run.id}")

    await console.shows("waiting", "ring({})", "posts their results")


async def test_runs_are_filtered_and_a_timeline_explains_one(console, start, ollama):
    stack = await start(mcpServers={"kit": mcp_server("add", "erase")})
    await console.open(stack, "runs")
    await console.shows("No runs yet")
    as_text = says('<tool_call>{"name": "add", "arguments": {"a": 2, "b": 3}}</tool_call>')
    ollama.will_say(calls("add", a="two"), as_text, "It is 5.", calls("erase"))
    await stack.client.run("Add 2 and 3.")
    await stack.client.run(MARKUP * 5, session=MARKUP)

    await console.shows("Add 2 and 3.", "waiting")
    await console.looks_right("runs")
    await console.page.get_by_label("Status").select_option("succeeded")
    await expect(console.page.locator("tbody tr")).to_have_count(1)
    await console.press("Add 2 and 3.", "link")
    await console.shows(
        "gpu-1 because no host had the model loaded", "corrected", "salvaged", "tokens: ", "It is 5."
    )
    await console.looks_right("run")
    await console.page.go_back()
    await expect(console.page.get_by_label("Status")).to_have_value("succeeded")
    await console.open(stack, "runs/run_0")
    await console.shows("There is no run 'run_0'")


async def run_winter(stack, ollama):
    """A batch whose chunk ch1.txt:2 is flagged."""
    ollama.reply = lambda body: "No." if "Wolf" in str(body) else "The snow fell all night on the road."
    stage = {
        "name": "translate",
        "model": "small",
        "prompt": "{{ text }}",
        "attempts": 1,
        "options": {"temperature": 0.3},
    }
    stage["gates"] = {"coverage": {"min_ratio": 0.5}}
    lines = [f"Der Schnee fiel die ganze Nacht auf den Weg {n}." for n in range(9)]
    lines[1] = f"Der Wolf schlief. {MARKUP}"
    files = [{"name": f"ch{n}.txt", "text": "\n\n".join(lines[5 * n - 5 :])} for n in (1, 2)]
    await stack.client.run_batch(
        "winter", Definition(settings={"chunk": {"max_chars": 60}, "stages": [stage]}, files=files)
    )


async def test_a_batchs_chunks_can_be_read_rerolled_and_corrected(console, start, ollama):
    stack = await start()
    await console.open(stack, "batches")
    await console.shows("No batches yet")
    await run_winter(stack, ollama)
    await console.shows("finished")
    await console.press("winter", "link")

    await console.page.get_by_role("button", name="ch1.txt:1, ok").press("ArrowRight")
    await console.page.keyboard.press("Enter")
    await console.shows(MARKUP, "Rejected output", "coverage")
    await console.looks_right("batch")
    ollama.reply, paid = lambda body: "The wolf slept, and the night was long.", len(ollama.requests)
    await console.press("Re-roll")
    await console.shows("The wolf slept, and", "ch1.txt:2\nok")
    await console.press("Correct")
    await console.page.get_by_label("Correction").fill("The wolf was asleep.")
    await console.press("Save")

    await expect(console.page.get_by_role("button", name="ch1.txt:2, corrected")).to_be_visible()
    assert [chunk.output async for chunk in stack.client.chunks("winter")][1] == "The wolf was asleep."
    assert len(ollama.requests) == paid + 1


@pytest.fixture
async def winter(console, start, ollama):
    """The stack, with the console open at the flagged chunk."""
    stack = await start()
    await run_winter(stack, ollama)
    await console.open(stack, "batches/winter")
    await console.shows("finished")
    await console.press("ch1.txt:2, flagged")
    await console.shows("Rejected output")
    return stack


async def test_a_late_answer_leaves_a_correction_being_typed(console, winter, ollama):
    ollama.reply = lambda body: "The wolf slept, and the night was long."
    async with console.slow_answer("**/show?") as answered:
        await console.press("Re-roll")
        await answered.wait()
        await console.press("Correct")
        await console.page.get_by_label("Correction").fill("The wolf was")

    assert await console.page.get_by_label("Correction").input_value(timeout=5000) == "The wolf was"
    await expect(console.page.get_by_label("Correction")).to_be_focused()
    await console.page.get_by_label("Chunk", exact=True).get_by_role("button", name="Cancel").press("Enter")
    await console.shows("ch1.txt:2\nok", "The wolf slept")


async def test_a_redraw_leaves_an_open_fold_and_a_click_under_way(console, winter):
    await console.page.get_by_text("translate, try 1").press("Enter")
    await console.page.get_by_role("button", name="ch1.txt:4, ok").hover()
    await console.page.mouse.down()

    async with console.slow_answer("**/show?") as answered:
        await winter.http.post("/v1/batches/winter/run", json={})
        await answered.wait()

    assert await console.page.locator("details[open]").count() == 1
    await console.page.mouse.up()
    await console.shows("ch1.txt:4\nok")


async def test_a_late_answer_does_not_undo_a_filter(console, winter):
    async with console.slow_answer("**/chunks?*") as answered:
        await console.page.get_by_label("Show").select_option("ok")
        await answered.wait()
        await console.page.get_by_label("Show").select_option("flagged")
        await expect(console.page.locator("button.chunk")).to_have_count(1)

    assert await console.page.locator("button.chunk").count() == 1


async def test_a_late_answer_does_not_undo_a_drain(console, start):
    await console.open(await start(), "fleet")
    await console.shows("1 of 1")

    async with console.slow_answer("**/hosts?") as answered:
        await answered.wait()
        await console.press("Drain gpu-1")
        await console.shows("drained")

    assert await console.page.get_by_role("button", name="Undrain gpu-1").is_visible()


async def test_a_key_opens_its_teams_schedules_and_usage(console, start):
    stack = await start(teams=teams_of(red={}, blue={}))
    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="blue") as blue:
        await red.put_schedule("digest", f"Sum up. {MARKUP}", cron="0 9 1 1 *")
        await blue.run("Hi.")
        await console.open(stack, "schedules")
        for key, outcome in (("wrong", "This key is not known"), ("red", "digest")):
            await console.page.get_by_label("Key").fill(key)
            await console.page.keyboard.press("Enter")
            await console.shows(outcome)
            await console.looks_right(f"key-{key}")

        await console.press("digest", "link")
        await console.shows("It has not run yet")
        await console.press("Run now")
        await console.press("Pause")
        await console.shows("Started by hand", "succeeded", "paused")
        await console.looks_right("schedule")

    await console.press("Usage", "link")
    await console.shows("Calls made\n1", "Calls saved", "small:latest")
    await expect(console.page.locator("main")).not_to_contain_text("blue")
    await console.looks_right("usage")
    await console.press("Fleet", "link")
    await console.press("Drain gpu-1")
    await console.shows("is not an admin")
    await console.press("Sign out")
    await console.shows("Use your team's API key")
