"""A gang's members by role, and bounds on how many of them fit that are much cheaper than a plan."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cluster.arrays import Integers, Mask
from extender.cluster.columns import ABSENT
from extender.cluster.lookalikes import selectable_labels
from extender.gangs.member_rules import Permission
from extender.model.affinity import Term
from extender.model.gangs import role_of
from extender.model.pod import Pod
from extender.model.selectors import matches
from extender.model.topology import pod_set_of
from extender.pods.pending import PendingPod
from extender.predicates.base import UNLIMITED
from extender.predicates.topology_spread import PodTopologySpread
from extender.solver.demands import likenesses
from extender.solver.view import View


@dataclass(eq=False)
class Role:
    """Members that are alike to a plan, and have one role name."""

    name: str
    pod_set: str
    fresh: bool
    permitted: Mask
    rule_reasons: list[tuple[str, int]]
    members: list[PendingPod] = field(default_factory=list)

    @property
    def pod(self) -> Pod:
        return self.members[0].pod


def roles_of(
    cache: Cache, members: list[PendingPod], ask_rules: Callable[[Pod, ClassKey], Permission]
) -> list[Role]:
    roles: dict[Hashable, Role] = {}
    for state, likeness in zip(members, likenesses(View(cache), [each.pod for each in members]), strict=True):
        pod, fresh = state.pod, cache.opt_outs.check(state.pod.metadata)
        # The rules may say something else about each member that opted out.
        identity = (
            likeness,
            role_of(pod),
            pod_set_of(pod),
            fresh,
            pod.uid if fresh and cache.rules.by_name else "",
        )
        if identity not in roles:
            roles[identity] = Role(identity[1], identity[2], fresh, *ask_rules(pod, cache.key_of(pod)))
        roles[identity].members.append(state)
    return list(roles.values())


def most_copies(view: View, pod: Pod) -> Integers:
    """By row: no plan can put more there, since placing a pod opens no node to the filters counted."""
    verdicts = view.verdicts(view.key_of(pod))
    rows = np.flatnonzero(usable := verdicts.offerable())
    copies: Integers = usable * UNLIMITED
    for result in verdicts.results:
        copies[rows] = np.minimum(copies[rows], result.predicate.copies(rows))
    return copies


def confinements(view: View, roles: list[Role], wanted: int) -> Iterator[list[Role]]:
    """If members must be near each other: the roles, confined to one domain after another, roomiest first."""
    term = next((term for role in roles for term in role.pod.terms.affinity if _selected(term, roles)), None)
    if term is None:
        return
    tied = {*_selected(term, roles), *(role for role in roles if term in role.pod.terms.affinity)}
    domain_of = view.cluster.nodes.labels.column(term.topology_key).ids
    room = {role: np.bincount(domain_of, most_copies(view, role.pod) * role.permitted) for role in tied}
    fitting = np.sum([np.minimum(room[role], len(role.members)) for role in tied], axis=0)
    wanted -= sum(len(role.members) for role in roles if role not in tied)
    ranked = np.lexsort((-np.sum(list(room.values()), axis=0), -fitting))
    for place, domain in enumerate(ranked[ranked != ABSENT].tolist()):
        # The roomiest is tried in any case, since it tells best what is short.
        if place and fitting[domain] < wanted:
            return
        within = domain_of == domain
        yield [replace(role, permitted=role.permitted & within) if role in tied else role for role in roles]


def counted_by_others(cache: Cache, roles: list[Role]) -> set[Role]:
    """Those that another role's spread counts, and that have none of their own.

    Planned after that role, they would leave it no valid node if the scheduler took them first.
    """
    own = {role: PodTopologySpread.fragment_of(role.pod, cache.cluster) or () for role in roles}
    selectors = {each.counted for constraints in own.values() for each in constraints}
    return {
        role
        for role in roles
        if not own[role] and any(matches(each, selectable_labels(role.pod)) for each in selectors)
    }


def _selected(term: Term, roles: list[Role]) -> list[Role]:
    return [role for role in roles if matches(term.selector, selectable_labels(role.pod))]
