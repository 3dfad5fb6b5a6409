"""Snapshot files, and the cluster in memory that serves them."""

import json

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from devkit import builders as b
from extender.kube.memory import MemoryCluster
from extender.manifests.snapshot import read_snapshot
from extender.model.api_server import ApiError
from extender.model.errors import BadInput
from extender.model.meta import ObjectMeta, OwnerReference
from tests.kube.written import ALIAS_BOMB

NODE, POD = b.node("n1"), b.pod("p", cpu="1", annotations={"note": "żółć"})
LIST = {"apiVersion": "v1", "items": [NODE, POD], "kind": "List"}


def typed_list(obj):
    item = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
    return json.dumps({"apiVersion": "v1", "kind": f"{obj['kind']}List", "items": [item]})


FORMS = {
    "JSON list": json.dumps(LIST, ensure_ascii=False),
    "YAML list": yaml.safe_dump(LIST, allow_unicode=True),
    "documents": "---\n# nothing\n---\n" + yaml.safe_dump_all([NODE, POD]) + "---\n",
    "array": " " + json.dumps([NODE, POD]),
    "typed lists, one after another": f"{typed_list(NODE)}\n{typed_list(POD)}\n",
}


@pytest.fixture
def read(tmp_path):
    def read(*contents, encoding="utf-8"):
        paths = [tmp_path / f"file{index}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return read_snapshot(paths)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(read, form, encoding):
    node, pod = read(FORMS[form].replace("\n", "\r\n"), encoding=encoding).objects.values()
    assert node.allocatable()["cpu"] == 8000
    assert pod.metadata.annotations == {"note": "żółć"}


def test_what_kubectl_writes_is_read(cluster, read):
    cluster.api.create_many([NODE, POD, b.deployment("web", 1), b.storage_class("fast")])
    dumps = [cluster.kubectl("get", "nodes,pods,ns,sc,deploy", "-A", "-o", form) for form in ("json", "yaml")]
    from_json, from_yaml = map(read, dumps)

    for snapshot in (from_json, from_yaml):
        # The JSON that is kept for delegates differs in layout only.
        for key, obj in snapshot.objects.items():
            if hasattr(obj, "raw"):
                snapshot.objects[key] = replace(obj, raw=json.loads(obj.raw))
    assert from_json == from_yaml
    assert {kind for _, kind, _, _ in from_json.objects} == {"Node", "Pod", "Namespace", "StorageClass"}
    assert ("apps", "Deployment", "default", "web") in from_json.metadata


def test_a_manifest_may_have_bare_timestamps_empty_keys_and_no_namespace(read):
    manifest = """
    kind: PersistentVolumeClaim
    metadata:
      name: data
      creationTimestamp: 2025-01-02T03:04:05Z
      annotations: {since: 2025-01-02}
      labels:
    """
    (claim,) = read(manifest).objects.values()
    assert claim.metadata.creation_timestamp == "2025-01-02T03:04:05Z"
    assert claim.metadata.annotations == {"since": "2025-01-02"}
    assert claim.metadata.namespace == "default"


@pytest.mark.parametrize(
    "content",
    [
        "kind: Node\nmetadata: {name: 1, labels: {v: 1.10, gpu: true, edge: }}\n"
        "status: {allocatable: {cpu: 0.5}}",
        """{"kind": "Node", "metadata": {"name": 1, "labels": {"v": 1.10, "gpu": true, "edge": null}},
        "status": {"allocatable": {"cpu": 0.5}}}""",
    ],
    ids=["YAML", "JSON"],
)
def test_unquoted_values_are_read_as_they_are_spelled(read, content):
    (node,) = read(content).objects.values()
    assert (node.metadata.name, node.metadata.labels) == ("1", {"v": "1.10", "gpu": "true", "edge": ""})
    assert node.allocatable() == {"cpu": 500}


def test_a_later_file_wins_and_other_groups_are_not_nodes(read):
    foreign = b.resource("storage.example.com/v1", "Node", "n1", "storage", spec={"taints": 3})
    (node,) = read(NODE, b.node("n1", cpu="2"), foreign).objects.values()
    assert node.allocatable()["cpu"] == 2000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "file1: the file is empty"),
        ("NAME STATUS\nn1 Ready\n", "file1, line 1: not a Kubernetes object"),
        (json.dumps(LIST, indent=1)[:200], r"file1, line \d+: not valid JSON"),
        ("kind: Pod\nspec: [\n", r"file1, line \d+"),
        (yaml.safe_dump(LIST) + "items: []", r"line \d+: duplicate key 'items'"),
        (yaml.safe_dump(LIST).removesuffix("kind: List\n"), "`kind` is missing"),
        (
            {"kind": "List", "items": [NODE, {"kind": "Node"}]},
            r"items\[1\]: this Node has no `metadata.name`",
        ),
        (b.node("n2", cpu="lots"), r"file1 \(Node n2\): status.allocatable.cpu: 'lots'"),
        ("kind: Node\nmetadata:\n  labels: {gpu: []}", "line 3: metadata.labels.gpu: expected text"),
        (ALIAS_BOMB, "file1, line 7: aliases expand"),
        ({"kind": "NodeList", "items": [{"spec": 1}]}, r"items\[0\]: spec: expected a mapping"),
        (NODE | {"kind": "node"}, "'node' is not a kind"),
        (NODE | {"kind": "Node "}, "'Node ' is not a kind"),
        (b.pod("p", priority=1.5), "spec.priority: expected a whole number"),
        ("a: &a [*a]", "file1"),
        ("[" * 100_000, "file1"),
        ("[" * 100_000 + "]" * 100_000, "file1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_its_fault(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(NODE, content)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "latin").write_bytes(b"kind: \xe9")
    for name, message in (("absent", "No such file"), (".", "directory"), ("latin", "not UTF-8")):
        with pytest.raises(BadInput, match=message):
            read_snapshot([tmp_path / name])


async def test_writes_change_memory_and_come_back_as_events(read, sink):
    cluster = MemoryCluster(read(LIST, b.pod("done", node="n1", status={"phase": "Succeeded"})))
    cluster.feed(sink)
    assert (set(sink.named("Pod")), sink.sync_changes) == ({"p"}, [True])
    pod = sink.named("Pod")["p"].metadata

    await cluster.nominate(pod, "n1")
    assert sink.named("Pod")["p"].status.nominated_node_name == "n1"
    await cluster.bind(pod, "n1")
    assert sink.named("Pod")["p"].spec.node_name == "n1"
    assert await cluster.read_pod("default", "p") == sink.named("Pod")["p"]
    with pytest.raises(ApiError, match="already assigned"):
        await cluster.bind(pod, "n2")

    await cluster.bind(ObjectMeta("only-called", "default", "uid"), "n1")
    await cluster.evict(pod)
    assert sink.named("Pod") == {}


async def test_owners_and_budgets_come_from_the_snapshot(read):
    owners = [b.deployment("web", 1), b.resource("example.com/v1", "Fleet", "blue")]
    cluster = MemoryCluster(read(*owners, b.resource("policy/v1", "PodDisruptionBudget", "db", "team")))
    web, fleet = (msgspec.convert(b.controller_reference(owner), OwnerReference) for owner in owners)

    assert (await cluster.read_owner("default", web)).name == "web"
    assert await cluster.read_owner("team", web) is None
    assert (await cluster.read_owner("team", fleet)).name == "blue"
    assert [budget.metadata.name for budget in await cluster.list_budgets()] == ["db"]
