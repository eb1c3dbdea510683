"""Walks every route and RPC, so that a new one is guarded or fails here."""

import re

import grpc
import pytest
import yaml
from google.protobuf import message_factory
from google.protobuf.json_format import ParseDict

from corral.api.rest.batches import Definition
from corral.api.v1 import common_pb2
from corral.client import Client
from corral.common.config.server import PEER_NAMES
from corral.edge.main import routers
from corral.hosting.rpcs import access_of, describe_service
from scripts.parts.processes import free_port
from tests.fakes.mcp_server import calls_in, mcp_server
from tests.fakes.ollama import calls
from tests.fixtures.stack import until
from tests.fixtures.teams import key_of, teams_of

TEAMS = teams_of(red={}, blue={}, ops={"admin": True})
FORGED = {"corral-team": "red", "corral-admin": "1", "corral-run": "run_1", "corral-secret": "a guess"}
SECRET = "swordfish"  # in all that red stores

ROUTES = [(method, route) for router in routers() for route in router.routes for method in route.methods]
RPCS = [method for name in PEER_NAMES for method in describe_service(name).methods]
OPEN = {"/", "/v1/health", "/ui", "/ui/{name:path}"}
ADMIN = {
    "/v1/hosts/{name}/drain",
    "/v1/hosts/{name}/undrain",
    "/v1/hosts/pull",
    "/v1/hosts/remove",
    "/api/delete",
    "/v1/hosts/warm",
    "/metrics",
    "/v1/keys",
    "/v1/keys/{id}",
}
LOGIN = "/v1/mcp-servers/{name:path}/login"
NOT_FOR_TEAMS = {
    common_pb2.ACCESS_ADMIN: {
        "DrainHost",
        "PullModel",
        "RemoveModel",
        "WarmModel",
        "StartLogin",
        "FinishLogin",
        "Logout",
        "CreateKey",
        "ListKeys",
        "RevokeKey",
    },
    common_pb2.ACCESS_INTERNAL: {
        "CheckRate",
        "RecordCalls",
        "ErasePrompts",
        "SyncKeys",
        "PutResponse",
        "LoadResponseItems",
        "GetFleetMetrics",
        "ShareScheduler",
        "ForgetSalts",
        "CallToolForRun",
        "EraseRuns",
        "CheckScope",
    },
}
# With a name that another team uses too, these make or look at a thing of the caller's own.
OWN_NAMESPACE = {
    "put_schedule", "run_batch", "plan_batch", "upload_parts", "find_missing_parts", "add_document",
    "put_agent", "check_agent", "PutAgent", "PutSchedule", "UploadParts", "FindMissingParts",
    "import_corrections", "ImportCorrections",
}  # fmt: skip


def example_for(route):
    if route.body_field:
        return route.body_field.field_info.annotation.model_json_schema()["examples"][0]
    return {}


async def over_http(stack, method, route, headers, run_id="run_1"):
    path = re.sub(r"{(\w+).*?}", lambda match: run_id if match[1] == "id" else "mine", route.path)
    path = path.replace("documents/mine", "documents/mine.txt")
    body = example_for(route) if method in ("POST", "PUT") else None
    return await stack.http.request(method, path, json=body, headers=headers)


async def over_grpc(channel, method, metadata, **fields):
    """Gives the status, and all that came back as text."""
    request = ParseDict(
        fields, message_factory.GetMessageClass(method.input_type)(), ignore_unknown_fields=True
    )
    call = channel.unary_stream(f"/{method.containing_service.full_name}/{method.name}")(
        request.SerializeToString(), metadata=tuple(metadata.items()), timeout=20
    )
    try:
        return "OK", str([reply async for reply in call])
    except grpc.aio.AioRpcError as error:
        return error.code().name, error.details()


@pytest.mark.parametrize("credentials", [{}, key_of("wrong"), {"authorization": "red"}, FORGED])
async def test_nothing_answers_without_a_key(start, credentials):
    stack = await start(teams=TEAMS)

    statuses = {
        (method, route.path): (await over_http(stack, method, route, credentials)).status_code
        for method, route in ROUTES
    }
    assert {path for (_, path), status in statuses.items() if status != 401} <= OPEN
    for path in ("/v1/health", "/docs", "/openapi.json"):
        assert (await stack.http.get(path, headers=credentials)).status_code == 200
    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        assert {(await over_grpc(channel, rpc, credentials))[0] for rpc in RPCS} == {"UNAUTHENTICATED"}


async def test_a_stranger_learns_only_up_or_down_and_prometheus_still_scrapes(start):
    probes = f"127.0.0.1:{free_port()}"
    stack = await start("gateway", teams=TEAMS, metrics_listen=probes)

    async def get(path, team=None):
        return await stack.http.get(path, headers=key_of(team) if team else {})

    nothing = {"version": "", "services": [], "hosts": [], "mcp_servers": []}
    assert (await get("/v1/health")).json() == {"status": "ok", **nothing}
    assert "gpu-1" in (await get("/v1/health", "red")).text
    assert [(await get("/metrics", team)).status_code for team in (None, "red")] == [401, 403]
    for scraped in (await get("/metrics", "ops"), await get(f"http://{probes}/metrics")):
        assert 'corral_slots{host="gpu-1"} 1.0' in scraped.text


