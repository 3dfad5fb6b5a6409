"""What the API server would refuse in a pod template, as far as passing over it would change an answer."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from extender.manifests.conform import Grammar, Strictly
from extender.model import pod_spec as spec
from extender.model.meta import ObjectMeta, Part
from extender.model.quantity import Quantity
from extender.model.selectors import Expression, LabelSelector, NodeSelector, NodeSelectorTerm
from extender.model.taints import Toleration


class PodTemplate(Part, frozen=True):
    metadata: ObjectMeta
    spec: spec.PodSpec


class _Variable(Part, frozen=True):
    name: str
    value: str


_Texts = tuple[str, ...]
_Positive = Annotated[int, Meta(ge=1)]
_Policy = Literal["Honor", "Ignore"]
_OF_THE_POD = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "priorityClassName")
_AFFINITIES = ("nodeAffinity", "podAffinity", "podAntiAffinity")
_COMPLETE = Strictly(complete=True)

POD_GRAMMAR: Grammar = {
    PodTemplate: Strictly(misplaced=(*_OF_THE_POD, "labels", "resources")),
    ObjectMeta: Strictly({"generateName": str}, misplaced=_OF_THE_POD),
    spec.PodSpec: Strictly(
        {"hostNetwork": bool, "serviceAccount": str}, required=("containers",), misplaced=_AFFINITIES
    ),
    spec.Container: Strictly(
        {
            "restartPolicy": Literal["Always", "OnFailure", "Never"],
            "env": tuple[_Variable, ...],
            "command": _Texts,
            "args": _Texts,
        },
        misplaced=(*_OF_THE_POD, "requests", "limits"),
    ),
    spec.Resources: Strictly({"limits": dict[str, Quantity], "claims": Any}, complete=True),
    spec.Port: Strictly({"containerPort": int, "protocol": Literal["", "TCP", "UDP", "SCTP"]}),
    spec.Volume: Strictly(),
    spec.PodAffinityTerm: Strictly(
        {"matchLabelKeys": _Texts, "mismatchLabelKeys": _Texts}, required=("topologyKey",), complete=True
    ),
    spec.SpreadConstraint: Strictly(
        {
            "maxSkew": _Positive,
            "minDomains": _Positive,
            "whenUnsatisfiable": Literal["DoNotSchedule", "ScheduleAnyway"],
            "nodeAffinityPolicy": _Policy,
            "nodeTaintsPolicy": _Policy,
        },
        required=("maxSkew", "topologyKey", "whenUnsatisfiable"),
        complete=True,
    ),
    Toleration: Strictly(
        {
            "operator": Literal["", "Equal", "Exists", "Gt", "Lt"],
            "effect": Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"],
            "tolerationSeconds": int,
        },
        complete=True,
    ),
    Expression: Strictly(
        {"operator": Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]},
        required=("key", "operator"),
        complete=True,
    ),
    **dict.fromkeys((spec.Affinity, spec.NodeAffinity, spec.PodAffinity), _COMPLETE),
    **dict.fromkeys((spec.PreferredNodeTerm, spec.WeightedTerm), _COMPLETE),
    **dict.fromkeys((LabelSelector, NodeSelector, NodeSelectorTerm), _COMPLETE),
}
