"""Runs etcd and a Kubernetes API server on loopback. It admits and stores objects, and runs no pod."""

import secrets
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import trustme
import yaml

from scripts.parts.processes import free_port, running
from scripts.parts.programs import program


@dataclass
class Cluster:
    api: httpx.Client
    kubeconfig: Path


def _answers(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(url).is_success
    except httpx.TransportError:
        return False


def _write_credentials(folder: Path, url: str, token: str) -> None:
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    kubeconfig = {
        "clusters": [{"name": "it", "cluster": {"server": url, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }
    (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))


@contextmanager
def running_kubernetes() -> Iterator[Cluster]:
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    url, token = f"https://127.0.0.1:{port}", secrets.token_hex()
    etcd = f"""
        --data-dir=etcd --unsafe-no-fsync --listen-client-urls={store} --advertise-client-urls={store}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}
    """
    apiserver = f"""
        --etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 --token-auth-file=tokens.csv
        --tls-cert-file=cert.pem --tls-private-key-file=key.pem --service-account-issuer={url}
        --service-account-key-file=key.pem --service-account-signing-key-file=key.pem
    """
    with tempfile.TemporaryDirectory() as folder:
        _write_credentials(Path(folder), url, token)
        trusted = ssl.create_default_context(cafile=Path(folder, "ca.pem"))
        headers = {"Authorization": f"Bearer {token}"}
        with (
            httpx.Client(base_url=url, verify=trusted, headers=headers, trust_env=False, timeout=30) as api,
            running([program("etcd"), *etcd.split()], lambda: _answers(api, f"{store}/health"), cwd=folder),
            running(
                [program("kube-apiserver"), *apiserver.split()], lambda: _answers(api, "/readyz"), cwd=folder
            ),
        ):
            yield Cluster(api, Path(folder, "kubeconfig"))
