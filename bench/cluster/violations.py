"""Checks final placements against the pods' own rules. It shares no code with the extender.

It knows the forms that the workloads use: `matchLabels` selectors within the pod's namespace.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import chain

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ZONE = "topology.kubernetes.io/zone"
_UNITS = {"": 1, "m": Fraction(1, 1000), "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


@dataclass(frozen=True, slots=True)
class _Pod:
    name: str
    namespace: str
    labels: dict[str, str]
    node: str | None


class Checker:
    def __init__(self, nodes: Iterable[dict]) -> None:
        self._nodes = {node["metadata"]["name"]: node for node in nodes}
        self.claim_zones: dict[str, str] = {}
        """The zone of each bound claim's volume, by the claim's name."""
        self._running = defaultdict[str, list[_Pod]](list)
        self._running_requests: defaultdict[str, list[dict[str, int]]] = defaultdict(list)

    def add_running(self, pod: dict) -> None:
        """A pod that stays through every check, and has no rules of its own."""
        summary = _summary(pod)
        self._running[summary.namespace].append(summary)
        self._running_requests[pod["spec"]["nodeName"]].append(requests(pod))

    def violations(self, pods: Sequence[dict]) -> list[str]:
        """Give the pending pods too: a bind still in flight can explain a skew."""
        bound = [pod for pod in pods if pod["spec"].get("nodeName")]
        given = [_summary(pod) for pod in pods]

        @cache
        def matching(namespace: str, selector: str) -> list[_Pod]:
            wanted = json.loads(selector)["matchLabels"].items()
            everyone = chain(self._running[namespace], (pod for pod in given if pod.namespace == namespace))
            return [pod for pod in everyone if wanted <= pod.labels.items()]

        @cache
        def by_domain(namespace: str, selector: str, key: str) -> dict[str | None, list[_Pod]]:
            placed = defaultdict(list)
            for pod in matching(namespace, selector):
                if pod.node:
                    placed[self._domain(pod.node, key)].append(pod)
            return dict(placed)

        found = list(self._resources(bound))
        spreads_seen = set()
        for pod in bound:
            own, spec = _summary(pod), pod["spec"]
            if not self._selects(spec, own.node):
                found.append(f"selector: {own.name} is on {own.node}")
            for volume in spec.get("volumes", ()):
                zone = self.claim_zones.get(volume.get("persistentVolumeClaim", {}).get("claimName"))
                if zone and zone != self._domain(own.node, _ZONE):
                    found.append(f"volume: {own.name} is on {own.node}, outside {zone}")
            for kind in ("podAntiAffinity", "podAffinity"):
                for term in spec.get("affinity", {}).get(kind, {}).get(_REQUIRED, []):
                    peers = by_domain(own.namespace, json.dumps(term["labelSelector"]), term["topologyKey"])
                    found += self._affinity(own, kind, term["topologyKey"], peers)
            for rule in spec.get("topologySpreadConstraints", []):
                identity = json.dumps([own.namespace, rule, spec.get("nodeSelector")])
                if rule["whenUnsatisfiable"] == "DoNotSchedule" and identity not in spreads_seen:
                    spreads_seen.add(identity)
                    found += self._skew(
                        spec, rule, matching(own.namespace, json.dumps(rule["labelSelector"]))
                    )
        return found

    def _resources(self, bound: Sequence[dict]) -> Iterator[str]:
        added = defaultdict(list)
        for pod in bound:
            added[pod["spec"]["nodeName"]].append(requests(pod))
        for node, amounts in added.items():
            used: Counter[str] = Counter()
            for amount in amounts + self._running_requests[node]:
                used.update(amount)
            allocatable = self._nodes[node]["status"]["allocatable"]
            for resource, total in used.items():
                if total > thousandths(allocatable.get(resource, "0")):
                    yield f"resources: {node} is short of {resource}"

    def _affinity(self, pod: _Pod, kind: str, key: str, peers: dict[str | None, list[_Pod]]) -> Iterator[str]:
        domain = self._domain(pod.node, key)
        near = [peer for peer in peers.get(domain, ()) if domain is not None and peer.name != pod.name]
        if kind == "podAntiAffinity" and near:
            yield f"anti-affinity: {pod.name} is with {near[0].name} in {domain}"
        # The first of a group that is affine to itself may go anywhere.
        if kind == "podAffinity" and not near and list(peers.values()) != [[pod]]:
            yield f"affinity: {pod.name} has no match in {domain}"

    def _skew(self, spec: dict, rule: dict, peers: Sequence[_Pod]) -> Iterator[str]:
        key = rule["topologyKey"]
        eligible = {node for node in self._nodes if self._selects(spec, node) and self._domain(node, key)}
        counts = Counter({self._domain(node, key): 0 for node in eligible})
        counts.update(self._domain(peer.node, key) for peer in peers if peer.node in eligible)
        least_allowed = max(counts.values(), default=0) - rule["maxSkew"]
        shortfall = sum(max(0, least_allowed - count) for count in counts.values())
        # Binds land out of order, so a run cut short may lack some that were decided earlier.
        if shortfall > sum(peer.node is None for peer in peers):
            yield f"skew: {rule['labelSelector']['matchLabels']} has {sorted(counts.values())} by {key}"

    def _selects(self, spec: dict, node: str) -> bool:
        return spec.get("nodeSelector", {}).items() <= self._nodes[node]["metadata"]["labels"].items()

    def _domain(self, node: str, key: str) -> str | None:
        return self._nodes[node]["metadata"]["labels"].get(key)


def requests(pod: dict) -> dict[str, int]:
    """In thousandths, with the pod's own slot under "pods"."""
    total = Counter(pods=1000)
    for container in pod["spec"]["containers"]:
        for resource, quantity in container.get("resources", {}).get("requests", {}).items():
            total[resource] += thousandths(quantity)
    return total


@cache
def thousandths(quantity: str) -> int:
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", quantity).groups()
    return int(Fraction(number) * _UNITS[unit] * 1000)


def _summary(pod: dict) -> _Pod:
    metadata = pod["metadata"]
    return _Pod(
        metadata["name"], metadata["namespace"], metadata.get("labels", {}), pod["spec"].get("nodeName")
    )
