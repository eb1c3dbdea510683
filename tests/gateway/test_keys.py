"""Keys that an admin makes and revokes while corral runs."""

import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import grpc
import pytest

from corral.api.errors import CorralError
from corral.api.v1 import gateway_pb2 as pb
from corral.api.v1.gateway_pb2_grpc import GatewayServiceStub
from corral.api.v1.keys_pb2 import StoredKey, SyncKeysResponse
from corral.client import Client
from corral.common.config import Config
from corral.common.errors import unavailable
from corral.common.keys import KeyRing, key_id, new_key
from corral.common.tasks import in_background
from corral.common.trust import hash_key
from tests.fakes.ollama import hangs_after
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

TEAMS = teams_of(red={}, ops={"admin": True})
HELLO = {"model": "small", "messages": [{"role": "user", "content": "Hi."}], "stream": True}


async def make(stack, team="red", name="the app", **options):
    async with Client(stack.url, api_key="ops") as ops:
        return await ops.create_key(team, name, **options)


async def revoke(stack, its_id):
    return (await stack.http.delete(f"/v1/keys/{its_id}", headers=key_of("ops"))).raise_for_status().json()


async def status(stack, key):
    return (await stack.http.get("/v1/hosts", headers=key_of(key))).status_code


async def is_refused(stack, key):
    return await status(stack, key) == 401


async def test_a_key_works_at_once_is_stored_as_a_hash_and_outlasts_a_restart(start):
    stack = await start("gateway", teams=TEAMS)
    made = await make(stack)

    assert [await status(stack, key) for key in (made.key, "red", new_key())] == [200, 200, 401]
    assert (await stack.http.get("/v1/keys", headers=key_of(made.key))).status_code == 403
    await stack.restart()
    assert await status(stack, made.key) == 200

    async def all_used():
        async with Client(stack.url, api_key="ops") as ops:
            keys = (await ops.keys()).keys
        return all(key.last_used_at for key in keys if key.name or key.team == "ops") and keys

    assert [(key.team, key.name, key.source, key.state) for key in await until(all_used)] == [
        ("ops", "", "config", "active"),
        ("red", "", "config", "active"),
        ("red", "the app", "api", "active"),
    ]
    assert not any(
        made.key.encode() in file.read_bytes() for file in stack.runtime.config.state_dir.glob("*.db*")
    )


async def test_a_revoked_key_stays_refused_even_if_the_config_has_it(start, database_url):
    stack = await start("gateway", teams=TEAMS, database=database_url)
    made, spared = await make(stack), await make(stack)

    for its_id, key in ((made.id, made.key), (key_id(hash_key("red")), "red")):
        assert await status(stack, key) == 200
        assert await revoke(stack, its_id) == await revoke(stack, its_id)
    await until(lambda: is_refused(stack, "red"))
    await stack.restart()

    assert [await status(stack, key) for key in (made.key, "red", spared.key)] == [401, 401, 200]
    async with Client(stack.url, api_key="ops") as ops:
        (refusal,) = (await ops.calls(key_id=made.id)).calls
    assert (refusal.team, refusal.reason) == ("", "key_revoked")


async def test_revoking_ends_open_streams_and_frees_their_slots(start, ollama):
    ollama.reply = lambda _: hangs_after(1)
    stack = await start(teams=TEAMS, hosts=[{"name": "gpu-1", "url": ollama.url, "slots": 5}])
    made = await make(stack)
    posts = {
        "/v1/chat/completions": HELLO,
        "/api/chat": HELLO,
        "/v1/runs": {"input": "Hi.", "model": "small"},
    }
    replies = [
        asyncio.ensure_future(stack.http.post(path, json=body, headers=key_of(made.key)))
        for path, body in [*posts.items(), ("/v1/runs", posts["/v1/runs"] | {"stream": True})]
    ]
    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        request = pb.InferRequest(model="small", body_json='{"messages": [{"role": "user"}]}', stream=True)
        over_grpc = GatewayServiceStub(channel).Infer(request, metadata=tuple(key_of(made.key).items()))
        await until(lambda: ollama.in_flight == 5)

        await revoke(stack, made.id)

        with pytest.raises(grpc.aio.AioRpcError) as ending:
            [reply async for reply in over_grpc]
    assert ending.value.code() is grpc.StatusCode.UNAUTHENTICATED
    ended = await asyncio.gather(*replies)
    assert [reply.status_code for reply in ended] == [200, 200, 401, 200]
    assert all("has been revoked" in reply.text.strip().splitlines()[-1] for reply in ended)
    await until(lambda: ollama.in_flight == 0)


