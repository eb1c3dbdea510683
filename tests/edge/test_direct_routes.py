"""Model calls skip FastAPI's layers, and still fail as its routes do."""

import pytest


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/api/chat"])
async def test_a_bug_in_a_model_call_is_a_500_in_its_dialect_and_counts_under_its_route(
    start, monkeypatch, path
):
    stack = await start("gateway")
    monkeypatch.setattr(stack.peers, "relay", lambda call: 1 / 0)

    response = await stack.http.post(
        path, json={"model": "small", "messages": [{"role": "user", "content": "Hi."}]}
    )

    assert (response.status_code, "error" in response.json(), "division" in response.text) == (
        500,
        True,
        False,
    )
    assert f'route="{path}",status="500"' in (await stack.http.get("/metrics")).text
