import json

from corral.api.v1 import gateway_pb2 as pb


async def test_a_resolved_body_is_sent_byte_for_byte(start, ollama):
    gateway = (await start("gateway")).peers.gateway
    body = json.dumps({"messages": [{"role": "user", "content": "hi"}]})
    resolved = await gateway.Resolve(pb.ResolveRequest(model="small", body_json=body))
    for stream in (True, False):
        request = pb.InferRequest(
            model="small",
            body_json=resolved.body_json,
            digest=resolved.digest,
            resolved=True,
            confirm_digest=True,
            stream=stream,
        )
        lines = "".join([reply.lines async for reply in gateway.Infer(request)]).splitlines()
        assert "".join(json.loads(line)["message"]["content"] for line in lines) == "echo: hi"
        assert ollama.requests[-1].raw.decode().startswith(resolved.body_json[:-1])
