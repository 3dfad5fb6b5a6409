"""How the real scheduler is set up for probing, and the objects that the probes rely on."""

import itertools

from devkit import Api, ControlPlane, Scheduler, start_scheduler
from devkit import builders as b
from tests.conformance.mirror import NAME_LABEL
from tests.reference.random_profiles import FILTERING, SCORING, SELECTING, off, profile, strategy
from tests.reference.vocabulary import NAMESPACES, NODE_NAMES

SENTINEL = "sentinel"
# It has none of the generated topology keys, so it and its pod count in no domain.
SENTINEL_NODE = b.node(SENTINEL, labels={b.HOSTNAME: None, NAME_LABEL: SENTINEL})
MASKED = "node(s) exceed max volume count"
STRATEGIES = ("LeastAllocated", "MostAllocated")


def start_rig(plane: ControlPlane, extender: dict) -> Scheduler:
    _create_fixtures(plane.api)
    config = {
        "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 600,
        "podMaxBackoffSeconds": 600,
        "profiles": [
            *(_filtering(name, each) for name, each in {"default-scheduler": profile(), **FILTERING}.items()),
            *(
                _scoring(scheduler_name(each), profile(NodeResourcesFit=strategy(each)))
                for each in STRATEGIES
            ),
            *(_scoring(name, each) for name, each in SCORING.items()),
        ],
        "extenders": [extender],
    }
    flags = [
        # With a long back-off that an idle queue may not cut short, each probe is tried exactly once.
        "--feature-gates=SchedulerPopFromBackoffQ=false",
        # -v=10 for the one file that logs each plugin's scores.
        "--vmodule=schedule_one=10",
    ]
    return start_scheduler(plane, config, flags)


def masks(nodes: list[str]) -> list[dict]:
    """Volumes that hide these nodes from a pod: each is of a driver for which its node has no slots."""
    return b.pod_spec(claims=[f"not-on-{node}" for node in nodes])["volumes"]


def scheduler_name(strategy: str) -> str:
    return strategy.lower()


def _create_fixtures(api: Api) -> None:
    api.create(b.namespace(SENTINEL))
    objects = [SENTINEL_NODE, b.pod(SENTINEL, namespace=SENTINEL, node=SENTINEL), *SELECTING]
    nodes = [SENTINEL, *NODE_NAMES]
    for node in nodes:
        driver = {"name": f"not-on-{node}", "nodeID": node, "allocatable": {"count": 0}}
        # Makes the scheduler translate in-tree volumes, as it does on a real node.
        migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
        spec = {"drivers": [driver]}
        objects.append(b.resource("storage.k8s.io/v1", "CSINode", node, annotations=migrated, spec=spec))
    for namespace, node in itertools.product(NAMESPACES, nodes):
        name, claim = f"{namespace}-not-on-{node}", f"not-on-{node}"
        volume = b.persistent_volume(name, claim=claim, namespace=namespace)
        volume["spec"]["csi"]["driver"] = claim
        objects += [volume, b.persistent_volume_claim(claim, volume=name, namespace=namespace)]
    api.create_many(objects)


def _filtering(name: str, settings: dict) -> dict:
    plugins = settings["plugins"]
    # Listing it moves it, and so the masks, to the front.
    first = plugins.get("filter", {}) | {"enabled": [{"name": "NodeVolumeLimits"}]}
    return settings | {"schedulerName": name, "plugins": plugins | {"filter": first, "postFilter": off("*")}}


def _scoring(name: str, settings: dict) -> dict:
    """No filters, so that every pod is scored, and on exactly the nodes that it names."""
    plugins = settings["plugins"] | dict.fromkeys(("preFilter", "filter", "postFilter"), off("*"))
    plugins["multiPoint"] = plugins.get("multiPoint", {}) | off("VolumeBinding", "DynamicResources")
    return settings | {"schedulerName": name, "plugins": plugins}
