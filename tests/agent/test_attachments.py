"""A run's images and files, and the user and the labels by which it is found and deleted."""

import asyncio
import json
from base64 import b64decode
from functools import partial

import pytest
import sqlalchemy as sa
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from corral.agent.tables import RunRow
from corral.client import Client, CorralError
from tests.agent.test_agents import offered, system_of
from tests.fakes.mcp_server import PIXEL, mcp_server
from tests.fakes.ollama import Model, calls, hangs_after
from tests.fakes.pdf import pdf_of
from tests.fixtures.stack import metric, until
from tests.fixtures.teams import teams_of


def images_in(request):
    return [image for each in request.body["messages"] for image in each.get("images") or ()]


async def test_an_image_goes_to_a_model_with_vision_or_is_refused(start, ollama):
    client = (await start(models={"default": "small"})).client
    for model, words in [(None, "No available model can see images"), ("small", "small:latest cannot see")]:
        with pytest.raises(CorralError, match=words):
            await client.run("What is this?", images=[PIXEL], model=model)
    ollama.add_model(Model("eyes", capabilities=("completion", "tools", "vision"), parameter_size="3B"))

    first = await client.run("What is this?", images=[f"data:image/png;base64,{PIXEL}"], session="s")
    second = await client.run("And its colour?", session="s")
    blind = await client.run("Sure?", session="s", model="small")

    assert (first.model, first.image_count, second.model) == ("eyes:latest", 1, "eyes:latest")
    assert list(map(images_in, ollama.requests)) == [[PIXEL], [PIXEL], []]
    assert blind.warnings == ["small:latest cannot see the conversation's images."]


async def test_a_session_keeps_as_many_of_its_newest_images_as_one_request_may_have(start, ollama):
    ollama.add_model(Model("eyes", capabilities=("completion", "vision")))
    client = (await start(max_request_bytes=100_000)).client

    runs = [
        await client.run("Look.", images=[b"\x89PNG" + bytes([n]) * 30_000], session="s") for n in range(3)
    ]

    assert [[b64decode(each)[-1] for each in images_in(request)] for request in ollama.requests] == [
        [0],
        [0, 1],
        [1, 2],
    ]
    assert [["oldest were left out" in each for each in run.warnings] for run in runs] == [[], [], [True]]


async def test_text_under_the_name_of_the_document_that_it_came_from_is_read_as_text(start, ollama):
    await (await start()).client.run("Sum up.", files=[{"name": "Report.PDF", "text": "Sales rose."}])

    assert "Sales rose." in system_of(ollama.requests[0])


async def test_files_that_fit_are_read_whole_also_by_the_sessions_later_runs(start, ollama, tmp_path):
    import docx

    client, document = (await start()).client, docx.Document()
    document.add_paragraph("Word says one.")
    document.save(tmp_path / "a.docx")
    files = [
        tmp_path / "a.docx",
        {"name": "b.pdf", "content": pdf_of("PDF says two.")},
        {"name": "c.html", "text": "<h1>Title</h1><p>HTML says three.</p><script>hidden</script>"},
        {"name": "d.py", "content": "\ufeffif x:\r\n    four()\r\n".encode()},
    ]

    run = await client.run("Sum up.", files=files, session="s")
    await client.run("Again.", session="s", files=[{"name": "c.html", "text": "HTML says five."}])

    first, second = map(system_of, ollama.requests)
    for text in ("Word says one.", "PDF says two.", "if x:\n    four()"):
        assert text in first
        assert text in second
    assert ("# Title\nHTML says three." in first, "hidden" in first, "three" in second) == (
        True,
        False,
        False,
    )
    assert (run.files, run.sources, run.warnings) == (*[["a.docx", "b.pdf", "c.html", "d.py"]] * 2, [])


async def test_a_file_beyond_the_window_is_searched(start, ollama):
    client = (await start()).client
    filler = "\n\n".join(f"Paragraph {n} is about nothing much at all." for n in range(3000))
    text = f"{filler}\n\n# Keys\nThe spare key is under the flowerpot.\n\n# Pets\nThe parrot is called Otto."
    ollama.will_say(calls("search_attachments", query="parrot"), "Otto.")

    run = await client.run("Where is the spare key?", files=[{"name": "house.md", "text": text}])

    first, second = ollama.requests
    assert ("flowerpot" in system_of(first), "Otto" in system_of(first), offered(first)) == (
        True,
        False,
        ["search_attachments"],
    )
    assert "called Otto" in second.body["messages"][-1]["content"]
    assert (run.sources, "only parts" in run.warnings[0]) == (["house.md (Keys)", "house.md (Pets)"], True)


async def test_runs_and_sessions_are_listed_by_user_metadata_agent_and_words(start, database_url):
    client = (await start(database=database_url, agents={"a": {}})).client
    await client.run("Große Straße, 100%", session="one", user="ann", metadata={"app": "Shop", "n": "1"})
    await client.run("Second turn", session="one", agent="a")
    await client.run("1000 große", session="two", user="bob", metadata={"app": "shop"})

    for wanted, inputs, sessions in [
        ({"user": "ann"}, ["Second turn", "Große Straße, 100%"], ["one"]),
        ({"agent": "a"}, ["Second turn"], ["one"]),
        ({"metadata": {"app": "shop"}}, ["1000 große"], ["two"]),
        ({"metadata": {"app": "shop", "n": "1"}}, [], []),
        ({"search": "GROSSE"}, ["1000 große", "Große Straße, 100%"], ["one", "two"]),
        ({"search": "100% große"}, ["Große Straße, 100%"], ["one"]),
    ]:
        assert [run.input for run in (await client.runs(**wanted)).runs] == inputs
        assert [each.name for each in (await client.sessions(**wanted)).sessions] == sessions
    with pytest.raises(CorralError, match="belongs to another `user`"):
        await client.run("Hi.", session="one", user="bob")


