"""The pages Tools and Knowledge."""

from playwright.async_api import expect

from tests.fixtures.stack import until
from tests.real.console.tab import IN_THE_BROWSER, MARKUP

pytestmark = IN_THE_BROWSER


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


async def test_tools_say_which_calls_will_wait(tab):
    await tab.open("tools")
    await expect(tab.rows("Tools").filter(has_text="Repeat a text.")).to_contain_text("read-only")
    await tab.looks_right("tools")

    await tab.field("Policy").select_option("needs approval")

    await expect(tab.rows("Tools").locator("td:first-child")).to_have_text(["add", "erase"])


async def test_documents_are_added_searched_replaced_and_removed(tab, client):
    leave = file("leave & pay.md", f"\ufeff# Leave\r\n\r\nEveryone has 28 days a year. {MARKUP}".encode())
    await tab.open("knowledge")
    await tab.field("Collection").fill("handbook")
    await tab.field("Choose files").set_input_files([file("broken.pdf", b"no PDF"), leave])
    await tab.press("Add")
    await tab.shows("broken.pdf cannot be read", "Added leave & pay.md, in 1 passage")

    await tab.field("Question").fill("How many days a year?")
    await tab.press("Search")
    await expect(tab.page.get_by_role("list", name="Passages")).to_contain_text(f"28 days a year. {MARKUP}")
    await tab.looks_right("knowledge")

    await tab.press("handbook", "link")
    await expect(tab.rows("Documents")).to_have_count(1)
    await tab.field("Choose files").set_input_files([leave])
    await tab.press("Add")
    await tab.confirm("Replace")
    await tab.shows("Added leave & pay.md")
    await tab.looks_right("collection")
    await tab.press("Remove leave & pay.md")
    await tab.confirm("Remove")
    await tab.shows("No collections yet")


async def test_an_add_that_would_embed_a_whole_collection_anew_asks_first(tab, client, ollama):
    await client.add_document("handbook", "leave.md", "Everyone has 28 days a year.")
    assert not (await client.collections()).collections[0].outdated
    ollama.redigest("embedder")
    ollama.requests.clear()

    async def is_outdated():
        return (await client.collections()).collections[0].outdated

    await until(is_outdated)
    await tab.open("knowledge/handbook")
    await tab.field("Choose files").set_input_files([file("pay.md", b"Pay comes on the first.")])
    await tab.press("Add")
    await tab.shows("its 1 passage must be embedded anew")
    assert ollama.requests == []

    await tab.confirm("Embed and add")
    await tab.shows("Added pay.md")
    assert not await is_outdated()
