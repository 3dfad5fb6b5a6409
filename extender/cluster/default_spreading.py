"""Which pods a pod without spread constraints of its own is spread from."""

from extender.cluster.cluster import Cluster
from extender.model.kinds import CONTROLLER_KINDS, SERVICE
from extender.model.pod import Pod
from extender.model.selectors import CONTROLLER, Requirement, Selector

SELECTING_KINDS = (SERVICE, *CONTROLLER_KINDS.values())


def default_selector(pod: Pod, cluster: Cluster) -> Selector:
    """That of its Services and its controller, as the scheduler makes it. Empty if it has neither."""
    selectors = cluster.spread_selectors
    selector = selectors.of(pod.metadata)
    # The pods of a controller that has not been seen are the best guess at what it selects.
    return (*siblings(pod), *selector) if selectors.lacks_controller(pod.metadata) else selector


def siblings(pod: Pod) -> Selector:
    """The pods of the same controller. Empty if it has none."""
    controller = pod.metadata.controller
    return (Requirement(CONTROLLER, "In", (controller.uid,)),) if controller else ()