async def fill_as_red(red, ollama):
    """One of everything that a team can own, each named `mine`. Gives the run that waits for approval."""
    await red.run(SECRET, session="mine")
    await red.put_agent("mine", instructions=SECRET)
    await red.put_schedule("mine", SECRET, cron="0 0 1 1 *")
    await red.add_document("mine", "mine.txt", SECRET)
    await red.call_tool("echo", {"text": SECRET})
    stage = {"name": "copy", "model": "small", "prompt": "{{ text }}"}
    await red.run_batch(
        "mine", Definition(settings={"stages": [stage]}, files=[{"name": "one.txt", "text": SECRET}])
    )

    async def batch_is_done():
        return (await red.get_batch("mine")).state == "finished"

    await until(batch_is_done)
    ollama.will_say(calls("erase"))
    return await red.run(f"Erase {SECRET}.")


async def belongings(red):
    return [
        await red.runs(with_steps=True),
        await red.sessions(),
        await red.schedules(),
        await red.agent_versions("mine"),
        await red.documents("mine"),
        await red.batches(),
        [chunk async for chunk in red.chunks("mine")],
        (await red.store_stats()).models,
    ]


@pytest.mark.parametrize("forged", [{}, FORGED])
async def test_a_team_can_neither_see_nor_change_what_is_anothers(start, ollama, tmp_path, forged):
    kit = mcp_server("echo", "erase", log=tmp_path / "calls")
    stack = await start(teams=TEAMS, mcpServers={"kit": kit}, calls={"keep_prompts_of": ["red"]})
    blue = key_of("blue") | forged
    async with (
        Client(stack.url, api_key="red") as red,
        grpc.aio.insecure_channel(stack.grpc_target) as channel,
    ):
        run = await fill_as_red(red, ollama)
        before = await belongings(red)
        ids = {"id": run.id, "name": "mine", "collection": "mine", "session": "mine"}
        ids |= {"call_id": run.approval_request.call.id, "verdict": "VERDICT_APPROVED"}

        async def try_route(method, route):
            reply = await over_http(stack, method, route, blue, run.id)
            assert SECRET not in reply.text, route.name
            assert (reply.status_code == 403) == (route.path in {*ADMIN, LOGIN}), route.name
            if "{" in route.path and route.name not in OWN_NAMESPACE:
                assert reply.status_code in (403, 404), route.name

        async def try_rpc(rpc):
            code, text = await over_grpc(channel, rpc, blue, **ids)
            barred = rpc.name in NOT_FOR_TEAMS.get(access_of(rpc), ())
            assert (SECRET in text, code == "PERMISSION_DENIED") == (False, barred), rpc.name
            names_one = set(rpc.input_type.fields_by_name) & {"id", "name", "collection"}
            assert code != "OK" or not names_one or rpc.name in OWN_NAMESPACE, rpc.name

        for creates in (False, True):  # or blue would find its own things under red's names
            for rpc in RPCS:
                if (rpc.name in OWN_NAMESPACE) == creates:
                    await try_rpc(rpc)
            for method, route in ROUTES:
                if (route.name in OWN_NAMESPACE) == creates:
                    await try_route(method, route)
        call_tool = next(rpc for rpc in RPCS if rpc.name == "CallTool")
        assert (await over_grpc(channel, call_tool, blue, name="erase"))[0] == "PERMISSION_DENIED"

        assert await belongings(red) == before
    assert [name for name, _ in calls_in(tmp_path / "calls")] == ["echo"]


async def test_an_admins_key_opens_no_internal_rpc(start):
    stack = await start(teams=TEAMS)
    async with grpc.aio.insecure_channel(stack.grpc_target) as channel:
        refused = {
            rpc.name
            for rpc in RPCS
            if (await over_grpc(channel, rpc, key_of("ops") | FORGED))[0] == "PERMISSION_DENIED"
        }
    assert refused == NOT_FOR_TEAMS[common_pb2.ACCESS_INTERNAL]


async def test_a_new_key_works_and_the_old_one_ends_without_a_restart(start, corral):
    stack = await start("gateway", teams=teams_of(red={}))
    key, lines = (await corral("keys", "new", "red")).stdout.split("\n", 1)

    async def status(key):
        return (await stack.http.get("/v1/hosts", headers=key_of(key))).status_code

    async def is_rotated():
        return (await status("red"), await status(key)) == (401, 200)

    assert await status(key) == 401
    settings = yaml.safe_load(stack.config_file.read_text()) | yaml.safe_load(lines)
    stack.config_file.write_text(yaml.safe_dump(settings))
    await until(is_rotated)
    assert key not in lines
