import pytest

from corral.client import CorralError
from scripts.parts.processes import free_port


@pytest.mark.parametrize(
    ("engine", "advice"), [("ollama", "start Ollama"), ("vllm", "`corral doctor` says why")]
)
async def test_with_every_host_down_the_advice_suits_their_engine(start, engine, advice):
    hosts = [{"name": "away", "engine": engine, "url": f"http://127.0.0.1:{free_port()}"}]
    client = (await start("router", hosts=hosts)).client

    with pytest.raises(CorralError, match=advice):
        await client.route("Hi.")
