"""The fields and values of a pod's spec that eqclass knows. Any other might affect where the pod can go."""

from typing import Any, Literal, get_args

import msgspec
from msgspec import Raw

JsonBytes = bytes | memoryview | Raw


def _only(names: str, **checked: Any) -> Any:
    """An object with no fields but these. The content of those in `names` is not looked at."""
    fields: list[tuple[str, Any, Any]] = [(name, Raw, Raw()) for name in names.split()]
    fields += [(name, shape | None, None) for name, shape in checked.items()]
    return msgspec.defstruct("Known", fields, forbid_unknown_fields=True, gc=False)


def _list(names: str, **checked: Any) -> Any:
    return list.__class_getitem__(_only(names, **checked))


def _rules(required: Any, preferred: Any) -> Any:
    return _only(
        "",
        requiredDuringSchedulingIgnoredDuringExecution=required,
        preferredDuringSchedulingIgnoredDuringExecution=preferred,
    )


_POLICY = Literal["Honor", "Ignore"]
_SELECTOR = _only(
    "matchLabels",
    matchExpressions=_list("key values", operator=Literal["In", "NotIn", "Exists", "DoesNotExist"]),
)
_OPERATORS = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
_NODE_TERM = _only(
    "",
    matchExpressions=_list("key values", operator=_OPERATORS),
    matchFields=_list("values", key=Literal["metadata.name"], operator=Literal["In", "NotIn"]),
)
_POD_TERM = _only(
    "namespaces topologyKey matchLabelKeys mismatchLabelKeys",
    labelSelector=_SELECTOR,
    namespaceSelector=_SELECTOR,
)
_POD_RULES = _rules(list.__class_getitem__(_POD_TERM), _list("weight", podAffinityTerm=_POD_TERM))
_AFFINITIES = {
    "nodeAffinity": _rules(
        _only("", nodeSelectorTerms=list.__class_getitem__(_NODE_TERM)),
        _list("weight", preference=_NODE_TERM),
    ),
    "podAffinity": _POD_RULES,
    "podAntiAffinity": _POD_RULES,
}
_RESOURCES = _only("requests limits claims")
# Two things of later releases are left out on purpose, because only some nodes support them: the action
# RestartAllContainers, and a mount's bindMountOptions.
_CONTAINERS = _list(
    """
    name image command args workingDir envFrom env resizePolicy volumeDevices livenessProbe readinessProbe
    startupProbe lifecycle terminationMessagePath terminationMessagePolicy imagePullPolicy securityContext
    stdin stdinOnce tty
    """,
    resources=_RESOURCES,
    ports=_list("name hostPort containerPort protocol hostIP"),
    restartPolicy=Literal["Always", "OnFailure", "Never"],
    restartPolicyRules=_list("exitCodes", action=Literal["Restart"]),
    volumeMounts=_list("name readOnly recursiveReadOnly mountPath subPath mountPropagation subPathExpr"),
)
_PARTS = {
    "affinity": _only("", **_AFFINITIES),
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "resources": _RESOURCES,
    "tolerations": _list(
        "key value tolerationSeconds",
        operator=Literal["", "Equal", "Exists", "Gt", "Lt"],
        effect=Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"],
    ),
    "topologySpreadConstraints": _list(
        "maxSkew topologyKey minDomains matchLabelKeys",
        labelSelector=_SELECTOR,
        whenUnsatisfiable=Literal["DoNotSchedule", "ScheduleAnyway"],
        nodeAffinityPolicy=_POLICY,
        nodeTaintsPolicy=_POLICY,
    ),
    "volumes": _list(
        """
        name awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI emptyDir
        ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi nfs
        persistentVolumeClaim photonPersistentDisk portworxVolume projected quobyte rbd scaleIO secret
        storageos vsphereVolume
        """
    ),
}
# The other spec fields of Kubernetes 1.34 to 1.37.
_OTHER_FIELDS = """
    activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers evictionResponders hostAliases hostIPC hostNetwork hostPID hostUsers hostname
    hostnameOverride imagePullSecrets nodeName nodeSelector os overhead preemptionPolicy priority
    priorityClassName readinessGates resourceClaims restartPolicy runtimeClassName schedulerName
    schedulingGates schedulingGroup securityContext serviceAccount serviceAccountName setHostnameAsFQDN
    shareProcessNamespace subdomain terminationGracePeriodSeconds workloadRef
"""
KNOWN_SPEC_FIELDS = frozenset([*_PARTS, *_OTHER_FIELDS.split()])


def _spec_decoder(spec: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(msgspec.defstruct("Pod", [("spec", spec)], gc=False))


_known_pod = _spec_decoder(_only(_OTHER_FIELDS, **_PARTS))
_any_pod = _spec_decoder(dict[str, Raw])
_TRUE, _FALSE = Raw(b"true"), Raw(b"false")


def find_unknown(pod: JsonBytes) -> tuple[tuple[tuple[str, str], ...], tuple[str, ...]]:
    """The unknown fields of the spec with their canonical JSON, and the known ones with something unknown."""
    try:
        spec = _known_pod.decode(pod).spec
    except msgspec.ValidationError:
        pass
    else:
        if spec.hostUsers != _FALSE:
            return (), ()
    fields: dict[str, Raw] = _any_pod.decode(pod).spec
    unknown = [
        (name, msgspec.json.encode(msgspec.json.decode(fields[name]), order="sorted").decode())
        for name in sorted(fields.keys() - KNOWN_SPEC_FIELDS)
    ]
    parts = _failing(fields, _PARTS)
    if "affinity" in parts:
        affinity = msgspec.json.decode(fields["affinity"], type=dict[str, Raw])
        if affinity.keys() <= _AFFINITIES.keys():
            parts[:1] = [f"affinity.{name}" for name in _failing(affinity, _AFFINITIES)]
    if fields.get("hostUsers") == _FALSE and fields.get("hostNetwork") == _TRUE:
        # Only some nodes support the two together.
        parts.append("hostUsers")
    return tuple(unknown), tuple(parts)


def without_unknown_operators(value: Any, in_selector: bool = False) -> Any:
    """A spec as plain values, less the expressions of its label selectors that cannot be evaluated.

    A selector then takes in more pods, so that a running pod's anti-affinity is kept to in any case.
    """
    if isinstance(value, dict):
        return {
            key: without_unknown_operators(each, in_selector or key in ("labelSelector", "namespaceSelector"))
            for key, each in value.items()
        }
    if not isinstance(value, tuple | list):
        return value
    if in_selector:
        return [each for each in value if each.get("operator") in get_args(_OPERATORS)]
    return [without_unknown_operators(each) for each in value]


def _failing(fields: dict[str, Raw], shapes: dict[str, Any]) -> list[str]:
    failing = []
    for name, shape in shapes.items():
        try:
            msgspec.json.decode(fields.get(name, b"null"), type=shape | None)
        except msgspec.ValidationError:
            failing.append(name)
    return failing
