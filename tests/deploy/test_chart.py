"""The Helm chart, on a real API server that enforces the restricted Pod Security level."""

import asyncio
import base64
import json
import subprocess
from pathlib import Path

import pytest
import yaml

from corral.client import Client, CorralError
from corral.common.config import Config
from corral.common.config.variables import Variables
from corral.hosting.catalog import SERVICES
from scripts.parts.kubernetes import running_kubernetes
from scripts.parts.programs import program
from tests.deploy.containers import PATH, Container, create_database, on_loopback

pytestmark = pytest.mark.real

CHART = Path(__file__).parents[2] / "helm/corral"
EVERYTHING = {
    "existingSecret": "ours",
    "database": {"existingSecret": "db"},
    "tls": {"existingSecret": "cert"},
    "ollama": {"enabled": True, "runtimeClassName": "nvidia", "storageClass": "fast"},
    "ingress": {"enabled": True, "host": "corral.example.com", "tlsSecret": "public", "className": "nginx"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "networkPolicy": {name: [{"namespaceSelector": {}}] for name in ("httpFrom", "grpcFrom", "metricsFrom")},
    "defaults": {"autoscaling": {"enabled": True}, "env": [{"name": "TOKEN", "value": "1"}]},
    "services": {"broker": {"image": "tools:1", "replicas": 1, "autoscaling": {"enabled": False}}},
    "config": {"hosts": [{"name": "gpu-1", "url": "gpu-1.internal"}], "max_request_bytes": 64 << 20},
}
SERVICE_MONITORS = {
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"plural": "servicemonitors", "kind": "ServiceMonitor"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}


class Namespace:
    def __init__(self, cluster, name):
        self.api, self._kubeconfig, self.name = cluster.api, cluster.kubeconfig, name
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        self.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})

    def create(self, path, body, **query):
        reply = self.api.post(path, json=body, params={"fieldValidation": "Strict", **query})
        assert reply.is_success, reply.text

    def get(self, kind, name=""):
        group = "apis/apps" if kind in ("deployments", "statefulsets") else "api"
        return self.api.get(f"/{group}/v1/namespaces/{self.name}/{kind}/{name}").raise_for_status().json()

    def helm(self, *arguments, values=None):
        command = [program("helm"), *arguments, "--namespace", self.name, "--kubeconfig", self._kubeconfig]
        command += ["--values", "-"] if values else []
        done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
        assert (done.returncode, "PodSecurity" in done.stderr) == (0, False), done.stderr
        return done.stdout

    def secret(self, name="corral"):
        return {
            key: base64.b64decode(value).decode() for key, value in self.get("secrets", name)["data"].items()
        }

    def container(self, pod):
        """Its command and environment, as the kubelet would work them out."""

        def value_of(variable):
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                return self.secret(reference["name"])[reference["key"]]
            return (
                variable.get("value")
                or {"status.podIP": "127.0.0.1"}[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            )

        (container,) = pod["spec"]["containers"]
        return Container(
            container.get("command"), {each["name"]: value_of(each) for each in container["env"]}
        )

    def pods(self):
        workloads = [*self.get("deployments")["items"], *self.get("statefulsets")["items"]]
        pods = [workload["spec"]["template"] for workload in workloads]
        pods += yaml.safe_load_all(self.helm("get", "hooks", "corral"))
        return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in pods if pod}

    def admit_pods(self):
        """No controller runs here to create them."""
        for name, pod in self.pods().items():
            spec = pod["spec"] | {"runtimeClassName": None}
            mounted = {mount["name"] for mount in spec["containers"][0].get("volumeMounts", ())}
            claims = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}] * ("data" in mounted)
            body = {"metadata": {"name": name}, "spec": spec | {"volumes": spec.get("volumes", []) + claims}}
            self.create(f"/api/v1/namespaces/{self.name}/pods", body, dryRun="All")
            assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.fixture(scope="module")
def cluster():
    with running_kubernetes() as cluster:
        yield cluster


async def test_it_installs_upgrades_and_completes_a_run(cluster, postgres, ollama, tmp_path):
    space = Namespace(cluster, "trial")
    notes = space.helm("install", "corral", CHART)
    secret, pods = space.secret(), space.pods()
    space.admit_pods()
    assert "{.data.admin-key}" in notes
    assert pods.keys() == {*SERVICES, "postgres", "test"}

    hosts = [{"name": "gpu-1", "url": "http://corral-ollama.trial.svc:11434"}]
    space.helm("upgrade", "corral", CHART, values={"config": {"hosts": hosts}})
    assert (space.secret(), space.pods()) == (secret, pods)  # so no pod restarts

    database = space.container(pods["postgres"]).env
    create_database(postgres, *(database[f"POSTGRES_{key}"] for key in ("USER", "PASSWORD", "DB")))
    containers = {name: space.container(pods[name]) for name in SERVICES}
    config = space.get("configmaps", "corral")["data"]["corral.yaml"]
    assert {each["metadata"]["name"] for each in space.get("services")["items"]} == {
        f"corral-{name}" for name in (*SERVICES, "postgres")
    }
    async with on_loopback(
        tmp_path, containers, config, "corral-{}.trial.svc".format, postgres, ollama
    ) as url:
        async with Client(url, api_key=secret["admin-key"]) as admin, Client(url) as stranger:
            assert (await admin.run("Hi.")).output == "echo: Hi."
            with pytest.raises(CorralError, match="A key is needed"):
                await stranger.runs()
        check = space.container(pods["test"])
        child = await asyncio.create_subprocess_exec(
            *check.command, env=check.env | PATH | {"CORRAL_URL": url}
        )
        assert await child.wait() == 0

    space.helm("uninstall", "corral")
    space.helm("install", "corral", CHART)
    assert space.secret() == secret


def test_it_installs_with_every_option(cluster):
    space = Namespace(cluster, "everything")
    space.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", SERVICE_MONITORS)
    space.helm("install", "corral", CHART, values=EVERYTHING)
    space.admit_pods()

    kinds = [each["kind"] for each in yaml.safe_load_all(space.helm("get", "manifest", "corral")) if each]
    assert [kinds.count(k) for k in ("Secret", "HorizontalPodAutoscaler", "Ingress", "ServiceMonitor")] == [
        0,
        5,
        1,
        1,
    ]
    pods = space.pods()
    assert (pods["broker"]["spec"]["containers"][0]["image"], "postgres" in pods) == ("tools:1", False)
    environment = {each["name"]: "a" * 48 for each in pods["agent"]["spec"]["containers"][0]["env"]}
    environment |= {"CORRAL_DATABASE_URL": "postgresql://db/corral", "CORRAL_ADMIN_KEY_SHA256": "a" * 64}
    written = yaml.safe_load(space.get("configmaps", "corral")["data"]["corral.yaml"])
    config = Config.model_validate(Variables(CHART, environment).expand(written))
    assert [(host.name, host.discover) for host in config.hosts] == [("gpu-1", False), ("ollama", True)]
    assert (config.tls.server_name, config.max_request_bytes) == ("corral-edge", 64 << 20)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("defaults.replica=3", "replica"),
        ("ingress.enabled=true", "host"),
        ("config.listen=x", "config.listen"),
    ],
)
def test_wrong_values_are_refused_by_name(setting, named):
    done = subprocess.run(
        [program("helm"), "template", CHART, "--set", setting], capture_output=True, text=True
    )
    assert (done.returncode, named in done.stderr) == (1, True)
