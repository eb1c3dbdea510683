import pytest

from corral.broker.knowledge.passages import passages_of
from corral.client import Client, CorralError
from corral.common.trust import hash_key
from corral.formats.sections import sections_of
from tests.fakes.ollama import calls, embedding_model
from tests.fakes.pdf import pdf_of

HANDBOOK = "# Handbook\n\n## Leave\n\nEveryone has 28 days.\n\n## Expenses\n\nKeep each receipt.\n"
PAGE = "<title>x</title><h1>Handbook</h1><nav>Home</nav><h2>Leave</h2><p>Everyone has\n 28 <b>days</b>."


def embedded(ollama):
    return [text for each in ollama.requests if each.path == "/api/embed" for text in each.body["input"]]


async def places(client, query, **how):
    return [(each.document, each.place) for each in (await client.search_knowledge(query, **how)).passages]


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.md", HANDBOOK.encode(), "Leave"),
        ("a.MD", HANDBOOK.replace("\n", "\r\n").encode("utf-8-sig"), "Leave"),
        ("a.txt", b"Everyone has 28 days.\r\n", ""),
        ("a.html", PAGE.encode("utf-16"), "Leave"),
        ("a.pdf", pdf_of("", "Everyone has 28 days."), "page 2"),
    ],
    ids=["md", "windows", "txt", "html", "pdf"],
)
def test_each_format_gives_passages_with_their_place(name, content, place):
    first = passages_of(name, sections_of(name, content))[0]

    assert (first.text.strip(), first.place) == ("Everyone has 28 days.", place)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.odt", b"x", "convert it"),
        ("a.txt", b"caf\xe9", "save it as UTF-8"),
        ("a.md", b" \n", "has no text"),
        ("a.pdf", b"Not a PDF.", "cannot be read as a PDF"),
        ("a.pdf", pdf_of(""), "run OCR"),
        ("a.pdf", pdf_of("Hi.", password="x"), "needs a password"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_document_that_cannot_be_read_is_refused_with_the_cause(name, content, words):
    with pytest.raises(CorralError, match=words):
        passages_of(name, sections_of(name, content))


async def test_adding_again_embeds_only_what_changed(start, ollama, database_url):
    ollama.add_model(embedding_model())
    client = (await start("broker", database=database_url)).client

    async def cost(collection, name, text):
        before, added = len(embedded(ollama)), await client.add_document(collection, name, text)
        assert added.embedded == len(embedded(ollama)) - before
        return added.embedded

    edited = HANDBOOK.replace("28", "30")
    assert [await cost("hr", "a.md", text) for text in (HANDBOOK, HANDBOOK, edited)] == [2, 0, 1]
    assert await cost("other", "moved.md", edited) == 0
    for mode in ("vector", "keyword", "both"):
        found = await client.search_knowledge("Everyone has 30 days.", collection="hr", mode=mode)
        assert found.passages[0].text.strip() == "Everyone has 30 days."
        assert not [each for each in found.passages if "28" in each.text]


async def test_a_new_model_embeds_the_whole_collection_anew(start, ollama, database_url):
    ollama.add_model(embedding_model())
    ollama.add_model(embedding_model("larger", parameter_size="300M"))
    stack = await start("broker", database=database_url)
    await stack.client.add_document("hr", "a.md", HANDBOOK)

    stack.reconfigure(models={"embedding": "larger"})
    added = await stack.client.add_document("hr", "b.pdf", pdf_of("The door code is blue."))

    (held,) = (await stack.client.collections()).collections
    assert (added.embedded, held.documents, held.passages, held.model) == (3, 2, 3, "larger:latest")
    assert (await places(stack.client, "Keep each receipt", mode="vector"))[0] == ("a.md", "Expenses")


async def test_removing(start, ollama, database_url):
    ollama.add_model(embedding_model())
    client = (await start("broker", database=database_url)).client
    for name, text in {"sub/a b?.md": HANDBOOK, "b.txt": "A receipt is paper."}.items():
        await client.add_document("hr", name, text)
    assert len(await places(client, "receipt", mode="keyword")) == 2

    await client.remove_document("hr", "sub/a b?.md")

    assert await places(client, "receipt") == [("b.txt", "")]
    assert [each.name for each in (await client.documents("hr")).documents] == ["b.txt"]
    await client.remove_collection("hr")
    assert (await places(client, "receipt"), (await client.collections()).collections) == ([], [])
    assert (await client.add_document("hr", "a.md", HANDBOOK)).embedded == 2, "its vectors went with it"


async def test_without_an_embedding_model_keywords_still_work(start, ollama):
    client = (await start("broker")).client

    added = await client.add_document("hr", "a.md", HANDBOOK)

    assert "keywords alone" in added.warnings[0]
    assert await places(client, "receipts") == [("a.md", "Expenses")]


async def test_a_run_searches_its_teams_collections_and_lists_its_sources(start, ollama):
    stack = await start(teams={name: {"key_sha256": [hash_key(name)]} for name in ("red", "blue")})
    ollama.will_say(calls("search_knowledge", question="How many days?"), "28.", "No idea.")

    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="blue") as blue:
        await red.add_document("hr", "a.md", HANDBOOK)
        run = await red.run("How much leave?")
        await blue.run("How much leave?")

        assert run.sources == ["hr/a.md (Leave)"]
        assert (
            ollama.requests[1].body["messages"][-1]["content"]
            == "From hr/a.md (Leave):\nEveryone has 28 days."
        )
        assert "tools" not in ollama.requests[2].body
        assert await places(blue, "days") == []
        with pytest.raises(CorralError, match="no collection 'hr'"):
            await blue.remove_collection("hr")


async def test_words_are_stemmed_in_the_collections_language(start, database_url):
    client = (await start("broker", database=database_url)).client
    await client.add_document("hr", "a.txt", "Die Häuser stehen leer.")
    assert await places(client, "Haus") == []

    await client.add_document("hr", "b.txt", "Der Garten blüht.", language="DE_at")
    await client.add_document("hr", "c.txt", "Die Kinder spielen.")

    assert [await places(client, word) for word in ("Haus", "Kindern")] == [[("a.txt", "")], [("c.txt", "")]]
    assert (await client.collections()).collections[0].language == "de-AT"
    with pytest.raises(CorralError, match="no language tag"):
        await client.add_document("hr", "a.txt", "Text.", language="German")


async def test_the_command_replaces_and_removes_documents_only_when_asked(start, corral):
    stack = await start("broker")
    corral.env["CORRAL_URL"] = stack.url
    for name in ("y1/report.md", "y2/report.md", "y2/old.md"):
        (corral.folder / name).parent.mkdir(exist_ok=True)
        (corral.folder / name).write_text(f"This is {name}.")
    await corral("knowledge", "add", "hr", "y1/report.md", "y2")
    (corral.folder / "y2/old.md").unlink()

    refused = await corral("knowledge", "add", "hr", "y2/report.md", "y2")
    assert (refused.code, "y2/report.md would replace" in refused.stderr) == (1, True)
    assert "until --prune: y2/old.md" in refused.stderr
    assert len((await stack.client.documents("hr")).documents) == 3

    await corral("knowledge", "add", "hr", "y2/report.md", "y2", "--replace", "--prune")
    assert [each.text for each in (await stack.client.search_knowledge("md")).passages] == [
        "This is y2/report.md."
    ] * 2
