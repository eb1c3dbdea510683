import pytest

from corral.api.v1.gateway_pb2 import ListModelsRequest
from corral.client import Code, CorralError
from scripts.parts.processes import free_port
from tests.fakes.ollama import embedding_model
from tests.fixtures.fleet import hosts_config


@pytest.mark.parametrize(
    ("engine", "advice"), [("ollama", "start Ollama"), ("vllm", "`corral doctor` says why")]
)
async def test_with_every_host_down_the_advice_suits_their_engine(start, engine, advice):
    hosts = [{"name": "away", "engine": engine, "url": f"http://127.0.0.1:{free_port()}"}]
    client = (await start("router", hosts=hosts)).client

    with pytest.raises(CorralError, match=advice):
        await client.route("Hi.")


async def test_a_chat_model_whose_host_is_down_is_worth_waiting_for(start, ollama, new_host):
    stack = await start("router", hosts=hosts_config([ollama, await new_host(embedding_model("all-minilm"))]))
    await stack.client.route("Hi.")
    await ollama.go_down()
    await stack.peers.gateway.ListModels(ListModelsRequest(refresh=True))

    with pytest.raises(CorralError, match="No host that has a chat model is up") as failure:
        await stack.client.route("Hi.")

    assert failure.value.code is Code.UNAVAILABLE
