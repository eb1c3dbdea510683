"""Every setting is wire, verdict or inert, and every part of a key or a status row is needed."""

import json
from dataclasses import replace
from typing import get_args

import pytest
from pydantic import BaseModel

from corral.api.chat import Chat, Message, Sampling
from corral.api.v1.checkpoint_pb2 import Answer
from corral.api.v1.gateway_pb2 import ENDPOINT_CHAT, ResolveRequest
from corral.checkpoint import keys
from corral.checkpoint.answers import find_answer, keep_first, to_row
from corral.checkpoint.batches import survey
from corral.checkpoint.batches.job import batch_id
from corral.checkpoint.batches.stages import Hashes
from corral.checkpoint.batches.stored_batches import as_it_last_ran
from corral.cli.batches.batchfile import BatchFile
from corral.common.config.fleet import Profile
from corral.inference.ollama_chat import request_json
from tests.fakes.ollama import Model
from tests.fixtures.book import paragraph, text_in

WIRE, VERDICT, INERT = "wire", "verdict", "inert"
# Each with its kind, and another value for it.
DECLARED = {
    "name": (INERT, "renamed"),
    "output": (INERT, "elsewhere"),
    "source": (WIRE, "other.txt"),
    "glossary": (WIRE, None),
    "encoding": (WIRE, "cp1252"),
    "glossary_encoding": (WIRE, "cp1252"),
    "header_rows": (INERT, 2),  # unless a source is a table
    "language": (VERDICT, "en"),
    "bilingual": (VERDICT, True),
    "chunk.before_chars": (INERT, 9),  # unless a prompt has `{{ before }}`
    "stages.columns": (INERT, False),
    "stages.gates.structure": (VERDICT, True),
    "brief": (WIRE, {"title": "Spring"}),
    "chunk.max_chars": (WIRE, 50),
    "stages.name": (INERT, "first"),
    "stages.model": (WIRE, "large"),
    "stages.prompt": (WIRE, "Now:\n{{ text }}"),
    "stages.system": (WIRE, "Be exact."),
    "stages.options": (WIRE, {"seed": 1}),
    "stages.think": (WIRE, True),
    "stages.schema": (WIRE, {"type": "string"}),
    "stages.glossary": (WIRE, False),
    "stages.escalate_to": (WIRE, "large"),
    "stages.attempts": (VERDICT, 3),
    "stages.gates.glossary": (VERDICT, True),
    "stages.gates.echo": (VERDICT, False),
    "stages.gates.coverage.min_ratio": (VERDICT, 0.1),
    "stages.gates.coverage.max_ratio": (VERDICT, 9),
    "profile.num_ctx": (WIRE, 999),
    "profile.options": (WIRE, {"top_k": 3}),
    "profile.think": (WIRE, True),
    "profile.keep_alive": (INERT, "1h"),
    "profile.max_num_ctx": (INERT, 99_999),
    "profile.truncate": (INERT, True),
    "profile.capabilities": (INERT, ["completion", "thinking"]),
    "profile.guidance": (INERT, "full"),
    "profile.escalate_to": (INERT, "large"),
}


def fields_of(model, prefix=""):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        inner = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        path = prefix + (field.alias or name)
        yield from fields_of(inner, f"{path}.") if inner else [path]


def test_every_setting_is_declared_wire_verdict_or_inert():
    assert {*fields_of(BatchFile), *fields_of(Profile, "profile.")} == set(DECLARED)


async def test_every_setting_is_what_it_is_declared(book):
    book.ollama.add_model(Model("small", ("completion", "thinking")))
    book.ollama.redigest("small")
    await book.stack.http.get("/api/tags")
    book.chapters, book.terms = {"ch1.txt": [f"Wölfin {paragraph(2)}"]}, {"Wölfin": "she-wolf"}
    book.stage["gates"] = {"coverage": {}}
    usual = json.dumps(book.settings)

    async def sent_and_judged():
        batch = await book.load()
        address = {"chunk": {"number": 1}, "definition": batch.definition.model_dump(mode="json")}
        (stage,) = (await book.stack.http.post(f"/v1/batches/{batch.name}/show", json=address)).json()[
            "stages"
        ]
        return (stage["messages"], stage["wire"]), stage["verdict"]

    wire, verdict = await sent_and_judged()
    (book.folder / "other.txt").write_text("Other.")
    for path, (kind, value) in DECLARED.items():
        book.settings, profile = json.loads(usual), {}
        holder = book.settings | {"stages": book.stage, "profile": profile} if "." in path else book.settings
        *steps, last = path.split(".")
        for step in steps:
            holder = holder[step]
        holder[last] = value
        book.stack.reconfigure(models={"profiles": {"small": profile}})

        new_wire, new_verdict = await sent_and_judged()
        assert (WIRE if new_wire != wire else VERDICT if new_verdict != verdict else INERT) == kind, path


