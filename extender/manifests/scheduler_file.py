"""Reads a KubeSchedulerConfiguration, and refuses what kube-scheduler would not start with."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec

from extender.manifests.conform import Grammar, Strictly, conform, shown
from extender.manifests.documents import Document, Place, parse_documents, plain, read_text, source_name
from extender.manifests.pod_grammar import POD_GRAMMAR
from extender.model.errors import BadField, BadInput
from extender.model.meta import Part
from extender.model.pod_spec import NodeAffinity, SpreadConstraint
from extender.model.profile import DEFAULT_PLUGINS, DEFAULT_WEIGHTS

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
DEFAULT_NAME = "default-scheduler"
DEFAULT_LEASE = ("kube-system", "kube-scheduler")
DEFAULT_PORT = 8888
EXTENSION_POINTS = (
    *("multiPoint", "preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "preScore", "score"),
    *("reserve", "permit", "preBind", "bind", "postBind"),
    *("placementGenerate", "placementScore", "podGroupPostFilter"),
)
_Percent = Annotated[int, msgspec.Meta(ge=0, le=100)]
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
is_dns_name = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*").fullmatch


class _Plugin(Part, frozen=True):
    name: str
    weight: int = 0


class _PluginSet(Part, frozen=True):
    enabled: tuple[_Plugin, ...] = ()
    disabled: tuple[_Plugin, ...] = ()

    def find(self, plugin: str) -> _Plugin | None:
        return next((each for each in self.enabled if each.name == plugin), None)

    def runs(self, plugin: str, otherwise: bool) -> bool:
        if self.find(plugin):
            return True
        return otherwise and not any(each.name in (plugin, "*") for each in self.disabled)


class _Resource(Part, frozen=True):
    name: str
    weight: _Percent = 0


class _BalancedResource(Part, frozen=True):
    name: str
    weight: Annotated[int, msgspec.Meta(ge=0, le=1)] = 0


class _ShapePoint(Part, frozen=True):
    utilization: _Percent = 0
    score: Annotated[int, msgspec.Meta(ge=0, le=10)] = 0


class _Ratio(Part, frozen=True):
    shape: tuple[_ShapePoint, ...] = ()


class _Strategy(Part, frozen=True):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[_Resource, ...] = ()
    requested_to_capacity_ratio: _Ratio = _Ratio()


class _Args(Part, frozen=True):
    api_version: str = ""
    kind: str = ""

    def check(self, place: Place) -> None:
        """Raises for a value of the right type that the plugin refuses."""


class FitArgs(_Args, frozen=True):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: _Strategy = _Strategy()

    def check(self, place: Place) -> None:
        strategy, place = self.scoring_strategy, (*place, "scoringStrategy")
        if strategy.type != "RequestedToCapacityRatio":
            return
        shape, place = (
            strategy.requested_to_capacity_ratio.shape,
            (*place, "requestedToCapacityRatio", "shape"),
        )
        if not shape:
            raise BadField(place, "needs at least one point")
        if any(left.utilization >= right.utilization for left, right in pairwise(shape)):
            raise BadField(place, "utilization must rise from each point to the next")


class BalanceArgs(_Args, frozen=True):
    resources: tuple[_BalancedResource, ...] = ()

    def check(self, place: Place) -> None:
        _check_unique((each.name for each in self.resources), (*place, "resources"), "name")


class NodeAffinityArgs(_Args, frozen=True):
    added_affinity: NodeAffinity | None = None


class SpreadArgs(_Args, frozen=True):
    default_constraints: tuple[SpreadConstraint, ...] = ()
    defaulting_type: Literal["", "System", "List"] = ""

    def check(self, place: Place) -> None:
        place = (*place, "defaultConstraints")
        if self.default_constraints and self.defaulting_type != "List":
            raise BadField(place, "needs `defaultingType: List` beside it")
        for index, constraint in enumerate(self.default_constraints):
            if constraint.label_selector is not None:
                raise BadField((*place, index, "labelSelector"), "is not allowed: each pod's owner gives it")


class PodAffinityArgs(_Args, frozen=True):
    hard_pod_affinity_weight: _Percent = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class _PreemptionArgs(_Args, frozen=True):
    min_candidate_nodes_percentage: int = 10
    min_candidate_nodes_absolute: int = 100


class _VolumeBindingArgs(_Args, frozen=True):
    """Without `shape`, which scores nodes by their free storage."""

    bind_timeout_seconds: int = 600


class _DeviceArgs(_Args, frozen=True):
    filter_timeout: str = ""
    binding_timeout: str = ""


PLUGIN_ARGS: dict[str, type[_Args]] = {
    "NodeResourcesFit": FitArgs,
    "NodeResourcesBalancedAllocation": BalanceArgs,
    "NodeAffinity": NodeAffinityArgs,
    "PodTopologySpread": SpreadArgs,
    "InterPodAffinity": PodAffinityArgs,
    "DefaultPreemption": _PreemptionArgs,
    "VolumeBinding": _VolumeBindingArgs,
    "DynamicResources": _DeviceArgs,
}


class _PluginConfig(Part, frozen=True):
    name: str
    args: dict[str, Any] = msgspec.field(default_factory=dict)


class ProfileEntry(Part, frozen=True):
    scheduler_name: str = DEFAULT_NAME
    plugins: dict[str, _PluginSet] = msgspec.field(default_factory=dict)
    plugin_config: tuple[_PluginConfig, ...] = ()

    def at(self, point: str) -> _PluginSet:
        return self.plugins.get(point, _PluginSet())

    def runs(self, plugin: str, point: str, by_default: bool = True) -> bool:
        """For a plugin that has this extension point. What the point says overrides multiPoint."""
        return self.at(point).runs(plugin, otherwise=self.at("multiPoint").runs(plugin, by_default))

    def weight(self, plugin: str) -> int:
        """A plugin that is listed again loses its default weight, and no weight means 1."""
        listed = self.at("score").find(plugin) or self.at("multiPoint").find(plugin)
        return (listed.weight if listed else dict(DEFAULT_WEIGHTS).get(plugin)) or 1

    @property
    def may_bind_otherwise(self) -> bool:
        """The default binder comes before those of multiPoint, and leaves no pod to them."""
        listed = (each.name for each in self.at("bind").enabled)
        return any(name not in DEFAULT_PLUGINS for name in listed) or not self.runs("DefaultBinder", "bind")

    def args(self, plugin: str) -> dict[str, Any]:
        return next((each.args for each in self.plugin_config if each.name == plugin), {})


class _Tls(Part, frozen=True):
    insecure: bool = False
    ca_file: str = ""
    ca_data: str = ""


class _ManagedResource(Part, frozen=True):
    name: str
    ignored_by_scheduler: bool = False


class Extender(Part, frozen=True):
    url_prefix: str = ""
    filter_verb: str = ""
    prioritize_verb: str = ""
    preempt_verb: str = ""
    bind_verb: str = ""
    node_cache_capable: bool = False
    ignorable: bool = False
    http_timeout: str = "0"
    managed_resources: tuple[_ManagedResource, ...] = ()
    enable_https: bool = msgspec.field(default=False, name="enableHTTPS")
    tls_config: _Tls = _Tls()

    @property
    def url(self) -> str:
        return self.url_prefix.rstrip("/")

    @property
    def places(self) -> bool:
        return self.filter_verb == "place"


class _Connection(Part, frozen=True):
    qps: Any = 0
    burst: Annotated[int, msgspec.Meta(ge=0)] = 0


class _Election(Part, frozen=True):
    leader_elect: bool = True
    resource_namespace: str = ""
    resource_name: str = ""


class SchedulerFile(Part, frozen=True):
    """The parts that bear on eqclass."""

    client_connection: _Connection = _Connection()
    leader_election: _Election = _Election()
    profiles: tuple[ProfileEntry, ...] = ()
    extenders: tuple[Extender, ...] = ()

    @property
    def running_profiles(self) -> tuple[ProfileEntry, ...]:
        return self.profiles or (ProfileEntry(),)

    @property
    def lease(self) -> tuple[str, str] | None:
        election = self.leader_election
        if not election.leader_elect:
            return None
        return election.resource_namespace or DEFAULT_LEASE[0], election.resource_name or DEFAULT_LEASE[1]

    @property
    def extenders_as_called(self) -> list[Extender]:
        """The ignorable ones come last."""
        return sorted(self.extenders, key=lambda each: each.ignorable)

    def possible_urls(self, port: int = DEFAULT_PORT) -> list[str]:
        """Of the extenders that may be eqclass: by its own verb, or else by its port, or else all."""
        found = (
            [each for each in self.extenders if each.places]
            or [each for each in self.extenders if _port(each.url) == port]
            or self.extenders
        )
        return list(dict.fromkeys(each.url for each in found))

    def entries_at(self, url: str) -> list[Extender]:
        return [each for each in self.extenders if each.url == url.rstrip("/")]


class _Plugins(Part, frozen=True):
    pass


def _with(*unread: str, required: Sequence[str] = (), **narrowed: Any) -> Strictly:
    """The scheduler refuses any other key."""
    return Strictly(dict.fromkeys(unread, Any) | narrowed, tuple(required), complete=True)


_GRAMMAR: Grammar = {
    **POD_GRAMMAR,
    SchedulerFile: _with(
        *("apiVersion", "kind", "parallelism", "enableProfiling", "enableContentionProfiling"),
        *("podInitialBackoffSeconds", "podMaxBackoffSeconds", "delayCacheUntilActive"),
        percentageOfNodesToScore=_Percent,
    ),
    _Connection: _with("kubeconfig", "acceptContentTypes", "contentType"),
    _Election: _with("leaseDuration", "renewDeadline", "retryPeriod", "resourceLock"),
    ProfileEntry: _with(plugins=_Plugins, percentageOfNodesToScore=_Percent),
    _Plugins: Strictly(dict.fromkeys(EXTENSION_POINTS, _PluginSet), complete=True),
    Extender: _with("weight"),
    _Tls: _with("serverName", "certFile", "keyFile", "certData", "keyData"),
    _Strategy: _with(required=["type"]),
    **dict.fromkeys((_PluginSet, _Ratio, _ShapePoint), _with()),
    **dict.fromkeys((_Plugin, _PluginConfig, _ManagedResource), _with(required=["name"])),
    **dict.fromkeys((_Resource, _BalancedResource), _with(required=["name"])),
    # A newer scheduler may know more arguments, so only a misspelt one is an error.
    **dict.fromkeys(PLUGIN_ARGS.values(), Strictly()),
}


def read_scheduler_document(path: Path) -> Document:
    documents = parse_documents(read_text(path), path)
    if len(documents) != 1:
        raise BadInput(
            f"{source_name(path)}: expected one {HEADER['kind']}, found {len(documents)} documents"
        )
    return documents[0]


def parse_scheduler_file(document: Document) -> SchedulerFile:
    try:
        config = msgspec.convert(_conformed(document.value), SchedulerFile)
        _check(config)
    except BadField as error:
        raise BadInput(f"{document.where(error.place)}: {error}") from None
    return config


def plain_config(document: Document) -> dict[str, Any]:
    """All of a file that `parse_scheduler_file` accepts, as plain values."""
    return _conformed(document.value)


def _conformed(written: Any) -> dict[str, Any]:
    # First, since the other complaints about a file of another kind would only mislead.
    for key, expected in reversed(HEADER.items()):
        found = plain(written.get(key)) if isinstance(written, dict) else None
        if found != expected:
            raise BadField((key,), f"expected {expected}, not {shown(found)}")
    config: dict[str, Any] = conform(written, SchedulerFile, (), _GRAMMAR)
    for index, profile in enumerate(config.get("profiles", ())):
        if not profile.get("schedulerName", len(config["profiles"]) == 1):
            raise BadField(("profiles", index, "schedulerName"), "is missing")
        for position, entry in enumerate(profile.get("pluginConfig", ())):
            if "args" in entry and (shape := PLUGIN_ARGS.get(entry["name"])):
                place = ("profiles", index, "pluginConfig", position, "args")
                args = written["profiles"][index]["pluginConfig"][position]["args"]
                entry["args"] = conform(args, shape, place, _GRAMMAR)
                msgspec.convert(entry["args"], shape).check(place)
    return config


def _check(config: SchedulerFile) -> None:
    if type(qps := config.client_connection.qps) not in (int, float) or not abs(qps) < 1e38:
        raise BadField(("clientConnection", "qps"), f"expected a number, not {shown(qps)}")
    for key, name in zip(("resourceNamespace", "resourceName"), config.lease or (), strict=False):
        if not is_dns_name(name):
            # The scheduler does start, and then never leads.
            raise BadField(("leaderElection", key), f"{shown(name)} is not a lower-case DNS name")
    _check_unique((each.scheduler_name for each in config.profiles), ("profiles",), "schedulerName")
    for index, profile in enumerate(config.profiles):
        place = ("profiles", index)
        _check_unique((each.name for each in profile.plugin_config), (*place, "pluginConfig"), "name")
        for point, listed in profile.plugins.items():
            _check_unique(
                (each.name for each in listed.enabled), (*place, "plugins", point, "enabled"), "name"
            )
    binders = [index for index, each in enumerate(config.extenders) if each.bind_verb]
    if len(binders) > 1:
        raise BadField(("extenders", binders[1], "bindVerb"), "only one extender may bind")


def _check_unique(names: Iterable[str], place: Place, key: str) -> None:
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            raise BadField((*place, index, key), f"{shown(name)} is listed twice")
        seen.add(name)


def _port(url: str) -> int | None:
    try:
        return urlsplit(url).port
    except ValueError:
        return None
