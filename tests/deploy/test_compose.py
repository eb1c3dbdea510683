"""docker-compose.yml, as far as it can be checked with no container engine."""

import json
import subprocess
from pathlib import Path

import pytest

from corral.client import Client
from corral.hosting.catalog import SERVICES
from scripts.parts.programs import program
from tests.deploy.containers import PATH, Container, create_database, on_loopback

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[2]


def services(*options):
    command = [program("docker-compose"), *options, "config", "--format", "json"]
    return json.loads(subprocess.run(command, cwd=ROOT, env=PATH, capture_output=True, check=True).stdout)[
        "services"
    ]


def test_profiles_add_services_and_every_port_is_on_loopback():
    usual, everything = services(), services("--profile", "*")

    assert usual.keys() == {*SERVICES, "secrets", "postgres", "ollama"}
    assert everything.keys() - usual.keys() == {"ollama-gpu", "prometheus", "grafana"}
    assert {port["host_ip"] for each in everything.values() for port in each.get("ports", ())} == {
        "127.0.0.1"
    }
    assert usual["broker"]["tmpfs"] == ["/tmp:exec"]  # for uvx and npx
    mounted = [v["source"] for each in everything.values() for v in each["volumes"] if v["type"] == "bind"]
    assert all(Path(source).exists() for source in mounted)


async def test_its_secrets_are_made_once_and_its_services_complete_a_run(postgres, ollama, tmp_path):
    described, secrets, keys = services(), tmp_path / "secrets", tmp_path / "keys"
    mounts = {
        "/etc/corral/make-secrets.sh": ROOT / "deploy/compose/make-secrets.sh",
        "/secrets": secrets,
        "/keys": keys,
    }

    def make_secrets():
        subprocess.run(
            [mounts.get(word, word) for word in described["secrets"]["command"]], env=PATH, check=True
        )
        return {file.name: file.read_text() for file in (*secrets.iterdir(), *keys.iterdir())}

    secrets.mkdir()
    keys.mkdir()
    made = make_secrets()
    assert (make_secrets(), len(set(made.values()))) == (made, 4)

    database = described["postgres"]["environment"]
    create_database(postgres, database["POSTGRES_USER"], made["postgres-password"], database["POSTGRES_DB"])
    containers = {
        name: Container(described[name]["command"], described[name]["environment"]) for name in SERVICES
    }
    config = (ROOT / "deploy/compose/corral.yaml").read_text().replace("/secrets", str(secrets))
    async with (
        on_loopback(tmp_path, containers, config, str, postgres, ollama) as url,
        Client(url, api_key=made["admin-key"]) as admin,
    ):
        assert (await admin.run("Hi.")).output == "echo: Hi."
