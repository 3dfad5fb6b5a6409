"""NodeResourcesFit, in exact arithmetic."""

import math
import re
from collections import Counter
from fractions import Fraction

from tests.reference.matching import dig

SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)},
}
NATIVE = ("cpu", "memory", "ephemeral-storage")


def insufficient_resources(pod, node, pods_on_node):
    allocatable = _whole_units(_amounts(dig(node, "status", "allocatable")))
    used = sum((pod_request(other, running=True) for other in pods_on_node), Counter())
    wanted = pod_request(pod, running=False)
    # Upstream reports the other resources in no fixed order; here they are sorted by name.
    names = [*NATIVE, *sorted(filter(_is_scalar, wanted))]
    short = [name for name in names if wanted[name] > 0 and wanted[name] > allocatable[name] - used[name]]
    too_many = ["Too many pods"] if len(pods_on_node) + 1 > allocatable["pods"] else []
    return (*too_many, *(f"Insufficient {name}" for name in short))


def pod_request(pod, running):
    """On Counters `+` sums per resource and `|` takes the larger."""
    spec = pod["spec"]

    def request(container):
        return _resized_request(pod, container) if running else _requests(container)

    sidecars, init_peak = Counter(), Counter()
    for container in spec.get("initContainers") or []:
        if is_sidecar(container):
            sidecars += request(container)
        else:
            init_peak |= sidecars + _requests(container)
    total = sum(map(request, spec["containers"]), sidecars) | init_peak
    for name, amount in _requests(spec).items():
        if name in ("cpu", "memory") or name.startswith("hugepages-"):
            total[name] = amount
    return _whole_units(total + _amounts(spec.get("overhead")))


def is_sidecar(container):
    return container.get("restartPolicy") == "Always"


def quantity(text):
    number, suffix = re.fullmatch(r"([-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?)(.*)", str(text)).groups()
    return Fraction(number) * SUFFIXES[suffix]


def _resized_request(pod, container):
    status = pod.get("status") or {}
    for entry in [*status.get("containerStatuses", []), *status.get("initContainerStatuses", [])]:
        if entry["name"] == container["name"] and entry.get("resources") is not None:
            held = _requests(entry) | _amounts(entry.get("allocatedResources"))
            pending = [each for each in status.get("conditions", []) if each["type"] == "PodResizePending"]
            infeasible = pending and pending[0].get("reason") == "Infeasible"
            return held if infeasible else held | _requests(container)
    return _requests(container)


def _requests(holder):
    return _amounts(dig(holder, "resources", "requests"))


def _amounts(quantities):
    return Counter({name: quantity(text) for name, text in (quantities or {}).items()})


def _whole_units(amounts):
    return Counter({name: math.ceil(n * 1000 if name == "cpu" else n) for name, n in amounts.items()})


def _is_scalar(name):
    if name.startswith(("hugepages-", "attachable-volumes-")) or "kubernetes.io/" in name:
        return True
    return "/" in name and not name.startswith("requests.")
