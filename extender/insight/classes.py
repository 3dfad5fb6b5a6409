"""Which classes there are, and what tells them apart."""

import re
from collections import defaultdict

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.insight.answers import ClassDiff, ClassList, Difference, OptOut, Split
from extender.insight.batching import not_batched
from extender.insight.census import Members, census, feasible_nodes, find_pod
from extender.insight.fields import Fields, fields_of
from extender.model.errors import BadInput
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.answers import ClassSummary
from extender.scheduling.engine import Engine

_ID_PREFIX = re.compile(r"[0-9a-f]{8,32}")


async def list_classes(engine: Engine) -> ClassList:
    pace, summaries, by_owner = Pace(), [], defaultdict[str, list[Members]](list)
    opted_out = defaultdict[str, list[str]](list)
    for members in await census(engine):
        for pod in members.pods:
            await pace()
            if source := await opted_out_by(engine.cache, pod):
                opted_out[source].append(pod.full_name)
        await pace()
        summaries.append(_summary(engine, members, await not_batched(engine, members, pace)))
        for owner in members.owners:
            by_owner[owner].append(members)
    splits = [await _split(owner, classes, pace) for owner, classes in by_owner.items() if len(classes) > 1]
    splits.sort(key=lambda each: (-each.classes, each.owner))
    return ClassList(summaries, splits, [OptOut(*each) for each in sorted(opted_out.items())])


async def opted_out_by(cache: Cache, pod: Pod) -> str:
    return cache.opt_outs.source(pod.metadata) if await cache.opt_outs.resolve(pod.metadata) else ""


def diff_classes(a: ClassKey, b: ClassKey) -> ClassDiff:
    left, right = fields_of(a), fields_of(b)
    pairs = (Difference(name, left.get(name, ""), right.get(name, "")) for name in left | right)
    return ClassDiff(a.id, b.id, [each for each in pairs if each.a != each.b])


def class_of_pod(engine: Engine, pod: Pod) -> ClassKey:
    engine.cluster.require_sync()
    return engine.cache.key_of(pod)


async def class_of_name(engine: Engine, full_name: str) -> ClassKey:
    found = await find_pod(engine, full_name)
    if not isinstance(found, Pod):
        raise BadInput(
            f"the pod {full_name!r} is bound, and eqclass keeps no spec of those: give its manifest"
        )
    return class_of_pod(engine, found)


async def class_of_id(engine: Engine, prefix: str) -> ClassKey:
    if not _ID_PREFIX.fullmatch(prefix):
        raise BadInput(f"{prefix[:64]!r} is not a class id: give 8 to 32 of its lower-case hex digits")
    found = [each for each in await census(engine, every_scheduler=True) if each.class_id.startswith(prefix)]
    if len(found) != 1:
        raise BadInput(f"{len(found) or 'no'} cached or pending classes have an id that starts with {prefix}")
    return found[0].key


def _summary(engine: Engine, members: Members, why_not_batched: list[str]) -> ClassSummary:
    entry = members.entry
    return ClassSummary(
        members.class_id,
        entry is not None,
        members.hits,
        feasible_nodes(engine.cache, members),
        [pod.full_name for pod in members.pods],
        sorted(members.owners),
        entry.pods if entry else 0,
        # One miss made the entry.
        entry.hits / (entry.hits + 1) if entry else None,
        members.batched,
        why_not_batched,
    )


async def _split(owner: str, classes: list[Members], pace: Pace) -> Split:
    first: Fields = fields_of(classes[0].key)
    differing: set[str] = set()
    for members in classes[1:]:
        await pace()
        differing.update(name for name, _ in first.items() ^ fields_of(members.key).items())
    return Split(owner, len(classes), sorted(differing))
