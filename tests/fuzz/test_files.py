"""A damaged manifest, snapshot or config is read, or refused with its name. Nothing else may come out."""

import json

import pytest
import yaml

from devkit import builders as b
from extender.manifests.documents import parse_yaml
from extender.manifests.snapshot import read_snapshot
from extender.manifests.workloads import read_manifests
from extender.model.errors import BadInput
from tests.driver import read_config
from tests.fuzz.mutations import damaged_bytes, damaged_value, randoms
from tests.kube.random_manifests import POLICIES, random_manifest
from tests.kube.written import FROM_HELM

TOKENS = [
    *(bytes([each]) for each in b"{}[]:,-#&*!|>'\"%@?\n\r\t \x00\xff"),
    *(
        b"\n---\n",
        b"<<: ",
        b"&a ",
        b"*shared",
        b"!!int ",
        b"!%ff ",
        b"\\ud800",
        b"010",
        b"0x_",
        b"1e999",
        b"~",
    ),
    *(b"\xef\xbb\xbf", b"\xc2\x85", b"%YAML 1.3\n", b"null", b"9" * 5000),
]
WORKLOADS = [
    random_manifest(3),
    b.stateful_set("db", 2, claim_templates=[b.persistent_volume_claim("data")], runtimeClassName="sandbox"),
    b.resource(
        "batch/v1", "JobSet", "j", spec={"jobs": [{"name": "a", "template": b.indexed_job("a", 2)}] * 2}
    ),
    *POLICIES,
]
CLUSTER = [
    b.node("n1", taints=[b.taint("a")]),
    b.pod("p", cpu=1, spread=[b.spread({"a": "b"})], owner=b.deployment("web", 1), newField={"a": 1}),
    b.persistent_volume("disk", zone="a"),
    b.resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", spec={"minMember": 2}),
    *POLICIES,
]
CONFIG = {
    "apiVersion": "eqclass.extender/v1",
    "kind": "Config",
    "scoring": {"strategy": "MostAllocated", "weights": {"NodeAffinity": 1}},
    "rules": [{"name": "a", "cel": "true", "pod": {"labels": ["a"], "namespace": True}}],
    "plugins": [{"name": "b", "settings": {"a": [1]}, "ttl": "1m"}],
    "checks": [
        {"name": "c", "selector": b.selector({"a": "b"}, b.expression("c", "Exists")), "queues": ["q"]}
    ],
}
READERS = {
    "manifests": (lambda path: read_manifests([path]), {"kind": "List", "items": WORKLOADS}),
    "snapshot": (lambda path: read_snapshot([path]), {"kind": "List", "items": CLUSTER}),
    "config": (read_config, CONFIG),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_damaged_file_is_read_or_refused_by_name(reader, tmp_path):
    read, sample = READERS[reader]
    path = tmp_path / "damaged"
    texts = [json.dumps(sample, indent=1), yaml.safe_dump(sample), FROM_HELM]
    errors = []
    for random in randoms(400):
        if random.random() < 0.5:
            path.write_text(json.dumps(damaged_value(random, sample)))
        else:
            path.write_bytes(damaged_bytes(random, random.choice(texts).encode(), TOKENS))
        try:
            read(path)
            errors.append(None)
        except BadInput as error:
            errors.append(str(error))
    assert None in errors
    assert {error[: len(str(path))] for error in errors if error} == {str(path)}


def test_yaml_is_read_as_pyyaml_wrote_it(tmp_path):
    for random in randoms(100):
        shared = damaged_value(random, CONFIG)
        value = {
            "first": shared,
            "again": [shared, {"text": random.choice(["no", "1.10", "~", "a: b", "1:30"])}],
        }
        if "\\ud800" not in json.dumps(value):  # Half a character, which libyaml refuses.
            text = yaml.safe_dump(value, default_flow_style=random.choice([True, False, None]))
            assert parse_yaml(text, tmp_path) == [value]