async def test_taking_a_key_out_of_the_config_ends_its_streams(start, ollama):
    ollama.reply = lambda _: hangs_after(1)
    stack = await start("gateway", teams=TEAMS, hosts=[{"name": "gpu-1", "url": ollama.url, "slots": 2}])
    spared, ending = (
        asyncio.ensure_future(stack.http.post("/api/chat", json=HELLO, headers=key_of(key)))
        for key in ("ops", "red")
    )
    await until(lambda: ollama.in_flight == 2)

    stack.reconfigure(teams=TEAMS | {"red": {"key_sha256": [hash_key("another")]}})

    assert "has been revoked" in (await ending).text
    assert spared.cancel()


async def test_a_key_ends_at_its_expiry_or_with_its_team(start):
    stack = await start("gateway", teams=TEAMS)
    brief, lasting = await make(stack, expires=datetime.now(UTC) + timedelta(seconds=2)), await make(stack)

    await until(lambda: is_refused(stack, brief.key))
    assert "has expired" in (await stack.http.get("/v1/hosts", headers=key_of(brief.key))).text
    assert await status(stack, lasting.key) == 200
    stack.reconfigure(teams=teams_of(ops={"admin": True}))
    assert await status(stack, lasting.key) == 403


async def test_known_keys_work_while_the_database_is_away(start, monkeypatch):
    stack = await start("gateway", teams=TEAMS)
    made = await make(stack)
    assert await status(stack, made.key) == 200

    async def fail(*_):
        raise unavailable("The database failed.")

    monkeypatch.setattr(stack.runtime.database, "_run", fail)
    assert await status(stack, new_key()) == 401  # it has waited for the keys to be read again
    assert (await stack.http.post("/api/chat", json=HELLO, headers=key_of(made.key))).status_code == 200


async def test_a_key_that_could_never_work_is_not_made(start):
    stack = await start("gateway", teams=TEAMS)
    for fields, cause in (
        ({"team": "green"}, "no team 'green'"),
        ({"name": " "}, "needs a `name`"),
        ({"expires": datetime(2001, 1, 1)}, "in the past"),
    ):
        with pytest.raises(CorralError, match=cause):
            await make(stack, **fields)


async def test_the_commands_make_list_and_revoke(start, corral):
    stack = await start("gateway", teams=TEAMS)
    corral.env |= {"CORRAL_URL": stack.url, "CORRAL_API_KEY": "ops"}

    key = (await corral("keys", "create", "red", "the app", "--expires", "90d")).stdout.strip()
    assert await status(stack, key) == 200
    await corral("keys", "revoke", key_id(hash_key(key)))

    last = (await corral("keys", "list", "--team", "red")).stdout.splitlines()[-1]
    assert last.split()[:5] == [key_id(hash_key(key)), "red", "the", "app", "revoked"]


async def test_a_process_that_starts_while_the_gateway_is_away_accepts_no_key_until_it_is_back(monkeypatch):
    monkeypatch.setattr("corral.common.keys._FIRST_SYNC_SECONDS", 0.01)
    ring = KeyRing(SimpleNamespace(current=Config(teams=TEAMS), on_change=lambda _: None))
    revoked = StoredKey(sha256=hash_key("red"), team="red", revoked=True)
    is_away = True

    async def sync_keys(request, timeout):
        if is_away:
            raise unavailable("The gateway service does not answer.")
        return SyncKeysResponse(changed=True, version=1, keys=[revoked])

    async def verdicts():
        found = (ring.find(key, hash_key(key)) for key in ("red", "ops", "never a key"))
        found = await asyncio.gather(*found, return_exceptions=True)
        return [each.http_status if isinstance(each, CorralError) else each and each.team for each in found]

    async with in_background(ring.follow(sync_keys)):
        assert await verdicts() == [503, 503, None]
        is_away = False
        monkeypatch.undo()
        assert await verdicts() == [401, "ops", None]
