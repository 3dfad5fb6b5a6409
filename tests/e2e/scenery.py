"""Objects that several scenarios share."""

from devkit.builders import node, pod, pod_term

ZONES = ("a", "b", "c")
HIGH = 1000
AVOID_BLOCKERS = [pod_term({"app": "blocker"})]


def nodes(count, **options):
    """n0, n1 and so on, in the zones by turns."""
    return [node(f"n{index}", zone=zone_of(f"n{index}"), **options) for index in range(count)]


def zone_of(node_name):
    return ZONES[int(node_name[1:]) % len(ZONES)]


def replicas(app, count, **options):
    return [pod(f"{app}-{index}", labels={"app": app}, **options) for index in range(count)]


def running(name, node_name, *, app=None, labels=None, grace=0, **options):
    """A bound pod. With a grace period it stays terminating once evicted, since no kubelet finishes it."""
    labels = {"app": app or name, **(labels or {})}
    return pod(name, node=node_name, labels=labels, terminationGracePeriodSeconds=grace, **options)


def blockers(indexes, **options):
    """A pod on each of these nodes. In place mode only eqclass knows that AVOID_BLOCKERS rules them out."""
    return [running(f"blocker-{index}", f"n{index}", app="blocker", **options) for index in indexes]
