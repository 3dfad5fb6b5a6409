"""Works out from the scheduler's config file what each profile does, and what eqclass cannot do alike."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from extender.manifests import scheduler_file as file
from extender.manifests.scheduler_file import Extender, ProfileEntry, SchedulerFile
from extender.model.profile import (
    CROSS_NODE_FILTERS,
    DEFAULT_FILTERS,
    DEFAULT_PLUGINS,
    DEFAULT_WEIGHTS,
    KNOWN_PLUGINS,
    REPLACEABLE_FILTERS,
    OtherExtender,
    Profile,
    SchedulerSetup,
    ScoringStrategy,
)

_SCORERS = tuple(name for name, _ in DEFAULT_WEIGHTS)


def read_scheduler_setup(path: Path, port: int = file.DEFAULT_PORT) -> SchedulerSetup:
    """`port` tells eqclass from other extenders where its verbs do not."""
    return scheduler_setup(file.parse_scheduler_file(file.read_scheduler_document(path)), port)


def scheduler_setup(config: SchedulerFile, port: int = file.DEFAULT_PORT) -> SchedulerSetup:
    urls = config.possible_urls(port)
    # In doubt, every extender counts as another's, whose pods are left to the scheduler.
    ours = config.entries_at(urls[0]) if len(urls) == 1 else []
    called = config.extenders_as_called
    default, first = SchedulerSetup({}), called.index(ours[0]) if ours else -1
    return SchedulerSetup(
        profiles={each.scheduler_name: profile_of(each, config, ours) for each in config.running_profiles},
        other_extenders=tuple(
            OtherExtender(
                each.url_prefix,
                frozenset(resource.name for resource in each.managed_resources),
                has_a_say=bool(each.prioritize_verb or (each.filter_verb and position > first)),
            )
            for position, each in enumerate(called)
            if each not in ours and (each.filter_verb or each.prioritize_verb or each.bind_verb)
        ),
        lease=config.lease,
        qps=config.client_connection.qps or default.qps,
        burst=config.client_connection.burst or default.burst,
        places=any(each.places for each in ours),
        binds=any(each.bind_verb for each in ours),
        fails_open=any(each.ignorable for each in ours),
    )


def profile_of(entry: ProfileEntry, config: SchedulerFile, ours: Sequence[Extender]) -> Profile:
    """`ours` are eqclass's entries among the extenders."""
    fit = msgspec.convert(entry.args("NodeResourcesFit"), file.FitArgs)
    balance = msgspec.convert(entry.args("NodeResourcesBalancedAllocation"), file.BalanceArgs)
    node_affinity = msgspec.convert(entry.args("NodeAffinity"), file.NodeAffinityArgs)
    spread = msgspec.convert(entry.args("PodTopologySpread"), file.SpreadArgs)
    pod_affinity = msgspec.convert(entry.args("InterPodAffinity"), file.PodAffinityArgs)
    default, strategy = Profile(), fit.scoring_strategy

    weights = tuple((name, entry.weight(name)) for name in _SCORERS if entry.runs(name, "score"))
    filters = frozenset(name for name in DEFAULT_FILTERS if entry.runs(name, "filter"))
    left_to_eqclass: frozenset[str] = frozenset()
    scores_itself = bool(weights) or not any(each.places for each in ours)
    if not scores_itself:
        # Scoring was left to eqclass. To a scheduler that scores nothing, any node is as good.
        weights = DEFAULT_WEIGHTS
        # That marks a config which eqclass generated. Any other filter that is off is the user's doing.
        left_to_eqclass = CROSS_NODE_FILTERS if filters & REPLACEABLE_FILTERS else REPLACEABLE_FILTERS
    ignored_for_extenders = [
        resource.name
        for extender in config.extenders
        for resource in extender.managed_resources
        if resource.ignored_by_scheduler
    ]
    gaps = [*_unknown_plugins(entry), *_unknown_arguments(entry), *_gaps_in_calls(ours)]
    return Profile(
        name=entry.scheduler_name,
        filters=filters,
        unchecked=DEFAULT_FILTERS - filters - left_to_eqclass,
        keeps_to_named_nodes=entry.runs("NodeAffinity", "preFilter") or "NodeAffinity" in left_to_eqclass,
        weights=weights,
        scores_itself=scores_itself,
        preempts=entry.runs("DefaultPreemption", "postFilter"),
        strategy=ScoringStrategy(
            strategy.type,
            tuple((each.name, each.weight or 1) for each in strategy.resources) or default.strategy.resources,
            tuple((each.utilization, each.score) for each in strategy.requested_to_capacity_ratio.shape),
        ),
        balanced_resources=tuple(each.name for each in balance.resources) or default.balanced_resources,
        # The scheduler overwrites the plugin's own list with the extenders'.
        ignored_resources=frozenset(ignored_for_extenders or fit.ignored_resources),
        ignored_resource_groups=frozenset(fit.ignored_resource_groups),
        added_affinity=node_affinity.added_affinity,
        default_constraints=spread.default_constraints if spread.defaulting_type == "List" else None,
        hard_pod_affinity_weight=pod_affinity.hard_pod_affinity_weight,
        ignore_preferred_terms_of_existing_pods=pod_affinity.ignore_preferred_terms_of_existing_pods,
        not_reproduced=tuple(phrase for phrase, _ in gaps),
        scores_reproduced=not any(scores for _, scores in gaps),
    )


# Each of these yields a phrase, and whether the thing that it names may score nodes.


def _unknown_plugins(entry: ProfileEntry) -> Iterator[tuple[str, bool]]:
    points: dict[str, list[str]] = {}
    for point, listed in entry.plugins.items():
        for plugin in listed.enabled:
            if plugin.name not in KNOWN_PLUGINS or point == "permit":
                points.setdefault(plugin.name, []).append(point)
    for name, where in points.items():
        # The file does not say which extension points a multiPoint plugin has.
        yield f"the plugin {name!r} ({', '.join(where)})", entry.runs(name, "score", by_default=False)
    for name in _SCORERS:
        if entry.runs(name, "score") and entry.weight(name) < 0:
            yield f"the negative weight of {name}", True


def _unknown_arguments(entry: ProfileEntry) -> Iterator[tuple[str, bool]]:
    for name in sorted(DEFAULT_PLUGINS):
        if not any(entry.at(point).runs(name, point == "multiPoint") for point in file.EXTENSION_POINTS):
            continue
        shape = file.PLUGIN_ARGS.get(name)
        known = {field.encode_name for field in msgspec.structs.fields(shape)} if shape else set()
        scores = name in (*_SCORERS, "VolumeBinding", "DynamicResources") and entry.runs(name, "score")
        for key in entry.args(name):
            if key not in known and key not in file.HEADER:
                yield f"the argument {key!r} of {name}", scores


def _gaps_in_calls(ours: Sequence[Extender]) -> Iterator[tuple[str, bool]]:
    if any(each.managed_resources for each in ours):
        yield "managedResources in eqclass's own entry", False
    verbs = [each.filter_verb for each in ours]
    if any(each.ignorable and each.places for each in ours) and verbs != ["place", "batch"]:
        # If eqclass died in a held call, the scheduler would go on with an offer from before the batch.
        yield "an ignorable `place` entry with no `batch` entry after it", False
