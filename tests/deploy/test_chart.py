"""The Helm chart, on a real API server that enforces the restricted Pod Security level."""

import asyncio
import base64
import json
import subprocess
from pathlib import Path

import pytest
import yaml

from corral.broker.skills.library import bundled_files, scan
from corral.client import Client, CorralError
from corral.common.config import Config
from corral.common.config.variables import Variables
from corral.common.peers import grpc_service_name
from corral.hosting.catalog import SERVICES
from scripts.parts.kubernetes import running_kubernetes
from scripts.parts.programs import program
from tests.deploy.containers import PATH, Container, create_database, mount_config_map, on_loopback

pytestmark = pytest.mark.real

CHART = Path(__file__).parents[2] / "helm/corral"
NGINX = "nginx.ingress.kubernetes.io"
INGRESS = {"enabled": True, "host": "corral.example.com", "tlsSecret": "public", "className": "nginx"}
TAGGED = {"podLabels": {"cost": "ml", "app.kubernetes.io/name": "other"}, "priorityClassName": "high"}
SIDECAR = {
    "name": "proxy",
    "image": "proxy:1",
    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
}
EVERYTHING = {
    "existingSecret": "ours",
    "database": {"existingSecret": "db"},
    "tls": {"existingSecret": "cert"},
    "serviceAccount": {"create": True, "annotations": {"example.com/role": "corral"}},
    "fixedUserIds": False,
    "ollama": {"enabled": True, "runtimeClassName": "nvidia", "storageClass": "fast", "models": ["a:1", "b"]}
    | TAGGED,
    "ingress": INGRESS | {"annotations": {f"{NGINX}/proxy-read-timeout": "99"}},
    "grpc": {
        "services": ["agent", "gateway"],
        "type": "NodePort",
        "ingress": INGRESS | {"host": "grpc.example.com"},
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "networkPolicy": {name: [{"namespaceSelector": {}}] for name in ("httpFrom", "grpcFrom", "metricsFrom")},
    "defaults": {"autoscaling": {"enabled": True}, "env": [{"name": "TOKEN", "value": "1"}]} | TAGGED,
    "services": {
        "broker": {"image": "tools:1", "replicas": 1, "autoscaling": {"enabled": False}},
        "agent": {"sidecars": [SIDECAR], "initContainers": [SIDECAR | {"name": "first"}]},
        "gateway": {
            "volumes": [{"name": "ca", "configMap": {"name": "ca"}}],
            "volumeMounts": [{"name": "ca", "mountPath": "/ca"}],
        },
    },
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

        container = pod["spec"]["containers"][0]
        return Container(
            container.get("command"), {each["name"]: value_of(each) for each in container["env"]}
        )

    def manifest(self, kind):
        found = yaml.safe_load_all(self.helm("get", "manifest", "corral"))
        return {each["metadata"]["name"]: each for each in found if each and each["kind"] == kind}

    def config(self):
        """As a pod would read it."""
        environment = {
            each["name"]: "a" * 48 for each in self.pods()["agent"]["spec"]["containers"][0]["env"]
        }
        environment |= {"CORRAL_DATABASE_URL": "postgresql://db/corral", "CORRAL_ADMIN_KEY_SHA256": "a" * 64}
        written = yaml.safe_load(self.get("configmaps", "corral")["data"]["corral.yaml"])
        return Config.model_validate(Variables(CHART, environment).expand(written))

    def mount_skills(self, folder):
        spec = self.pods()["broker"]["spec"]
        volumes = {each["name"]: each.get("configMap") for each in spec["volumes"]}
        for mount in spec["containers"][0]["volumeMounts"]:
            if mount["mountPath"].startswith("/etc/corral-skills/"):
                source = volumes[mount["name"]]
                files = self.get("configmaps", source["name"])["data"]
                files = {each["path"]: files[each["key"]] for each in source.get("items", ())} or files
                mount_config_map(folder / Path(mount["mountPath"]).name, files)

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


@pytest.fixture(scope="module")
def everything(cluster):
    space = Namespace(cluster, "everything")
    space.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", SERVICE_MONITORS)
    space.create("/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": "high"}, "value": 9})
    space.helm("install", "corral", CHART, values=EVERYTHING)
    return space


def test_it_installs_with_every_option(everything):
    everything.admit_pods()

    kinds = ("Secret", "HorizontalPodAutoscaler", "Ingress", "ServiceMonitor", "ServiceAccount")
    assert [len(everything.manifest(kind)) for kind in kinds] == [0, 5, 2, 1, 1]
    pods, config = everything.pods(), everything.config()
    assert (pods["broker"]["spec"]["containers"][0]["image"], "postgres" in pods) == ("tools:1", False)
    assert [(host.name, host.discover) for host in config.hosts] == [("gpu-1", False), ("ollama", True)]
    assert (config.tls.server_name, config.max_request_bytes) == ("corral-edge", 64 << 20)
    assert (config.listen, config.metrics_listen) == ("[::]:8080", "[::]:9100")


def test_pods_get_the_operators_account_labels_class_and_containers(everything):
    pods = everything.pods()

    for name in (*SERVICES, "ollama"):
        labels, spec = pods[name]["metadata"]["labels"], pods[name]["spec"]
        assert (labels["cost"], labels["app.kubernetes.io/name"]) == ("ml", "corral")
        assert (spec["serviceAccountName"], spec["priorityClassName"]) == ("corral", "high")
        assert not spec["securityContext"].keys() & {"runAsUser", "runAsGroup", "fsGroup"}
    agent = pods["agent"]["spec"]
    assert [each["name"] for each in (*agent["initContainers"], *agent["containers"])] == [
        "first",
        "agent",
        "proxy",
    ]
    assert "/ca" in [each["mountPath"] for each in pods["edge"]["spec"]["containers"][0]["volumeMounts"]]


