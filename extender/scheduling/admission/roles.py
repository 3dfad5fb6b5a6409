"""A gang's members by role, and bounds on how many of them fit that are much cheaper than a plan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from extender.cache.identity import ClassKey
from extender.cluster.arrays import Integers, Mask
from extender.cluster.columns import ABSENT
from extender.cluster.lookalikes import selectable_labels
from extender.model.affinity import Term
from extender.model.gangs import role_of
from extender.model.placement import spreads
from extender.model.pod import Pod
from extender.model.selectors import matches
from extender.scheduling.admission.rulings import Permission
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending


@dataclass(eq=False)
class Role:
    """Members of one class and one role name."""

    name: str
    permitted: Mask
    rule_reasons: list[tuple[str, int]]
    members: list[Pending] = field(default_factory=list)

    @property
    def pod(self) -> Pod:
        return self.members[0].pod


def roles_of(
    context: Context, members: list[Pending], ask_rules: Callable[[Pod, ClassKey], Permission]
) -> list[Role]:
    roles: dict[tuple[ClassKey, str], Role] = {}
    for state in members:
        identity = context.cache.key_of(state.pod), role_of(state.pod)
        role = roles.get(identity)
        if role is None:
            role = roles[identity] = Role(identity[1], *ask_rules(state.pod, identity[0]))
        role.members.append(state)
    return list(roles.values())


def copies(context: Context, pod: Pod, usable: Mask) -> Integers:
    """By row: for how many such pods the node has the resources."""
    allocatable, used = context.nodes.allocatable, context.nodes.used
    requests = (("pods", 1), *pod.demand.amounts)
    each = [(allocatable[name] - used[name]) // amount for name, amount in requests if amount]
    counts: Integers = np.maximum(np.minimum.reduce(each), 0) * usable
    return counts


def most_copies(context: Context, pod: Pod) -> Integers:
    """By row: no plan can put more there, since placing a pod opens no node to the filters counted."""
    bypass = context.opt_outs.check(pod.metadata)
    return copies(context, pod, context.classes.peek(context.cache.key_of(pod), bypass=bypass).offerable())


def confinements(context: Context, roles: list[Role], wanted: int) -> Iterator[list[Role]]:
    """If members must be near each other: the roles, confined to one domain after another, roomiest first."""
    term = next((term for role in roles for term in role.pod.terms.affinity if _selected(term, roles)), None)
    if term is None:
        return
    tied = {*_selected(term, roles), *(role for role in roles if term in role.pod.terms.affinity)}
    domain_of = context.nodes.labels.column(term.topology_key).ids
    room = {role: np.bincount(domain_of, most_copies(context, role.pod) * role.permitted) for role in tied}
    fitting = np.sum([np.minimum(room[role], len(role.members)) for role in tied], axis=0)
    wanted -= sum(len(role.members) for role in roles if role not in tied)
    ranked = np.lexsort((-np.sum(list(room.values()), axis=0), -fitting))
    for place, domain in enumerate(ranked[ranked != ABSENT].tolist()):
        # The roomiest is tried in any case, since it tells best what is short.
        if place and fitting[domain] < wanted:
            return
        within = domain_of == domain
        yield [replace(role, permitted=role.permitted & within) if role in tied else role for role in roles]


def unsettling(roles: list[Role]) -> set[Role]:
    """Those that another role's spread counts, and that have none of their own.

    Planned after that role, they would leave it no valid node if the scheduler took them first.
    """
    own = {role: spreads(role.pod, "DoNotSchedule") for role in roles}
    selectors = {each.counted for constraints in own.values() for each in constraints}
    return {
        role
        for role in roles
        if not own[role] and any(matches(each, selectable_labels(role.pod)) for each in selectors)
    }


def _selected(term: Term, roles: list[Role]) -> list[Role]:
    return [role for role in roles if matches(term.selector, selectable_labels(role.pod))]
