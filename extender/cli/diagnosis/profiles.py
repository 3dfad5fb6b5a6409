"""Mistakes in a profile's plugins. An extender applies to every profile of its scheduler."""

from collections.abc import Iterable, Iterator

from extender.cli.diagnosis.findings import Finding, error, warning
from extender.manifests.scheduler_file import ProfileEntry
from extender.model.profile import CROSS_NODE_FILTERS, REPLACEABLE_FILTERS, Profile

CROSS_NODE = sorted(CROSS_NODE_FILTERS)
REPLACEABLE = sorted({*REPLACEABLE_FILTERS, "VolumeZone"})
IRREPLACEABLE = ("VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding", "DynamicResources")
NEED_PRE_FILTER = ("NodeResourcesFit", "NodePorts", "VolumeRestrictions", "VolumeBinding", *CROSS_NODE)


def check_profile(profile: ProfileEntry, read: Profile, places: bool) -> Iterator[Finding]:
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
    if places and (names := ", ".join(sorted(read.unchecked.intersection(REPLACEABLE)))):
        yield warning(
            "filters-off",
            f"{who} turns off {names}. Given this file, eqclass does not check them either.",
            "Turn those filters back on, unless pods are meant to ignore them.",
        )
    # With NodeResourcesFit off as well, it is --all-filters, which is a choice.
    if not read.scores_itself and (names := off(CROSS_NODE)) and not off(["NodeResourcesFit"]):
        yield warning(
            "earlier-config",
            f"{who} turns off {names}, as earlier versions of eqclass asked. The scheduler then offers nodes "
            "and picks victims without them, and retries the pods that eqclass refuses on every event. "
            "A pod that is not in a batch gets the best node of that offer, which may miss a better zone "
            "or a preferred node.",
            "Write the config anew with `eqclass scheduler-config --mode place`, "
            "and give the same file to `serve --scheduler-config`.",
        )
