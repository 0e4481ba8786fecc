"""The Helm chart, against a real Kubernetes API server with KubeRay's schemas. No pod runs."""

import base64
import copy
import json
import os
import re
import secrets
import subprocess
import tomllib
from contextlib import ExitStack

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr as autoscaling_config,
)

from birdsurvey import cli
from tests.conftest import ROOT
from tests.servers import free_port, program, running, wait_until
from tests.service import rig

REQUIRED = {"inbox": "s3://b/inbox/", "results": "s3://b/results/", "image": {"repository": "bs"}}
EVERYTHING = REQUIRED | {
    "image": {"repository": "bs", "pullSecrets": ["pull"]},
    "s3": {"existingSecret": "keys", "endpoint": "http://127.0.0.1:9000"},
    "watcher": {"replicas": 2, "queue": "http://127.0.0.1:9324/1/q", "model": "s3://b/m"},
    "ray": {"workers": {"nodeSelector": {"pool": "gpu"}, "tolerations": [{"operator": "Exists"}]}},
    "training": {"enabled": True, "data": ["s3://b/it's $(x)"], "out": "s3://b/m.safetensors"},
    "monitoring": {"enabled": True, "labels": {"release": "prometheus"}},
    "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/r"}},
    "podLabels": {"team": "seabirds"},
    "extraEnv": [{"name": "AWS_MAX_ATTEMPTS", "value": "8"}],
}


class Tools:
    """helm and kubectl, which see no cluster but the one in this folder's kubeconfig."""

    def __init__(self, folder):
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.env["KUBECONFIG"] = str(folder / "kubeconfig")

    def __call__(self, name, *arguments, given=None, check=True):
        done = subprocess.run(
            [program(name), *map(str, arguments)],
            input=yaml.safe_dump_all(given if isinstance(given, tuple) else [given]),
            capture_output=True,
            text=True,
            env=self.env,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def get(self, kind, namespace):
        found = self("kubectl", "get", kind, "-n", namespace, "-o", "json").stdout
        return json.loads(found)["items"]


@pytest.fixture
def render(tmp_path):
    def objects(values, *options, release="birdsurvey"):
        arguments = ["template", release, rig.CHART, "-f", "-", *options]
        done = Tools(tmp_path)("helm", *arguments, given=values)
        return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}

    return objects


def loose_crd(kind):
    """Stands in for one of the Prometheus operator's schemas, and accepts any fields."""
    plural, schema = kind.lower() + "s", {"x-kubernetes-preserve-unknown-fields": True}
    served = {"name": "v1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"schema": {"openAPIV3Schema": schema | {"type": "object"}}}],
        },
    }


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    schemas = ROOT.parent / "shared" / "kuberay-crds"
    if not schemas.is_dir():
        pytest.skip("KubeRay's schemas in ../shared/kuberay-crds are absent")
    folder, token, port = tmp_path_factory.mktemp("kube"), secrets.token_hex(16), free_port()
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    (folder / "key").write_bytes(key)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    etcd = f"""--data-dir={folder}/etcd --unsafe-no-fsync --listen-client-urls={store}
        --advertise-client-urls={store} --listen-peer-urls={peers}
        --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"""
    api = f"""--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --secure-port={port} --cert-dir={folder}/certs
        --service-account-key-file={folder}/key --service-account-signing-key-file={folder}/key
        --service-account-issuer=https://localhost --token-auth-file={folder}/tokens
        --service-cluster-ip-range=10.0.0.0/24"""
    tools = Tools(folder)
    with ExitStack() as stack:
        for name, options in (("etcd", etcd), ("kube-apiserver", api)):
            stack.enter_context(running([program(name), *options.split()], folder / f"{name}.log"))
        ready = ["kubectl", "get", "--raw", "/readyz"]
        wait_until(lambda: tools(*ready, check=False).returncode == 0, "the API server")
        tools("kubectl", "create", "--validate=false", "-f", schemas)
        for kind in ("PodMonitor", "PrometheusRule"):
            tools("kubectl", "create", "--validate=false", "-f", "-", given=loose_crd(kind))
        served = ["kubectl", "get", "rayclusters,rayjobs,podmonitors,prometheusrules"]
        wait_until(lambda: tools(*served, check=False).returncode == 0, "the schemas")
        yield tools


def pod_templates(objects):
    cluster = objects["RayCluster"]["spec"]
    holders = [objects["Deployment"]["spec"], cluster["headGroupSpec"]]
    return [holder["template"] for holder in holders + cluster["workerGroupSpecs"]]


