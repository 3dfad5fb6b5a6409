"""Random pod specs that the API server accepts. Each feature adds the fields that one filter reads."""

from devkit import builders as b
from tests.reference import vocabulary as v
from tests.reference.filters import CORDON
from tests.reference.matching import REQUIRED
from tests.reference.resources import pod_request

CPU = ["0", "1m", "250m", "0.5", "500m", "1", "1500m", "2"]
# Half a byte shows whether rounding happens once per pod.
MEMORY = ["0", "500m", "256Mi", "512Mi", "1Gi", "1e9", "1G", "1.5Gi"]


def random_spec(dice, features):
    spec = b.pod_spec()
    if dice.chance(0.3):
        spec["containers"].append(b.container("second"))
    if dice.chance(0.4):
        count = dice.randint(1, 3)
        spec["initContainers"] = [b.container(f"init{i}", sidecar=dice.chance(0.5)) for i in range(count)]
    for feature in features:
        feature(dice, spec)
    return spec


def requests(dice, spec):
    for container in all_containers(spec):
        amounts = {
            "cpu": dice.maybe(0.6, *CPU),
            "memory": dice.maybe(0.5, *MEMORY),
            "ephemeral-storage": dice.maybe(0.12, "1Gi", "2Gi"),
            v.GPU: dice.maybe(0.1, "0", "1", "2"),
        }
        if dice.chance(0.06):
            amounts |= {v.HUGEPAGES: dice.choice(["2Mi", "4Mi"]), "memory": "256Mi"}
        container["resources"] = b.container(requests=amounts)["resources"]
    if dice.chance(0.2):
        spec["resources"] = _pod_level_resources(dice, spec)
    if dice.chance(0.2):
        spec["overhead"] = dice.choice([{"cpu": "250m"}, {"memory": "512Mi"}, {"cpu": "1", "memory": "1"}])


def _pod_level_resources(dice, spec):
    # The API server refuses less than the containers ask for.
    floor = pod_request({"spec": spec}, running=False)
    amounts = {
        "cpu": f"{floor['cpu'] + dice.choice([0, 500, 2000])}m",
        "memory": str(floor["memory"] + dice.choice([0, 2**30])),
    }
    resources = {"requests": {name: amounts[name] for name in dice.some(list(amounts))}}
    if dice.chance(0.2):
        pages = {v.HUGEPAGES: str(floor[v.HUGEPAGES] + 2**21)}
        resources = {"requests": amounts | pages, "limits": pages}
    return resources


def host_ports(dice, spec):
    for port in dice.some([80, 443]):
        protocol = dice.maybe(0.4, "TCP", "UDP", "SCTP")
        ip = dice.maybe(0.5, "0.0.0.0", "10.0.0.1", "10.0.0.2", "::")
        entry = b.host_port(port, protocol, ip) if dice.chance(0.9) else {"containerPort": port}
        dice.choice(all_containers(spec)).setdefault("ports", []).append(entry)


def tolerations(dice, spec):
    spec["tolerations"] = dice.several(toleration, 3)


def toleration(dice):
    effect = dice.maybe(0.4, *v.EFFECTS)
    key = dice.maybe(0.85, *v.TAINT_KEYS, *v.TAINT_KEYS, CORDON["key"])
    built = b.toleration(key, dice.maybe(0.6, *v.TAINT_VALUES) if key else None, effect)
    if built["operator"] == "Equal" and dice.chance(0.3):
        del built["operator"]
    if effect == "NoExecute" and dice.chance(0.5):
        built["tolerationSeconds"] = 0
    return built


def node_selector(dice, spec):
    keys = dice.some(list(v.NODE_LABELS), dice.choice([1, 1, 2]))
    spec["nodeSelector"] = {key: dice.choice(v.NODE_LABELS[key]) for key in keys}


def node_affinity(dice, spec):
    terms = dice.several(node_term, 3)
    spec.setdefault("affinity", {})["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}


def node_term(dice):
    expressions = dice.several(_node_expression) if dice.chance(0.8) else []
    return b.node_term(*expressions, fields=dice.several(_name_field) if dice.chance(0.3) else None)


def _node_expression(dice):
    if dice.chance(0.3):
        return b.expression("gen", dice.choice(["Gt", "Lt"]), dice.choice(["1", "2", "03", "10", "new"]))
    return _expression(dice, v.NODE_LABELS)


def _name_field(dice):
    return b.expression("metadata.name", dice.choice(["In", "NotIn"]), dice.choice(v.NODE_NAMES))


def topology_spread(dice, spec, hard_chance=0.9):
    constraints = []
    for key in dice.some(v.TOPOLOGY_KEYS, dice.choice([1, 2, 3])):
        hard = dice.chance(hard_chance)
        fields = {
            **_pod_selection(dice, ["matchLabelKeys"]),
            "minDomains": dice.maybe(0.3, 1, 2, 3, 4, 7) if hard else None,
            "nodeAffinityPolicy": dice.maybe(0.5, "Honor", "Ignore"),
            "nodeTaintsPolicy": dice.maybe(0.5, "Honor", "Honor", "Ignore"),
        }
        constraints.append(b.spread(None, key, dice.choice([1, 1, 1, 2]), hard=hard, **fields))
    spec["topologySpreadConstraints"] = constraints
    # Give the node affinity policy something to leave out.
    if dice.chance(0.2):
        dice.choice([node_selector, node_affinity])(dice, spec)


def pod_affinity(dice, spec):
    spec.setdefault("affinity", {})["podAffinity"] = {REQUIRED: dice.several(pod_term)}


def pod_anti_affinity(dice, spec):
    spec.setdefault("affinity", {})["podAntiAffinity"] = {REQUIRED: dice.several(pod_term)}


def pod_term(dice):
    return b.pod_term(
        None,
        dice.choice([b.HOSTNAME, *v.TOPOLOGY_KEYS]),
        **_pod_selection(dice, ["matchLabelKeys", "mismatchLabelKeys"]),
        namespaces=dice.some([*v.NAMESPACES, "absent"]) if dice.chance(0.25) else None,
        namespaceSelector=_selector(dice, v.NAMESPACE_LABELS) if dice.chance(0.35) else None,
    )


def _pod_selection(dice, key_fields):
    if dice.chance(0.05):
        return {"labelSelector": None}
    if dice.chance(0.2):
        # A key may not be in both the selector and the key list.
        others = {key: values for key, values in v.POD_LABELS.items() if key != "rev"}
        return {"labelSelector": _selector(dice, others), dice.choice(key_fields): ["rev"]}
    return {"labelSelector": _selector(dice, v.POD_LABELS)}


def _selector(dice, vocabulary):
    key = dice.choice(list(vocabulary))
    labels = {key: dice.choice(vocabulary[key])} if dice.chance(0.55) else None
    count = dice.choice([0, 0, 0, 1] if labels else [0, 1, 1, 1, 2])
    return b.selector(labels, *(_expression(dice, vocabulary) for _ in range(count)))


def _expression(dice, vocabulary):
    key = dice.choice(list(vocabulary))
    operator = dice.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
    return b.expression(key, operator, *(dice.some(vocabulary[key]) if operator.endswith("In") else ()))


def all_containers(spec):
    return [*spec["containers"], *spec.get("initContainers", [])]
