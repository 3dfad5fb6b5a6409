"""Mistakes in a profile's plugins. An extender applies to every profile of its scheduler."""

from collections.abc import Iterable, Iterator

from extender.cli.diagnosis.findings import Finding, error, warning
from extender.cli.diagnosis.scheduler_file import Profile

CROSS_NODE = ("PodTopologySpread", "InterPodAffinity")
REPLACEABLE = (
    *("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit"),
    *("VolumeZone", *CROSS_NODE),
)
IRREPLACEABLE = ("VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding", "DynamicResources")
NEED_PRE_FILTER = ("NodeResourcesFit", "NodePorts", "VolumeRestrictions", "VolumeBinding", *CROSS_NODE)
# Arguments that place mode loses, with what to do about each.
UNREAD_ARGUMENTS = (
    ("PodTopologySpread", "defaultConstraints", "Put the constraints in the pods."),
    ("NodeResourcesFit", "scoringStrategy", "Set scoring.strategy in eqclass's config file instead."),
)


def check_profile(profile: Profile, places: bool) -> Iterator[Finding]:
    yield from _filters(profile, places)
    yield from _arguments(profile, places)


def _filters(profile: Profile, places: bool) -> Iterator[Finding]:
    who = f"Profile {profile.scheduler_name!r}"

    def off(plugins: Iterable[str], point: str = "filter") -> str:
        return ", ".join(each for each in plugins if not profile.runs(each, point))

    if not places and (names := off(REPLACEABLE)):
        yield error(
            "filters-off",
            f"{who} turns off {names} without place mode. eqclass then does not know which node a pod got "
            "until it is bound, so a burst can overcommit nodes and break spread and affinity.",
            "Set filterVerb: place, or turn those filters back on.",
        )
    if names := off(IRREPLACEABLE):
        yield error(
            "volume-filters-off",
            f"{who} turns off {names}, which eqclass cannot replace. "
            "Pods with volumes or devices go to nodes where they cannot start.",
            "Turn those filters back on.",
        )
    if names := off((each for each in NEED_PRE_FILTER if profile.runs(each, "filter")), "preFilter"):
        yield error(
            "pre-filter-off",
            f"{who} runs the filter of {names} without its preFilter, which ends in a scheduler error.",
            "Turn a plugin off as a whole, under multiPoint.",
        )
    if off(["NodeResourcesFit"]) and profile.runs("DefaultPreemption", "postFilter"):
        yield error(
            "preemption-without-filters",
            f"{who} keeps DefaultPreemption without NodeResourcesFit. It finds no victims on a full node, "
            "and its changing error text makes refused pods retry without end.",
            "Turn NodeResourcesFit back on, or DefaultPreemption off.",
        )
    if places and (twice := [each for each in CROSS_NODE if profile.runs(each, "preFilter")]):
        yield warning(
            "filters-run-twice",
            f"{who} still runs {', '.join(twice)}, whose scans of the cluster place mode is there to save.",
            "List them under plugins.multiPoint.disabled.",
        )


def _arguments(profile: Profile, places: bool) -> Iterator[Finding]:
    who = f"Profile {profile.scheduler_name!r}"
    for name in ("ignoredResources", "ignoredResourceGroups"):
        if profile.argument("NodeResourcesFit", name):
            yield ignored_resources(f"{who} sets {name}")
    for plugin, name, fix in UNREAD_ARGUMENTS if places else ():
        # A config written out by the scheduler itself spells out this default, which eqclass shares.
        value = profile.argument(plugin, name)
        if value and not (isinstance(value, dict) and value.get("type") == "LeastAllocated"):
            yield warning(
                "unread-argument", f"{who} sets {plugin}'s {name}, which eqclass does not read.", fix
            )


def ignored_resources(setting: str) -> Finding:
    return warning(
        "ignored-resources",
        f"{setting}, but eqclass refuses every node that lacks a resource which the pod requests.",
        "Advertise those resources in the nodes' allocatable, or give such pods to another scheduler.",
    )