async def test_a_chunks_key_is_pinned(book):
    """Another value here makes every batch pay again."""
    book.chapters = {"one.txt": ["Der Wolf kam über den Fluss."]}
    book.ollama.reply = lambda body: "No." if "seed" not in body["options"] else text_in(body).upper()
    book.stage["gates"] = {"coverage": True}
    await book.run()

    (stage,) = (await book.show("one.txt", 1)).stages
    assert [attempt.key for attempt in stage.attempts] == [
        "212a8bc8c523f13a13193533bce0cbbd08bcc4436342c605148ccb1b102a45fc",
        "bb6e974dc8a65e82ecfde68d04d395edc5f745603ebe714f66768435558829db",
    ]


async def test_a_chunks_body_is_what_the_gateway_resolves(book):
    book.stage.update(
        {"system": "Be exact.", "options": {"top_k": 3, "seed": 1}, "schema": {"type": "string"}}
    )
    await book.run(max_calls=0)
    job = await as_it_last_ran(book.stack.runtime.database, batch_id("default", "book"))
    ((model,),), messages = [each.models for each in job.stages], [Message.of("user", "Grüße.")]
    chat = Chat(
        tuple(messages),
        output={"type": "string"},
        sampling=Sampling(max_tokens=9, seed=1, other={"top_k": 3}),
    )

    request = ResolveRequest(endpoint=ENDPOINT_CHAT, model="small", body_json=request_json(chat))

    assert model.body_for(messages, 9) == (await book.stack.peers.gateway.Resolve(request)).body_json


KEY_FIELDS = {"team": "other", "salt": "other", "attempt": 1, "digest": "other", "body": '{"messages":[]}'}


@pytest.mark.parametrize("left_out", [None, "format", *KEY_FIELDS])
async def test_without_any_field_of_the_key_a_stale_answer_is_served(book, monkeypatch, left_out):
    if left_out:
        index, whole = ["format", *KEY_FIELDS].index(left_out), keys.fingerprint
        monkeypatch.setattr(keys, "fingerprint", lambda *fields: whole(*fields[:index], *fields[index + 1 :]))
    call, database = keys.KeyedCall("team", "", 0, "digest", "{}", "small"), book.stack.runtime.database
    await database.write(keep_first, to_row(call, Answer(message_json="{}")))

    others = {name: replace(call, **{name: value}).key for name, value in KEY_FIELDS.items()}
    monkeypatch.setattr(keys, "KEY_FORMAT", "next")
    stale = [
        name for name, key in (others | {"format": call.key}).items() if await database.read(find_answer, key)
    ]

    assert stale == ([left_out] if left_out else [])


@pytest.mark.parametrize("left_out", [None, *Hashes._fields])
async def test_without_any_of_the_three_hashes_a_stale_status_is_trusted(book, monkeypatch, left_out):
    await book.run()
    if left_out:
        whole = survey.is_trusted
        monkeypatch.setattr(
            survey,
            "is_trusted",
            lambda row, new: whole(row, new._replace(**{left_out: getattr(row, left_out)})),
        )
    changes = {
        "content": {"system": "Be exact."},
        "wire": {"options": {"seed": 1}},
        "verdict": {"gates": {"coverage": {"min_ratio": 2}}},
    }
    usual, stale = dict(book.stage), []

    for name, change in changes.items():
        book.settings["stages"] = [usual | change]
        stale += [name] if (await book.plan()).calls == 0 else []

    assert stale == ([left_out] if left_out else [])
