"""Starts each proxy in a process of its own, in front of the given hosts."""

import asyncio
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import yaml

from corral.common.config.server import PEER_NAMES
from scripts.parts.cache import cache_folder, say
from scripts.parts.postgres import running_postgres
from scripts.parts.processes import free_port, running
from scripts.parts.programs import program

BIN = Path(sys.executable).parent
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM asks for one, so corral does too where they are compared


@dataclass
class Proxy:
    url: str
    process: psutil.Process
    grpc_target: str = ""
    behind: psutil.Process | None = None

    def _family(self):
        return [self.process, *self.process.children(recursive=True), *filter(None, [self.behind])]

    def cpu_seconds(self):
        return sum(sum(each.cpu_times()[:2]) for each in self._family())

    def megabytes(self):
        return sum(each.memory_info().rss for each in self._family()) / 1e6


def _answers(url):
    try:
        return httpx.get(url, timeout=5, trust_env=False).is_success
    except httpx.TransportError:
        return False


@asynccontextmanager
async def started(command, files, port, health, **popen):
    """In a thread, because the simulated hosts that it polls run on this event loop."""
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        stack = ExitStack()
        server = running(command, lambda: _answers(url + health), cwd=folder, **popen)
        try:
            yield Proxy(url, psutil.Process((await asyncio.to_thread(stack.enter_context, server)).pid))
        finally:
            await asyncio.to_thread(stack.close)


def _serve(services, config, port, health):
    command = [BIN / "corral", "serve", *services, "--config", "corral.yaml"]
    return started(command, {"corral.yaml": yaml.safe_dump(config)}, port, health)


def _config(urls, slots, port, settings):
    hosts = [{"name": f"host-{n}", "url": url, "slots": slots} for n, url in enumerate(urls)]
    return {
        "listen": f"127.0.0.1:{port}",
        "grpc_listen": f"127.0.0.1:{free_port()}",
        "hosts": hosts,
        **settings,
    }


@asynccontextmanager
async def corral(urls, slots=1, **settings):
    config = _config(urls, slots, port := free_port(), settings)
    async with _serve([], config, port, "/v1/health") as proxy:
        proxy.grpc_target = config["grpc_listen"]
        yield proxy


@asynccontextmanager
async def corral_as_in_chart(urls, slots=1, **settings):
    """An edge with a gateway replica, which asks the elected gateway for each slot. Both processes count."""
    with running_postgres() as postgres:
        shared = settings | {"service_secret": secrets.token_hex(), "database": postgres.url}
        probes, edge_probes, port = free_port(), free_port(), free_port()
        elected = _config(urls, slots, free_port(), shared | {"metrics_listen": f"127.0.0.1:{probes}"})
        # The other services are on no call's path here, so none runs at their address.
        shared["peers"] = dict.fromkeys(PEER_NAMES, elected["grpc_listen"])
        edge = _config(urls, slots, port, shared | {"metrics_listen": f"127.0.0.1:{edge_probes}"})
        async with (
            _serve(["gateway"], elected, probes, "/readyz") as gateway,
            _serve(["edge", "gateway"], edge, edge_probes, "/readyz") as proxy,
        ):
            yield Proxy(f"http://127.0.0.1:{port}", proxy.process, behind=gateway.process)


def byte_relay(url):
    port, script = free_port(), Path(__file__).with_name("byte_relay.py")
    return started([sys.executable, script, str(port), url.rpartition(":")[2]], {}, port, "/")


def nginx(urls, slots=1):
    port = free_port()
    servers = " ".join(f"server {url.removeprefix('http://')};" for url in urls)
    folders = " ".join(f"{k}_temp_path {k};" for k in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"""
        daemon off; pid nginx.pid; {"user root;" * (os.geteuid() == 0)}
        events {{ worker_connections 4096; }}
        http {{
            access_log off; {folders}
            upstream fleet {{ least_conn; {servers} keepalive 256; }}
            server {{
                listen 127.0.0.1:{port};
                location / {{
                    proxy_pass http://fleet; proxy_buffering off; proxy_read_timeout 600s;
                    proxy_http_version 1.1; proxy_set_header Connection ""; proxy_set_header Host localhost;
                }}
            }}
        }}
    """
    command = [program("nginx"), "-p", ".", "-c", "nginx.conf", "-e", "stderr"]
    return started(command, {"nginx.conf": config}, port, "/api/version")


def litellm(openai_url, model):
    """By its `openai/` route, which is its fastest."""
    port = free_port()
    route = {"model": f"openai/{model}", "api_base": f"{openai_url}/v1", "api_key": "unused"}
    config = yaml.safe_dump({"model_list": [{"model_name": model, "litellm_params": route}]})
    command = [_litellm(), "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | {
        "LITELLM_MASTER_KEY": KEY,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOG": "ERROR",
    }
    return started(command, {"config.yaml": config}, port, "/health/liveliness", env=environment)


def _litellm():
    venv = cache_folder("programs") / "litellm"
    if not (venv / "bin" / "litellm").exists():
        say(f"Installing LiteLLM into {venv}.")
        subprocess.run([BIN / "uv", "venv", "-q", "--clear", "--python", sys.executable, venv], check=True)
        subprocess.run([BIN / "uv", "pip", "install", "-q", "--python", venv, "litellm[proxy]"], check=True)
    return venv / "bin" / "litellm"
