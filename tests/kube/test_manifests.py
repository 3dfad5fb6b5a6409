"""Finding pod templates in files as people write them."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from devkit import builders as b
from extender.manifests.workloads import read_manifests
from extender.model.errors import BadInput
from extender.model.files import MAX_FILE_BYTES
from tests.kube.written import ALIAS_BOMB, FROM_HELM, SAVED_AS, decoded

TEMPLATE = {"spec": b.pod_spec(cpu=1)}
POD = "kind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: a\n"

CLEAN = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "2048", "labels": {"version": "1.10", "canary": "no"}},
    "spec": {
        "replicas": 3,
        "template": {
            "metadata": {"labels": {"version": "1.10", "canary": "no", "app": "web", "80": "żółć"}},
            "spec": {
                "nodeSelector": {"rack": "007", "since": "2025-01-02", "edge": ""},
                "containers": [
                    {"name": name, "args": ["1"], "resources": {"limits": {"cpu": "0.5", "memory": "1e9"}}}
                    for name in "ab"
                ],
            },
        },
    },
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content, namespace="default"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        Path("in.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifests([Path("in.yaml")], namespace).templates

    return read


def custom(kind, **spec):
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec}


def job(**spec):
    return {"spec": {**spec, "template": TEMPLATE}}


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (b.pod("x"), {"Pod/x": 1}),
        (custom("Fleet", replicas=0, template=TEMPLATE), {"Fleet/x": 0}),
        (custom("CronJob", jobTemplate=job(parallelism=8, completions=5)), {"CronJob/x": 5}),
        (custom("Job", completions=5, template=TEMPLATE), {"Job/x": 1}),
        (
            custom("TFJob", tfReplicaSpecs={"PS": job()["spec"], "Worker": job(replicas=4)["spec"]}),
            {"TFJob/x/PS": 1, "TFJob/x/Worker": 4},
        ),
        (
            custom(
                "JobSet",
                replicatedJobs=[
                    {"name": "driver", "template": job()},
                    {"name": "workers", "replicas": 3, "template": job(parallelism=4)},
                ],
            ),
            {"JobSet/x/driver": 1, "JobSet/x/workers": 12},
        ),
        (
            custom(
                "RayCluster",
                headGroupSpec={"template": TEMPLATE},
                workerGroupSpecs=[{"groupName": "tpu", "replicas": 2, "numOfHosts": 4, "template": TEMPLATE}],
            ),
            {"RayCluster/x/headGroup": 1, "RayCluster/x/tpu": 8},
        ),
        (
            custom(
                "LeaderWorkerSet",
                replicas=2,
                leaderWorkerTemplate={"size": 4, "leaderTemplate": TEMPLATE, "workerTemplate": TEMPLATE},
            ),
            {"LeaderWorkerSet/x/leader": 2, "LeaderWorkerSet/x/worker": 6},
        ),
        (
            custom(
                "RayCluster",
                groups=[
                    {"name": name, "minReplicas": least, "maxReplicas": 10, "template": TEMPLATE} | more
                    for name, least, more in [
                        ("floor", 8, {}),
                        ("idle", 0, {}),
                        ("over", 1, {"replicas": 12}),
                    ]
                ],
            ),
            {"RayCluster/x/floor": 8, "RayCluster/x/idle": 0, "RayCluster/x/over": 10},
        ),
        (custom("InferenceService", predictor=TEMPLATE["spec"]), {"InferenceService/x": 1}),
    ],
    ids=lambda value: value.get("kind", ""),
)
def test_templates_are_found_by_structure(read, obj, expected):
    templates = read(obj)
    assert {each.name: each.replicas for each in templates} == expected
    assert len({decoded(each.pod).uid for each in templates}) == len(expected)


@pytest.mark.parametrize(
    ("least", "replicas", "expected"),
    [
        ({"minReplicas": 10}, None, 10),
        ({"minReplicas": 2}, 5, 5),
        ({"minReplicaCount": 3}, 1, 3),
        ({}, None, 1),
    ],
)
def test_an_autoscaler_raises_the_replicas_of_its_target_alone(read, least, replicas, expected):
    scaler = custom("Scaler", scaleTargetRef={"kind": "Deployment", "name": "web"}, **least)
    web, elsewhere = b.deployment("web", 1), b.deployment("web", 1, namespace="other")
    web["spec"]["replicas"] = replicas
    assert [each.replicas for each in read([web, elsewhere, scaler])] == [expected, 1]


BARE = {"spec": {"containers": [{"name": "main"}]}}


@pytest.mark.parametrize(
    ("spec", "fields"),
    [
        ({"replicas": 2, "resources": {"requests": {"memory": "1Gi"}}}, "replicas resources.requests"),
        ({"instances": 3, "storage": {"size": "1Gi"}}, "instances"),
        ({"nodeSets": [{"name": "a", "count": 3}]}, "nodeSets[0].count"),
        ({"proxy": {"size": 2, "image": "proxy:1"}}, "proxy.size proxy.image"),
        ({"values": {"replicaCount": 2}}, "values.replicaCount"),
        ({"run": {"instances": 9, "cores": 2, "template": TEMPLATE}}, "run.instances run.cores"),
        ({"nodeSelector": {"a": "b"}, "template": TEMPLATE}, "nodeSelector"),
        ({"template": BARE}, "template.spec.containers[0]"),
        ({"shards": 2, "replicas": 2, **TEMPLATE["spec"]}, "shards"),
        ({"replicas": 2, "maxReplicas": 4, "slotsPerWorker": 8, "template": TEMPLATE}, ""),
        ({"group": {"size": 4, "workerTemplate": TEMPLATE}}, ""),
        ({"privateKey": {"size": 2048}}, ""),
        ({"limits": {"cpu": 100}, "nodeSelector": {"a": "b"}}, ""),
        ({"volume": {"resources": {"requests": {"storage": "1Gi"}}}}, ""),
    ],
)
def test_what_tells_of_pods_and_is_not_counted_is_named(tmp_path, spec, fields):
    definition = b.resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "d", spec=spec)
    (tmp_path / "in.yaml").write_text(yaml.safe_dump_all([custom("Thing", **spec), b.pod("p"), definition]))
    unread = read_manifests([tmp_path]).unread
    expected = [("Thing/x", sorted(f"spec.{each}" for each in fields.split()))] if fields else []
    assert [(each.name, sorted(each.fields)) for each in unread] == expected


def test_what_only_looks_like_a_template_is_passed_over(read):
    schema = {"properties": {"spec": {"properties": {"containers": {"type": "array"}}}}}
    others = [
        custom("CustomResourceDefinition", schema=schema),
        custom("Report") | {"status": {"last": TEMPLATE}},
        {"kind": "PodMetrics", "containers": [{"name": "a"}]},
    ]
    assert [each.name for each in read([*others, b.pod("p")])] == ["Pod/p"]


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_file_as_people_write_it_equals_the_clean_one(read, saved_as):
    (clean,) = read(CLEAN)
    (written,) = read(SAVED_AS[saved_as](FROM_HELM))
    assert (written.name, written.replicas, written.pod) == ("Deployment/2048", 3, clean.pod)
    assert written.where == "in.yaml, line 11"
    assert decoded(written.pod).demand.amounts == (("cpu", 1000), ("memory", 2 * 10**9))


@pytest.mark.parametrize(
    "join",
    [
        lambda pods: json.dumps({"kind": "List", "items": pods}, indent="\t"),
        lambda pods: json.dumps({"kind": "PodList", "items": [pod | {"kind": None} for pod in pods]}),
        lambda pods: json.dumps(pods),
        lambda pods: "\n".join(map(json.dumps, pods)),
        lambda pods: "\n---\n".join(map(json.dumps, pods)),
        lambda pods: "".join(f"\ufeff---\n{yaml.safe_dump(pod)}" for pod in pods),
    ],
)
@pytest.mark.parametrize("note", ["plain", "\U0001f680"])
def test_lists_and_streams_are_unpacked(read, join, note):
    pods = [b.pod(name, annotations={"note": note}) for name in "ab"]
    assert [each.pod for each in read(join(pods))] == [read(pod)[0].pod for pod in pods]


def test_standard_input_and_directories_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(POD.encode("utf-16"))))
    (tmp_path / "web.yml").write_text(FROM_HELM)
    (tmp_path / "README.md").write_text("* not YAML")
    piped, filed = read_manifests([Path("-"), tmp_path], "default").templates
    assert (piped.where, filed.where) == ("standard input, line 1", f"{tmp_path}/web.yml, line 11")


@pytest.mark.parametrize(
    "content",
    [
        POD + "  nodeSelector: {a: b}\n  replicas: 2\n  nodeSelector: {a: b}",
        '{"kind": "Pod", "spec": {"nodeSelector": {"a": "b"}, "replicas": 2, "nodeSelector": {"a": "b"},'
        '"containers": [{"name": "a"}]}, "kind": "Pod"}',
    ],
)
def test_a_key_may_be_repeated_with_the_same_value(read, content):
    (template,) = read(content)
    assert (template.replicas, template.pod["spec"]["nodeSelector"]) == (2, {"a": "b"})


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "big.yaml").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(BadInput, match=r"big\.yaml: larger than the limit of 64 MiB"):
        read_manifests([tmp_path])
    with pytest.raises(BadInput, match="/dev/zero: not text"):
        read_manifests([Path("/dev/zero")])
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        with pytest.raises(BadInput, match="larger than the limit"):
            read_manifests([Path(f"/dev/fd/{endless.stdout.fileno()}")])
        endless.kill()


def test_an_object_keeps_its_own_namespace(read):
    templates = read([CLEAN, b.pod("p", namespace="own")], "team")
    assert [each.pod["metadata"]["namespace"] for each in templates] == ["team", "own"]


def test_a_workload_passes_its_opt_out_on(read):
    opted_out = {"eqclass.extender/heterogeneous": "true"}
    (template,) = read(CLEAN | {"metadata": {"name": "web", "annotations": opted_out | {"a": "b"}}})
    assert template.pod["metadata"]["annotations"] == opted_out


def test_what_cannot_be_known_is_noted(read):
    spread = b.spread({"app": "db"}, matchLabelKeys=["shard"])
    spec = b.pod_spec(spread=[spread], priorityClassName="high", runtimeClassName="kata")
    claims = [{"metadata": {"name": "data"}, "spec": {"storageClassName": "fast"}}]
    (template,) = read(custom("Database", template={"spec": spec}, volumeClaimTemplates=claims))
    for note, subject in zip(template.notes, ("'shard'", "'high'", "'kata'"), strict=True):
        assert subject in note
    assert decoded(template.pod).claim_names() == ["x-data"]
    assert read(CLEAN)[0].notes == ()


BAD = [
    ("", "in.yaml: no pod template found"),
    ("kind: Service\n", "in.yaml: no pod template found"),
    ("NAME READY\nweb 1/1\n", "in.yaml, line 1: not a Kubernetes object"),
    (POD.removeprefix("kind: Pod\n"), "line 1: kind: is missing"),
    (POD + POD.replace("{name: p}", "{name: q}"), "line 7: duplicate key 'metadata'.*is a `---` missing"),
    (POD + "    name: b", "line 6: duplicate key 'name'"),
    (POD + "    image: {{ .Values.image }}", "line 6: .*run `helm template` first"),
    (POD + "\timage: a", "line 6: .*indent with spaces"),
    (POD + "    image: \x1b", "line 6: control characters are not allowed"),
    (POD.encode() + b"    image: \xe9", "line 6: not UTF-8 or UTF-16"),
    (POD + "    <<: {name: b}", "line 6: kubectl lets this `<<` replace 'name' above"),
    (POD + "    resources: {limits: {cpu: 010}}", r"line 6 \(Pod p\): .*limits.cpu: .*octal; write 8 or 10"),
    (POD + "    resources:\n      limits:\n        memory: 1GB", "line 8 .*memory: '1GB' is not a quantity"),
    (POD + "    resources: {cpu: 1}", r"containers\[0\].resources.cpu: unknown key; the keys here are"),
    (POD + "    resource: {}", "line 6 .*did you mean resources"),
    (POD + "    nodeSelector: {a: b}", "line 6 .*nodeSelector: does not belong here"),
    (POD + "  nodeselector: {a: b}", "did you mean nodeSelector"),
    (POD + "  nodeSelector: [a]", "spec.nodeSelector: expected a mapping, not a list"),
    (POD + "  tolerations: [{operator: exists}]", r"\[0\].operator: expected Equal or Exists"),
    (POD + "  topologySpreadConstraints: [{maxSkew: 1, topologyKey: a}]", "whenUnsatisfiable: is missing"),
    (POD + "  priority: 9999999999", r"line 6 \(Pod p\): spec.priority: .* to 2147483647"),
    (POD + "  replicas: '3'", "line 6 .*spec.replicas: .*remove the quotes"),
    (POD + "  replicas: -1", "spec.replicas: expected a whole number from 0 up, not -1"),
    (FROM_HELM.replace("containers:", "container:"), "line 31 .*did you mean containers"),
    (POD + "  a: " + "[" * 300, "line 6: nested more than 200 levels deep"),
    (POD + "  a: " + "[" * 100_000, "line 6: .*nest"),
    ('{"a":' * 100_000, "line 1: nested more than 200 levels deep"),
    ('{"a":' * 300 + "1" + "}" * 300, "line 1: nested more than 200 levels deep"),
    ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300)), "nested more than"),
    (ALIAS_BOMB, "line 7: aliases expand to more than 1,000,000 values"),
    (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 200}]", "line 2: aliases expand"),
    ('{"kind": "Pod",\n"spec": {', "line 2: not valid JSON"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=range(len(BAD)))
def test_a_fault_is_named_with_its_file_and_place(read, content, message):
    with pytest.raises(BadInput, match=message) as error:
        read(content)
    assert str(error.value).startswith("in.yaml")