async def test_deleting_a_user_leaves_none_of_their_content(start, ollama, database_url):
    agents = {"helper": {"tools": ["echo"]}}
    stack = await start(database=database_url, agents=agents, mcpServers={"kit": mcp_server("echo", "erase")})
    client, secret = stack.client, "swordfish"
    await client.run(f"Before {secret}.", session="s")
    ollama.will_say(calls("helper", input=secret), calls("echo", text=secret), secret, secret, calls("erase"))
    files = [{"name": "a.txt", "text": secret}]
    await client.run(secret, session="s", user="ann", files=files, agents=["helper"], metadata={"k": secret})
    await client.run(f"Erase {secret}.", user="ann")
    kept = await client.run("Hi.", user="bob")

    assert (await client.delete_runs_of("ann")).deleted_runs == 4

    def everything(db):
        names = sa.inspect(db.connection()).get_table_names()
        return str([db.connection().exec_driver_sql(f"SELECT * FROM {name}").all() for name in names])

    assert secret not in await stack.runtime.database.read(everything)
    assert ([run.id for run in (await client.runs()).runs], (await client.sessions()).sessions) == (
        [kept.id],
        [],
    )


async def test_an_answer_that_comes_after_another_replica_deleted_its_run_is_not_kept(
    start, ollama, monkeypatch
):
    monkeypatch.setattr("corral.agent.run.driver.POLL_SECONDS", 3600)
    stack, answered = (
        await start(),
        metric("grpc_requests_total", method="CheckpointService/Complete", code="ok"),
    )
    database = stack.runtime.database

    async def delete_all_runs(request):
        await database.write(lambda db: db.exec(sa.delete(RunRow)))

    async def has_no_answer():
        return not await database.read(lambda db: db.exec(sa.text("SELECT 1 FROM checkpoint_answers")).all())

    ollama.hook = delete_all_runs
    await stack.client.run("Say swordfish.", background=True, tools=[])
    await until(
        lambda: metric("grpc_requests_total", method="CheckpointService/Complete", code="ok") > answered
    )

    await until(has_no_answer)


async def test_deleted_text_leaves_the_files_of_the_state(start, tmp_path, monkeypatch):
    def is_on_disk():
        return any(b"swordfish" in file.read_bytes() for file in (tmp_path / ".corral").glob("*.db*"))

    monkeypatch.setattr("corral.hosting.process._EMPTY_LOG_SECONDS", 0.2)
    client = (await start()).client
    run = await client.run("Say swordfish.")
    assert is_on_disk()

    await client.delete_run(run.id)

    await until(lambda: not is_on_disk())


async def test_a_webhook_that_hangs_holds_up_no_other(start, monkeypatch):
    monkeypatch.setattr("corral.agent.run.webhooks._TIMEOUT_SECONDS", 3600)
    reached, released, app = [], asyncio.Event(), web.Application()

    async def receive(request):
        reached.append(request.match_info["name"])
        if request.match_info["name"] == "slow":
            await released.wait()
        return web.Response()

    app.router.add_post("/{name}", receive)
    async with Server(app) as server:
        hooks = {
            name: {"url": str(server.make_url(f"/{name}")), "secret": "s" * 16} for name in ("slow", "quick")
        }
        client = (await start(webhooks=hooks)).client
        for name in hooks:
            await client.run("Hi.", webhook=name, background=True)
            await until(partial(reached.count, name))
        released.set()

    assert reached == ["slow", "quick"]


async def test_a_background_run_is_sent_to_its_webhook(start):
    received, app = [], web.Application()

    async def receive(request):
        received.append((request.headers["webhook-id"], json.loads(await request.read())["data"]))
        return web.Response(status=500 if len(received) == 1 else 200)

    app.router.add_post("/", receive)
    async with Server(app) as server:
        client = (
            await start(webhooks={"done": {"url": str(server.make_url("/")), "secret": "s" * 16}})
        ).client
        with pytest.raises(CorralError, match="Only a background run"):
            await client.run("Hi.", webhook="done")
        run = await client.run("Hi.", webhook="done", background=True, metadata={"order": "7"})
        await until(lambda: len(received) == 2)

    assert [(key, data["output"], data["metadata"]) for key, data in received] == [
        (run.id, "echo: Hi.", {"order": "7"})
    ] * 2


async def test_a_teams_runs_under_way_take_only_its_share_of_memory(start, ollama):
    ollama.add_model(Model("eyes", capabilities=("completion", "vision")))
    ollama.will_say(hangs_after(), hangs_after())
    stack = await start(teams=teams_of(red={}, blue={}), request_memory_bytes=64 << 20)
    async with Client(stack.url, api_key="red") as red, Client(stack.url, api_key="blue") as blue:
        look = partial(red.run, "Look.", images=[b"\x89PNG" + bytes(900_000)], background=True)
        first, _ = await look(idempotency_key="k"), await look()
        await ollama.until(lambda: ollama.in_flight)

        with pytest.raises(CorralError, match="fill its share") as refusal:
            await look()

        assert (refusal.value.http_status, (await look(idempotency_key="k")).id) == (429, first.id)
        files = [{"name": "a.html", "text": "<p>Hello.</p>"}]
        assert (await blue.run("Hi.", files=files, background=True)).status == "running"
        with pytest.raises(CorralError, match="has no text"):
            await blue.run("Hi.", files=[{"name": "a.txt", "text": " "}])