def test_ingresses_pass_on_streams_and_lead_to_services(everything):
    ingresses, services = everything.manifest("Ingress"), everything.manifest("Service")
    http, grpc = (ingresses[name]["metadata"]["annotations"] for name in ("corral", "corral-grpc"))

    keys = ("backend-protocol", "proxy-buffering", "proxy-body-size", "proxy-read-timeout")
    assert [http[f"{NGINX}/{key}"] for key in keys] == ["HTTPS", "off", str(64 << 20), "99"]
    assert grpc[f"{NGINX}/backend-protocol"] == "GRPCS"
    paths = ingresses["corral-grpc"]["spec"]["rules"][0]["http"]["paths"]
    behind = {each["path"]: services[each["backend"]["service"]["name"]]["spec"] for each in paths}
    for name in ("agent", "gateway"):
        spec = behind[f"/{grpc_service_name(name)}/"]
        assert (spec["type"], spec["selector"]["app.kubernetes.io/component"]) == ("NodePort", name)


@pytest.mark.parametrize(("fails", "pulled"), [("", ["b"]), ("b", [])])
def test_an_ollama_pod_pulls_what_it_lacks_or_does_not_start(everything, tmp_path, fails, pulled):
    (tmp_path / "pulled").touch()
    stand_in = f"""#!/bin/sh
        case $1 in
            serve) exec sleep 60;;
            show) [ "$2" = a:1 ];;
            pull) [ "$2" != "{fails}" ] && echo "$2" >>pulled;;
        esac"""
    (tmp_path / "ollama").write_text(stand_in)
    (tmp_path / "ollama").chmod(0o755)
    (container,) = everything.pods()["ollama"]["spec"]["initContainers"]

    done = subprocess.run(container["command"], cwd=tmp_path, env={"PATH": f"{tmp_path}:{PATH['PATH']}"})

    assert (bool(done.returncode), (tmp_path / "pulled").read_text().split()) == (bool(fails), pulled)


def test_the_example_has_teams_and_agents_and_skills_from_values_and_config_maps(cluster, tmp_path):
    space = Namespace(cluster, "example")
    for name, data in {
        "notes": {"SKILL.md": "---\nname: notes\ndescription: Takes notes.\n---\nBe brief."},
        "agents": {"stock.yaml": "description: Knows the stock.\ninstructions: Be brief."},
    }.items():
        space.create("/api/v1/namespaces/example/configmaps", {"metadata": {"name": name}, "data": data})
    values = {"agentsConfigMap": "agents", "skills": {"notes": {"configMap": "notes"}}}
    space.helm("install", "corral", CHART, "--values", CHART / "example-values.yaml", values=values)
    space.admit_pods()
    space.mount_skills(tmp_path)

    config, shelf = space.config(), scan([tmp_path])
    assert (config.teams.keys(), config.agents.keys()) == (
        {"admin", "search", "support"},
        {"helpdesk", "stock"},
    )
    assert (config.skills, shelf.unusable) == ([Path("/etc/corral-skills")], {})
    assert {name: (bundled_files(skill), skill.warnings) for name, skill in shelf.skills.items()} == {
        "notes": ([], []),
        "triage": (["references/severities.md"], []),
    }


def rendered(kind, *settings):
    command = [program("helm"), "template", "corral", CHART, *(f"--set={each}" for each in settings)]
    found = yaml.safe_load_all(subprocess.run(command, capture_output=True, check=True).stdout)
    return {each["metadata"]["name"]: each["spec"] for each in found if each and each["kind"] == kind}


@pytest.mark.parametrize("relays", [True, False])
def test_only_the_edge_and_exposed_grpc_are_open_to_all(relays):
    policies = rendered("NetworkPolicy", "grpc.services={agent}", f"edgeRelays={str(relays).lower()}")

    rules = [(name, rule) for name, spec in policies.items() for rule in spec["ingress"]]
    open_to_all = {(name, rule["ports"][0]["port"]) for name, rule in rules if "from" not in rule}
    assert open_to_all == {("corral-edge", "http"), ("corral-agent", "grpc")}
    assert ['"edge"' in json.dumps(policies[f"corral-{name}"]) for name in ("ollama", "postgres")] == [
        relays
    ] * 2


@pytest.mark.parametrize(
    ("setting", "connections"),
    [
        ("defaults.replicas=2", 600),
        ("defaults.autoscaling.enabled=true", 1800),
        ("postgres.maxConnections=90", 90),
    ],
)
def test_postgres_has_connections_for_old_and_new_pods_together(setting, connections):
    (container,) = rendered("StatefulSet", setting)["corral-postgres"]["template"]["spec"]["containers"]
    assert container["args"] == ["-c", f"max_connections={connections}"]


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("defaults.replica=3", "replica"),
        ("ingress.enabled=true", "host"),
        ("config.listen=x", "config.listen"),
        ("serviceMonitor.enabled=true", "networkPolicy.metricsFrom"),
        ("grpc.services={edge}", "grpc"),
        ("agentsConfigMap=absent", "absent"),
        ("skills.notes.files.x=y", "SKILL.md"),
    ],
)
def test_wrong_values_are_refused_by_name(setting, named):
    done = subprocess.run(
        [program("helm"), "template", CHART, "--set", setting], capture_output=True, text=True
    )
    assert (done.returncode, named in done.stderr) == (1, True)