def test_an_upgrade_keeps_the_token_and_the_workers_that_are_counting(kube):
    def helm(verb, *options):
        options = ("-n", "birds", "-f", "-", *options)
        kube("helm", verb, "birdsurvey", rig.CHART, *options, given=EVERYTHING)
        (secret,) = [s for s in kube.get("secrets", "birds") if "auth_token" in s["data"]]
        (cluster,) = kube.get("rayclusters", "birds")
        assert cluster["spec"]["authOptions"]["secretName"] == secret["metadata"]["name"]
        return base64.b64decode(secret["data"]["auth_token"]), cluster

    token, cluster = helm("install", "--create-namespace")
    group = autoscaling_config(cluster)["available_node_types"]["gpu"]
    assert (group["min_workers"], group["max_workers"], group["resources"]["GPU"]) == (0, 4, 1)
    assert (len(token), cluster["spec"]["workerGroupSpecs"][0]["replicas"]) == (64, 0)
    assert helm("upgrade", "--set=image.tag=v2")[0] == token

    # As Ray's autoscaler scales up. It then owns the list of groups, hence --force-conflicts.
    patch = json.dumps([{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}])
    kube("kubectl", "patch", "raycluster", "birdsurvey", "-n", "birds", "--type=json", "-p", patch)
    kept, cluster = helm("upgrade", "--set=image.tag=v3", "--force-conflicts")
    (group,) = cluster["spec"]["workerGroupSpecs"]
    assert (kept, group["replicas"]) == (token, 3)
    assert group["template"]["spec"]["containers"][0]["image"] == "bs:v3"
    assert len(kube.get("rayjobs,podmonitors,prometheusrules", "birds")) == 4


@pytest.mark.parametrize("example", [[], ["-f", rig.CHART / "examples" / "cpu.yaml"]])
def test_every_field_is_known_and_every_pod_meets_the_restricted_standard(kube, render, example):
    namespace = f"restricted-{len(example)}"
    label = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": namespace, "labels": label}
    objects = render(EVERYTHING, *example)

    def create(*items, dry=True, check=True):
        options = ["-n", namespace, "--validate=strict", *(["--dry-run=server"] if dry else [])]
        return kube("kubectl", "create", *options, "-f", "-", given=items, check=check)

    account = objects.pop("ServiceAccount")
    create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, account, dry=False)
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": template["spec"]}
        for template in pod_templates(objects)
    ]
    create(*objects.values(), *pods)

    # The server does refuse what is wrong.
    misspelt, lax = copy.deepcopy([objects["RayCluster"], pods[0]])
    misspelt["spec"]["authOptions"]["secretname"] = "x"
    del lax["spec"]["containers"][0]["securityContext"]
    refusals = create(misspelt, lax, check=False).stderr
    assert "secretname" in refusals and "violates PodSecurity" in refusals


def test_pods_have_probes_and_limits_and_nothing_is_exposed(render):
    objects = render(EVERYTHING)
    for template in pod_templates(objects):
        (container,) = template["spec"]["containers"]
        assert {"startupProbe", "livenessProbe", "readinessProbe"} <= container.keys()
        assert {"cpu", "memory"} <= container["resources"]["limits"].keys()
        assert container["envFrom"] == [{"secretRef": {"name": "keys"}}]
    assert not re.search("Ingress|LoadBalancer|NodePort|hostPort|hostNetwork", json.dumps(objects))


def test_a_worker_has_the_cores_to_decode_for_its_gpu_and_fits_a_node_of_16(render):
    cluster = render(REQUIRED)["RayCluster"]
    (container,) = cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"]
    limits = container["resources"]["limits"]
    assert 14 <= int(limits["cpu"]) / int(limits["nvidia.com/gpu"]) < 16


def test_the_cpu_example_asks_for_no_gpu(render):
    objects = render(REQUIRED, "-f", rig.CHART / "examples" / "cpu.yaml")
    assert not re.search("nvidia|cuda", json.dumps(objects))


