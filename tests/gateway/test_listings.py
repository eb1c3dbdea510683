async def test_hosts_and_models_are_listed(start):
    client = (await start("gateway")).client
    (host,), (model,) = (await client.hosts()).hosts, (await client.models()).data
    assert (host.name, host.healthy, host.slots) == ("gpu-1", True, 1)
    assert (model.id, model.hosts) == ("small:latest", ["gpu-1"])
