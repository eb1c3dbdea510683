from playwright.async_api import expect

from tests.fakes.mcp_server import calls_in
from tests.fakes.ollama import calls
from tests.fixtures.stack import until
from tests.real.console.tab import IN_THE_BROWSER, MARKUP

pytestmark = IN_THE_BROWSER

CLICK_AS_SOON_AS_IT_SHOWS = """(tool) => new Promise((clicked) => {
    new MutationObserver((_, observer) => {
        const button = document.querySelector(`[aria-label="Approval of ${tool}"] button`);
        if (!button) return;
        observer.disconnect();
        clicked(button.click());
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
    document.querySelector(".approval button").click();
})"""


async def test_an_approval_shows_exactly_what_will_run(tab, server, ollama):
    number = 1234567890123456789
    ollama.will_say(calls("add", a=number, b=1), "It is done.", calls("add", a=2, b=3), "It is 5.")
    await tab.open("chat")
    await tab.say("Add them.")
    await expect(tab.page.get_by_role("group", name="Approval of add")).to_contain_text(f'"a": {number},')
    await tab.looks_right("chat-approval")

    await tab.press("Approve for this session")
    await tab.shows("It is done.")
    await tab.say("Add 2 and 3.")

    await tab.shows("It is 5.")
    assert calls_in(server.tool_log) == [("add", {"a": number, "b": 1}), ("add", {"a": 2, "b": 3})]


async def test_invisible_characters_in_a_call_are_spelt_out(tab, client, ollama):
    ollama.will_say(calls("ring", who="ann\N{RIGHT-TO-LEFT OVERRIDE}bob"))
    ring = {"name": "ring", "parameters": {"type": "object", "properties": {"who": {"type": "string"}}}}
    run = await client.run("Ring them.", functions=[ring])

    await tab.open(f"runs/{run.id}")

    await tab.shows(r'ring({"who":"ann\u202ebob"})', "is to post the results")


async def test_a_double_click_or_tap_approves_only_the_call_that_was_seen(tab, server, ollama):
    ollama.will_say(calls("add", a=1, b=2), calls("erase"), calls("add", a=3, b=4), "I left it.")
    await tab.open("chat")
    await tab.say("Add, erase and add." + "\nThe chat scrolls." * 40)
    await expect(tab.button("Approve")).to_be_enabled()

    await tab.page.evaluate(CLICK_AS_SOON_AS_IT_SHOWS, "erase")
    await tab.shows("erase waits for your approval")
    await expect(tab.button("Approve")).to_be_enabled()
    assert len(tab.posts("/approve")) == 1
    await tab.button("Approve").click()
    await tab.shows("add waits for your approval")
    await tab.button("Approve").click(trial=True)
    await tab.page.mouse.down(click_count=2)
    await tab.page.mouse.up(click_count=2)
    await tab.press("Deny")

    await tab.shows("I left it.")
    assert calls_in(server.tool_log) == [("add", {"a": 1, "b": 2}), ("erase", {})]


async def test_a_denied_call_is_not_an_error(tab, ollama):
    ollama.will_say(calls("erase"), "I left them.")
    await tab.open("chat")
    await tab.say("Erase the notes.")
    await tab.field("Reason").fill("Not yet.")
    await tab.press("Deny")
    await tab.shows("I left them.", "denied")

    await tab.press("Timeline", "link")

    await tab.shows("Not run", "Not yet.")
    await tab.lacks("Error")


async def test_one_list_has_all_that_waits_and_a_childs_call_once(tab, client, server, ollama):
    await client.put_agent("cleaner", tools=["erase"])
    await client.put_agent("desk", tools=[], agents=["cleaner"])
    ollama.will_say(calls("add", a=2, b=3), calls("cleaner", input="Erase."), calls("erase"), calls("ring"))
    await client.run(f"Add 2 and 3. {MARKUP}", session="sums", user="ann")
    await client.run("Have the notes erased.", agent="desk")
    await client.run("Ring.", functions=[{"name": "ring"}])
    await tab.open("approvals")
    requests = tab.page.get_by_role("article")
    await expect(requests).to_contain_text([MARKUP, "a child run"])
    await expect(tab.button("Approvals 2 waiting", "link")).to_be_visible()
    await tab.looks_right("approvals")

    await tab.press("Approve", within=requests.last)
    await expect(requests).to_have_count(1)
    await tab.press("Deny")

    await tab.shows("Nothing waits for approval")
    assert await until(lambda: calls_in(server.tool_log)) == [("erase", {})]