def test_the_rendered_watcher_starts_and_waits_for_its_cluster(render, bucket, minio, tmp_path):
    paths = {"inbox": f"{bucket}/in $(HOME)/", "results": f"{bucket}/results/"}
    objects = render(REQUIRED | paths | {"s3": {"endpoint": minio["AWS_ENDPOINT_URL"]}})
    (container,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert "--address=http://birdsurvey-head-svc:8265" in container["args"]
    assert f"--metrics-port={container['ports'][0]['containerPort']}" in container["args"]
    # Kubernetes turns $$ into $. The last options keep this run on loopback.
    port, log = free_port(), tmp_path / "log"
    command = [program(container["command"][0]), *container["command"][1:]]
    command += [argument.replace("$$", "$") for argument in container["args"]]
    command += [f"--address=http://127.0.0.1:{free_port()}"]
    command += ["--metrics-host=127.0.0.1", f"--metrics-port={port}"]
    variables = {each["name"]: each["value"] for each in container["env"] if "value" in each}
    live, ready = (
        container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("liveness", "readiness")
    )
    with running(command, log, variables) as watcher:
        wait_until(lambda: "Cannot reach Ray" in log.read_text() or watcher.poll(), "its start")
        assert f"Watching {bucket}/in $(HOME)." in log.read_text()
        assert (rig.status(port, live), rig.status(port, ready)) == (200, 503)


def test_the_training_job_gets_its_arguments_whole(render, monkeypatch):
    entrypoint = render(EVERYTHING)["RayJob"]["spec"]["entrypoint"]
    assert re.fullmatch(r"python -m birdsurvey\.cli\.entry [\w+/=]+", entrypoint)
    seen = []

    def training(data, out, options):
        seen.extend([data, out, options.start])
        raise SystemExit

    monkeypatch.setattr("birdsurvey.training.train.Training", training)
    with pytest.raises(SystemExit):
        cli.main(json.loads(base64.b64decode(entrypoint.split()[-1])))
    assert seen == [["s3://b/it's $(x)"], "s3://b/m.safetensors", "bundled"]


@pytest.mark.parametrize("release", ["2027-survey", "2027.birdsurvey", "9" * 53, "a.b"])
def test_any_release_gets_names_that_kuberay_takes(render, release):
    objects = render(EVERYTHING, release=release)
    for kind in ("RayCluster", "RayJob"):
        assert re.fullmatch("[a-z][-a-z0-9]{0,45}[a-z0-9]", objects[kind]["metadata"]["name"])


def test_the_cuda_image_looks_for_the_driver_where_gke_mounts_it():
    stage = (ROOT / "Dockerfile").read_text().split("FROM base AS cuda")[1].split("FROM")[0]
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in stage


def test_the_rules_are_about_the_jobs_that_the_monitors_make(render):
    objects = render(EVERYTHING, "-n", "birds", release="a-very-long-name-for-one-release-of-this")
    job = objects["PodMonitor"]["spec"]["podMetricsEndpoints"][0]["relabelings"][0]["replacement"]
    rules = objects["PrometheusRule"]["spec"]["groups"][0]["rules"]
    jobs = {re.search('job="(.*?)"', rule["expr"])[1] for rule in rules}
    assert jobs == {job, f"{job}/ray"}
    assert len(objects["RayJob"]["metadata"]["name"]) <= 47  # KubeRay's limit


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("inbox=", "Set inbox"),
        ("inbox=/mnt/inbox", "inbox"),
        ("watcher.maxjobs=2", "maxjobs"),
        ("ray.workers.min=9", "above"),
        ("training.enabled=true", "Set training.data"),
    ],
)
def test_wrong_values_are_refused(tmp_path, wrong, cause):
    arguments = ["template", rig.CHART, "-f", "-", "--set", wrong]
    done = Tools(tmp_path)("helm", *arguments, given=REQUIRED, check=False)
    assert done.returncode and cause in done.stderr


def test_every_value_has_a_comment_and_the_chart_passes_lint(tmp_path):
    lines = (rig.CHART / "values.yaml").read_text().splitlines()
    keys = [index for index, line in enumerate(lines) if re.match(r"\s*\w+:", line)]
    assert [lines[index] for index in keys if not lines[index - 1].strip().startswith("#")] == []
    Tools(tmp_path)("helm", "lint", "--strict", rig.CHART, "-f", "-", given=EVERYTHING)


def test_the_chart_and_the_image_agree():
    values = yaml.safe_load((rig.CHART / "values.yaml").read_text())
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert f'"ray=={values["ray"]["version"]}",' in (ROOT / "pyproject.toml").read_text()
    assert f"USER {values['podSecurityContext']['runAsUser']}:" in dockerfile
    chart = yaml.safe_load((rig.CHART / "Chart.yaml").read_text())
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert chart["appVersion"] == version
    for page in ("docs/deploy.md", "helm/birdsurvey/examples/cpu.yaml", "Dockerfile"):
        assert set(re.findall(r"([\d.]+)-(?:cpu|cuda)", (ROOT / page).read_text())) == {version}
