"""A class as the fields of a pod that make it."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from extender.cache.identity import ClassKey
from extender.insight import wording
from extender.model.affinity import Term
from extender.model.placement import Spread
from extender.model.selectors import NOTHING
from extender.predicates import PREDICATES
from extender.predicates.gang_topology import GangTopology
from extender.predicates.inter_pod_affinity import InterPodAffinity, Rules
from extender.predicates.node_affinity import AddedAffinity, NamedNodes, NodeAffinity
from extender.predicates.node_name import NodeName
from extender.predicates.node_ports import NodePorts
from extender.predicates.node_resources import FROM_DEVICES, NodeResourcesFit, Requests
from extender.predicates.node_unschedulable import NodeUnschedulable
from extender.predicates.taint_toleration import TaintToleration
from extender.predicates.term_limits import TermLimits
from extender.predicates.topology_spread import PodTopologySpread
from extender.predicates.volume_limits import Attachments, NodeVolumeLimits
from extender.predicates.volume_restrictions import VolumeRestrictions
from extender.predicates.volumes import Places, Reach, VolumeBinding, VolumeZone

Fields = dict[str, str]


def fields_of(key: ClassKey) -> Fields:
    fields: Fields = {}
    for kind, fragment in zip(PREDICATES, key.fragments, strict=True):
        if fragment is not None:
            fields |= _WRITERS[kind](fragment)
    fields |= {f"spec.{name}": value for name, value in key.unknown_fields}
    for name, part in key.rules:
        inputs = part if isinstance(part, bytes) else msgspec.json.encode(part, order="deterministic")
        fields[f"inputs of {name}"] = inputs.decode(errors="backslashreplace")
    return {name: value for name, value in fields.items() if value}


def _requests(amounts: Requests) -> Fields:
    return {f"requests.{name.removeprefix(FROM_DEVICES)}": wording.quantity(name, n) for name, n in amounts}


def _places(places: Places) -> str:
    return "; ".join(map(wording.alternatives, places))


def _reach(reach: Reach) -> Fields:
    asked = (f"{wording.quantity('memory', each.size)} of {each.storage_class}" for each in reach.requests)
    unbound = "; ".join(filter(None, (_places(reach.unbound), *asked)))
    return {"bound volumes": _places(reach.bound), "unbound claims": unbound}


def _attachments(needs: Attachments) -> str:
    own = [f"{needs.own} of its own"] if needs.own else []
    return f"{needs.driver}: {', '.join((*own, *needs.shared))}"


def _spread(spread: Spread) -> Iterator[str]:
    yield f"{wording.selector(spread.counted)} over {spread.topology_key}"
    yield f"maxSkew {spread.max_skew}"
    if spread.min_domains != 1:
        yield f"minDomains {spread.min_domains}"
    if not spread.counts_itself:
        yield "not matching itself"
    if spread.eligibility.selection is not None:
        yield "honouring node affinity"
    if spread.eligibility.tolerated is not None:
        yield "honouring taints"


def _term(term: Term) -> str:
    scopes = [*term.namespaces]
    if term.namespace_selector != NOTHING:
        scopes.append(f"namespaces with {wording.selector(term.namespace_selector)}")
    return f"{wording.selector(term.selector)} in {', '.join(scopes)} by {term.topology_key}"


def _affinity(rules: Rules) -> Fields:
    near = f"{wording.selector(rules.near)} by {', '.join(rules.near_keys)}"
    return {
        "podAffinity": near + ", matching itself" * rules.attracts_itself if rules.near_keys else "",
        "podAntiAffinity": "; ".join(f"{wording.selector(pods)} by {key}" for key, pods in rules.away_from),
        "labels that anti-affinity selects": "; ".join(
            _term(each.term) for each in rules.repelling if each.weight > 0
        ),
        "labels that anti-affinity exempts": "; ".join(
            _term(each.term) for each in rules.repelling if each.weight < 0
        ),
    }


_WRITERS: dict[type, Callable[[Any], Fields]] = {
    TermLimits: lambda why: {"over a limit": why},
    NamedNodes: lambda names: {"nodeAffinity.matchFields": ", ".join(names) or "(nothing)"},
    # It follows from the tolerations.
    NodeUnschedulable: lambda _: {},
    NodeName: lambda name: {"nodeName": name},
    TaintToleration: lambda tolerated: {"tolerations": ", ".join(map(wording.tolerance, tolerated))},
    AddedAffinity: lambda selectors: {"the profile's addedAffinity": wording.alternatives(selectors)},
    NodeAffinity: lambda selectors: {"nodeSelector and nodeAffinity": wording.alternatives(selectors)},
    NodePorts: lambda ports: {"hostPorts": ", ".join(map(wording.port, ports))},
    NodeResourcesFit: _requests,
    VolumeBinding: _reach,
    VolumeRestrictions: lambda exclusive: {
        "claims in use": ", ".join(name for _, name in exclusive.claims),
        "inline disks": ", ".join(
            disk.exclusive_name + " (read-only)" * disk.read_only for disk in exclusive.disks
        ),
    },
    NodeVolumeLimits: lambda needs: {"attachments": "; ".join(map(_attachments, needs))},
    VolumeZone: lambda places: {"volume zones": _places(places)},
    PodTopologySpread: lambda spreads: {
        "topologySpreadConstraints": "; ".join(", ".join(_spread(each)) for each in spreads)
    },
    InterPodAffinity: _affinity,
    GangTopology: lambda domain: {"its gang's domain": wording.selector(domain)},
}
