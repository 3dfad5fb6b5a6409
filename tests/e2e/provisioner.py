"""Stands in for a CSI provisioner. Until it acts, the scheduler holds a placed pod back from binding."""

from devkit.builders import persistent_volume
from tests.e2e.rig import Rig

SELECTED_NODE = "volume.kubernetes.io/selected-node"
CLAIM = "PersistentVolumeClaim"


def selected_node(rig: Rig, claim: str) -> str:
    """Waits until the scheduler asks for the claim's volume."""

    def selected() -> str | None:
        claims = rig.api.list(CLAIM, fields=f"metadata.name={claim}")
        return claims[0]["metadata"].get("annotations", {}).get(SELECTED_NODE) if claims else None

    return rig.wait(selected, f"a node to be selected for {claim}")


def provision(rig: Rig, claim: str, zone: str | None = None) -> None:
    rig.api.create(persistent_volume(f"for-{claim}", claim=claim, zone=zone))
    annotations = {"pv.kubernetes.io/bind-completed": "yes"}
    rig.api.patch(
        CLAIM, claim, {"metadata": {"annotations": annotations}, "spec": {"volumeName": f"for-{claim}"}}
    )


def give_up(rig: Rig, claim: str) -> None:
    """Tells the scheduler to choose again."""
    rig.api.patch(CLAIM, claim, {"metadata": {"annotations": {SELECTED_NODE: None}}})
