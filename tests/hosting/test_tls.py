import ssl

import grpc
import httpx
import pytest
import trustme

from corral.api.v1 import gateway_pb2, gateway_pb2_grpc
from corral.client import Client, CorralError
from tests.fixtures.stack import until

TLS = {"cert_file": "cert.pem", "key_file": "key.pem", "ca_file": "ca.pem"}


def issue(folder, *names):
    """Writes the files of TLS, by an authority of their own, and gives its certificate."""
    authority = trustme.CA()
    certificate = authority.issue_cert(*names)
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return authority.cert_pem.bytes()


async def grpc_status(target, trusted):
    options = [("grpc.use_local_subchannel_pool", 1)]
    credentials = grpc.ssl_channel_credentials(trusted)
    opened = (
        grpc.aio.secure_channel(target, credentials, options)
        if trusted
        else grpc.aio.insecure_channel(target)
    )
    async with opened as channel:
        call = gateway_pb2_grpc.GatewayServiceStub(channel).ListHosts(gateway_pb2.ListHostsRequest())
        return (await call.code()).name


async def test_both_ports_speak_only_tls_and_take_up_a_renewed_certificate(start, tmp_path):
    first = issue(tmp_path, "127.0.0.1")
    stack = await start(tls=TLS)

    async with Client(stack.url, ca_file=tmp_path / "ca.pem") as client:
        assert (await client.run("Hi.")).output == "echo: Hi."
    with pytest.raises(CorralError, match="CORRAL_CA_FILE"):
        await stack.client.hosts()
    with pytest.raises(httpx.TransportError):
        await stack.http.get(stack.url.replace("https", "http"))
    assert [await grpc_status(stack.grpc_target, each) for each in (first, None)] == ["OK", "UNAVAILABLE"]

    second = issue(tmp_path, "127.0.0.1")

    async def is_renewed():
        return await grpc_status(stack.grpc_target, second) == "OK"

    await until(is_renewed)
    async with httpx.AsyncClient(
        verify=ssl.create_default_context(cadata=second.decode()), trust_env=False
    ) as http:
        assert (await http.get(f"{stack.url}/v1/hosts")).status_code == 200


async def test_services_apart_and_the_command_check_the_certificate(start, corral, tmp_path):
    issue(tmp_path, "corral.internal", "127.0.0.1")
    corral.configure(tls=TLS, service_secret="s3")
    (tmp_path / "corral.yaml").rename(tmp_path / "inner.yaml")
    _, inner = await corral.serve("gateway", "--config", "inner.yaml")
    apart = {"service_secret": "s3", "peers": {"gateway": inner["grpc"]}}
    stack = await start("gateway", tls=TLS | {"server_name": "corral.internal"}, **apart)
    stack.services = ["edge"]
    await stack.restart()

    corral.env["CORRAL_URL"] = stack.url
    assert "gpu-1" in (await corral("hosts")).stdout

    await stack.restart(tls=TLS | {"server_name": "another.internal"})
    async with Client(stack.url, ca_file=tmp_path / "ca.pem") as client:
        with pytest.raises(CorralError, match=r"tls\.server_name"):
            await client.hosts()


async def test_a_key_that_does_not_fit_is_named(start, tmp_path):
    issue(tmp_path, "127.0.0.1")
    trustme.CA().private_key_pem.write_to_path(tmp_path / "key.pem")
    with pytest.raises(CorralError, match=r"key\.pem is not the key"):
        await start("gateway", tls=TLS)
