"""The chart's MutatingAdmissionPolicy, on an API server that serves such policies."""

import itertools
import os
import re
import subprocess

import msgspec
import pytest

from devkit import ControlPlane, tool, wait_for
from devkit import builders as b
from devkit.chart import CHART
from extender.checks.policy import CheckPolicy
from extender.model import gangs
from extender.model.checks import CheckConfig
from extender.model.kinds import POD
from tests.deploy.release import Release

WAIT, OTHER = "eqclass.extender/wait", "example.com/other"
MEMBER = {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}
CHECKS = [
    {"name": "both", "namespaces": ["ml"], "selector": {"matchLabels": {"team": "a"}}},
    {"name": "queue", "queues": ["gpu", 'quoted "<\\>"']},
    {
        "name": "expressions",
        "selector": {
            "matchExpressions": [
                {"key": "team", "operator": "In", "values": ["b", "c"]},
                {"key": "tier", "operator": "NotIn", "values": ["free"]},
                {"key": "paid", "operator": "Exists"},
                {"key": "approved", "operator": "DoesNotExist"},
            ]
        },
    },
]


def pod(name="p", namespace="default", spec=(), **metadata):
    obj = b.pod(name, namespace=namespace)
    obj["metadata"] = {"name": name, "namespace": namespace, **metadata}
    obj["spec"] |= {"schedulerName": "eqclass", **dict(spec)}
    return obj


def gated(*names):
    return {"schedulingGates": [{"name": name} for name in names]}


def gates(obj):
    return [gate["name"] for gate in obj["spec"].get("schedulingGates", ())]


def admitted(plane, obj):
    path = plane.api.path("Pod", namespace=obj["metadata"]["namespace"])
    return gates(plane.api.request("POST", f"{path}?dryRun=All", obj))


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]
    with ControlPlane(api_server_flags=flags) as plane:
        plane.api.create(b.namespace("ml"))
        values = {"schedulingGate": True, "eqclass": {"config": {"checks": CHECKS}}}
        Release(plane, tmp_path_factory.mktemp("release")).install(values)
        wait_for(lambda: admitted(plane, pod(**MEMBER)), what="the policy to take effect")
        yield plane


def test_the_gate_goes_to_the_pods_that_eqclass_would_hold_back(plane):
    keys = [key for each in gangs.CONVENTIONS for key in (*each.labels, *each.annotations)]
    places = ("labels", "annotations")
    pods = [pod(**{place: {key: name}}) for key in keys for place in places for name in ("g", "")]
    pods += [pod(**{place: {key: "gpu"}}) for key in gangs._QUEUES for place in places]
    first, second = gangs._QUEUES[:2]
    pods += [
        pod(),
        pod(labels={first: "cpu", second: "gpu"}),
        pod(annotations={first: CHECKS[1]["queues"][1]}),
    ]
    choices = {
        "team": ("a", "b", None),
        "tier": ("free", "gold", None),
        "paid": ("", None),
        "approved": ("x", None),
    }
    for namespace, *values in itertools.product(("ml", "default"), *choices.values()):
        labels = {key: value for key, value in zip(choices, values, strict=True) if value is not None}
        pods.append(pod(namespace=namespace, labels=labels))

    policy = CheckPolicy(msgspec.convert(CHECKS, list[CheckConfig]))
    for obj in pods:
        parsed = POD.decode(msgspec.json.encode(obj))
        waits = gangs.gang_of(parsed) or policy.open_checks(parsed, gangs.stated_queue(parsed))
        assert admitted(plane, obj) == ([WAIT] if waits else []), obj["metadata"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"schedulerName": "default-scheduler"}, []),
        ({"nodeName": "n1"}, []),
        (gated(), [WAIT]),
        (gated(OTHER), [OTHER, WAIT]),
        (gated(WAIT), [WAIT]),
    ],
)
def test_a_member_gets_the_gate_once_and_only_if_it_is_ours_to_schedule(plane, spec, expected):
    assert admitted(plane, pod(spec=spec, **MEMBER)) == expected


def test_the_manuals_way_back_removes_that_gate_and_no_other(plane):
    plane.api.create_many(
        [
            pod("one", **MEMBER),
            pod("two", "ml", gated(OTHER), **MEMBER),
            pod("other", spec=gated(OTHER)),
            pod("none"),
            pod("not-ours", spec={"schedulerName": "second"} | gated(WAIT)),
        ]
    )
    blocks = re.findall(r"```sh\n(.*?)```", (CHART.parents[1] / "docs/deployment.md").read_text(), re.DOTALL)
    (command,) = (block for block in blocks if WAIT in block)
    path = f"{tool('kubectl').parent}:{os.defpath}"
    env = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "HOME": str(plane.directory)}
    subprocess.run(["bash", "-o", "pipefail", "-c", command], env=env, check=True, timeout=60)

    assert {obj["metadata"]["name"]: gates(obj) for obj in plane.api.list("Pod")} == {
        "one": [],
        "two": [OTHER],
        "other": [OTHER],
        "none": [],
        "not-ours": [WAIT],
    }
