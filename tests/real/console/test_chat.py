import base64

from playwright.async_api import expect

from tests.fakes.mcp_server import PIXEL, calls_in
from tests.fakes.ollama import calls, hangs_after
from tests.real.console.tab import IN_THE_BROWSER, MARKUP

pytestmark = IN_THE_BROWSER

PICTURE = {"name": "view.png", "mimeType": "image/png", "buffer": base64.b64decode(PIXEL)}
ANSWER = f"""## Snow &amp; ice

It is **cold**, see `frost` in notes.md. {MARKUP}

1. [A page](https://example.org/a)
2. [A trap](javascript:alert(1)) ![a chart](https://example.org/pixel.png?secret=1)

| Day | Snow |
|---|---:|
| Monday | 12 cm |

```python
print("<b>snow</b>")
```"""


async def test_an_answer_is_markdown_with_no_markup_and_no_remote_image(tab, ollama):
    ollama.will_say(calls("echo", text=MARKUP), ANSWER)
    await tab.open("chat")
    await tab.say(f"Echo {MARKUP}")

    await tab.shows(
        f"Echo {MARKUP}", "Snow & ice", f"see frost in notes.md. {MARKUP}", "[image: a chart]", "done"
    )
    answer = tab.page.locator(".markdown")
    await expect(answer.locator("pre")).to_have_text('print("<b>snow</b>")')
    await expect(answer.get_by_role("cell")).to_have_text(["Monday", "12 cm"])
    await expect(answer.locator("strong")).to_have_text("cold")
    await expect(answer.get_by_role("link")).to_have_text(["A page", "[image: a chart]"])
    await tab.looks_right("chat")


async def test_conversations_are_listed_searched_reopened_and_deleted(tab, client):
    await client.run("Where is the snow?", session="z")
    await client.run("Where is the rain?", session="a/b?c")
    await tab.open("chat")
    listed = tab.page.get_by_role("navigation", name="Conversations").locator("a span")
    await tab.say("Where is the sun?")
    await tab.shows("echo: Where is the sun?")
    await expect(listed).to_have_text(["Where is the sun?", "Where is the rain?", "Where is the snow?"])

    await tab.field("Search conversations").fill("rain")
    await expect(listed).to_have_count(1)
    await listed.click()
    await tab.shows("echo: Where is the rain?")
    await tab.press("Delete")
    await tab.confirm("Delete")

    await tab.shows("Ask something", "None has these words")
    assert "a/b?c" not in [each.name for each in (await client.sessions()).sessions]


async def test_a_message_goes_to_the_chosen_agent_with_its_image_and_file(tab, client, ollama):
    await client.put_agent("guide", instructions="Speak like a guide.", model="seeing")
    await tab.open("chat")
    await tab.field("Agent").select_option("guide")
    notes = {"name": "notes.txt", "mimeType": "text/plain", "buffer": "The key is in the café.".encode()}
    await tab.field("Attach").set_input_files([PICTURE, notes])
    ollama.will_say("A fine view.")
    await tab.say("What is this?")

    await tab.shows("A fine view.", "notes.txt", "1 image", "guide · seeing")
    await expect(tab.page.get_by_label("Chosen files")).to_have_count(0)
    messages = next(each.body["messages"] for each in ollama.requests if "messages" in each.body)
    assert all(text in str(messages) for text in ("Speak like a guide.", "The key is in the café.", PIXEL))


async def test_an_answer_names_its_sources(tab, client, ollama):
    await client.add_document("handbook", "leave.md", "# Leave\n\nEveryone has 28 days of leave a year.")
    ollama.will_say(calls("search_knowledge", question="days of leave"), "You have 28 days.")
    await tab.open("chat")
    await tab.say("How much leave do I have?")

    await expect(tab.page.get_by_role("list", name="Sources")).to_contain_text("leave.md")


async def test_a_reload_keeps_the_text_so_far_and_the_model_and_so_does_stop(tab, new_tab, ollama):
    ollama.will_say(hangs_after("Once upon a time there was"))
    await tab.open("chat")
    await tab.field("Model").select_option("large:latest")
    await tab.say("Tell a story.")
    await tab.shows("Once upon a time")
    await tab.field("Message").fill("And then")

    await tab.page.reload()
    await tab.shows("Once upon a time")
    await expect(tab.field("Model")).to_have_value("large:latest")
    await expect(tab.field("Message")).to_have_value("And then")
    await tab.press("Stop")

    await tab.shows("stopped", "Once upon a time")
    await (other := await new_tab()).page.goto(tab.page.url)
    await other.shows("stopped", "Once upon a time")
    await expect(other.field("Model")).to_have_value("large:latest")


async def test_a_double_click_on_send_cancels_nothing(tab, client, ollama):
    ollama.will_say(hangs_after("Once upon a time there was"))
    await tab.open("chat")
    await tab.field("Message").fill("Tell a story.")

    await tab.double_click("Send", then="Stop")

    await tab.shows("Once upon")
    assert [run.status for run in (await client.runs()).runs] == ["running"]
    assert tab.posts("/cancel") == []


async def test_sending_again_after_a_cut_connection_runs_nothing_twice(tab, client, server, ollama):
    ollama.will_say(calls("echo", text="once"), "It said once.")
    await tab.open("chat")
    await tab.lose_next_answer("/v1/runs")
    await tab.say("Echo once.")
    await tab.shows("It said once.")
    await tab.page.reload()
    await tab.shows("It said once.")

    await expect(tab.field("Message")).to_have_value("Echo once.")
    await tab.press("Send")
    await expect(tab.field("Message")).to_have_value("")

    assert (len((await client.runs()).runs), len(calls_in(server.tool_log))) == (1, 1)
    await tab.say("Echo once.")  # and now it is meant
    await tab.shows("echo: Echo once.")


async def test_a_refused_message_stays(tab, ollama):
    await tab.open("chat")
    await tab.field("Model").select_option("small:latest")
    await tab.field("Attach").set_input_files(PICTURE)
    await tab.say("Keep this text.")

    await expect(tab.page.get_by_role("alert")).to_contain_text("vision")
    await expect(tab.field("Message")).to_have_value("Keep this text.")
    await tab.shows("view.png")


async def test_a_second_tab_shows_new_messages(tab, new_tab):
    for each in (tab, other := await new_tab()):
        await each.open("chat/shared")
        await each.shows("Ask something")

    await tab.say("Hello from the first.")

    await other.shows("echo: Hello from the first.")


async def test_six_tabs_on_a_waiting_or_a_running_run_leave_the_console_working(new_tab, client, ollama):
    ollama.will_say(calls("erase"), hangs_after("Once upon a time there was"))
    run, tabs = await client.run("Erase the notes."), [await new_tab() for _ in range(6)]
    for tab in tabs:
        await tab.open(f"runs/{run.id}")
        await tab.shows("waits for your approval")
    assert [each.url for tab in tabs for each in tab.requests if "/events" in each.url] == []

    await tabs[0].press("Approve")
    for tab in tabs:
        await tab.shows("Erased.")
    await tabs[0].press("Cancel run")

    for tab in tabs:
        await tab.shows("cancelled")
