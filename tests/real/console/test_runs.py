import asyncio

from playwright.async_api import expect

from tests.fakes.ollama import calls, fails, says
from tests.real.console.tab import IN_THE_BROWSER, MARKUP

pytestmark = IN_THE_BROWSER


async def test_runs_are_searched_and_a_timeline_explains_one(tab, client, ollama):
    await tab.open("runs")
    await tab.shows("No runs yet")
    as_text = says('<tool_call>{"name": "echo", "arguments": {"text": "five"}}</tool_call>')
    ollama.will_say(calls("echo"), as_text, "It said **five**.", calls("erase"))
    await client.run("Echo a number.")
    await client.run(MARKUP * 5, session=MARKUP)
    await tab.shows("Echo a number.", "waiting")
    await tab.looks_right("runs")

    await tab.field("Search").fill("NUMBER echo")
    await expect(tab.rows("Runs")).to_have_count(1)
    await tab.press("Echo a number.", "link")
    await tab.shows("gpu-1 because", "corrected", "salvaged", "tokens: ", "It said five.")
    await tab.looks_right("run")

    await tab.page.go_back()
    await expect(tab.field("Search")).to_have_value("NUMBER echo")
    await tab.open("runs/run_0")
    await tab.shows("There is no run 'run_0'")


async def test_the_list_marks_a_run_that_ended_with_a_warning(tab, client, ollama):
    await client.run("Say hello.")
    ollama.will_say(says("It was a dark and", done_reason="length"))
    await client.run("Tell a story.")

    await tab.open("runs")

    await expect(tab.rows("Runs").locator(".badge")).to_have_text(["succeeded", "warning", "succeeded"])


async def test_back_returns_to_the_same_page_and_place(tab, client):
    await asyncio.gather(*(client.run(f"Task {n}.", tools=[]) for n in range(52)))
    await tab.open("runs")
    await tab.rows("Runs").nth(49).get_by_role("link").click()
    await tab.shows("Answer")
    await tab.page.go_back()
    await expect(tab.rows("Runs").nth(49)).to_be_in_viewport()

    await tab.press("Older", "link")
    await expect(tab.rows("Runs")).to_have_count(2)
    await tab.rows("Runs").first.get_by_role("link").click()
    await tab.shows("Answer")
    await tab.page.go_back()

    await tab.shows("Page 2")
    await expect(tab.rows("Runs")).to_have_count(2)


async def test_a_timeline_names_every_host_that_was_tried(tab, client, server):
    first, second = server.hosts
    first.reply = lambda body: fails(500, f"it crashed {MARKUP}")
    second.will_say("Hello.", fails(400, "it is no chat"))
    moved = await client.run("Hi.", model="flaky")
    failed = await client.run("Hi again.", model="flaky")

    await tab.open(f"runs/{moved.id}")
    await tab.shows(f"gpu-1: it crashed {MARKUP}", "gpu-2 because", "Hello.")
    await tab.open(f"runs/{failed.id}")
    await tab.shows("gpu-2: it is no chat")
    await tab.press("Model calls", "link")
    await expect(tab.rows("Calls")).to_contain_text(["gpu-2"])


async def test_a_hosts_error_is_not_called_no_host(tab, client, ollama):
    ollama.will_say(fails(500, "error parsing tool call: raw='{oops', err=unexpected end"), "Hello.")
    run = await client.run("Hi.")

    await tab.open(f"runs/{run.id}")

    await tab.shows("corrected", "Hello.", "error parsing tool call")
    await tab.lacks("no host was asked")


async def test_a_run_shows_its_children_and_a_child_its_parent(tab, client, ollama):
    await client.put_agent("sums", tools=[])
    await client.put_agent("desk", tools=[], agents=["sums"])
    ollama.will_say(calls("sums", input="Add 2 and 3."), "5", "It is 5.")
    run = await client.run("What is 2 and 3?", agent="desk")
    await tab.open(f"runs/{run.id}")

    await tab.press("Add 2 and 3.", "link", within=tab.rows("Child runs"))

    await tab.shows("sums, version 1")
    await tab.press(run.id, "link")
    await tab.shows("It is 5.")
