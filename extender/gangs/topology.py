"""Plans a gang within the domains that it asks for, such as one rack, and keeps later members there."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from extender.cache.cache import Cache
from extender.cluster.arrays import Integers, Mask, Rows
from extender.cluster.cluster import Cluster
from extender.cluster.columns import ABSENT
from extender.cluster.nodes import NodeTable
from extender.gangs import planner
from extender.gangs.gang import Gang
from extender.gangs.planner import Attempt
from extender.gangs.quorum import Quorum, Scope, scopes_of
from extender.gangs.roles import Role, most_copies
from extender.model.selectors import Requirement
from extender.model.topology import pod_set_of
from extender.solver.view import View

Search = Callable[[Quorum, list[Role]], Attempt]


class Ranking(Protocol):
    def __call__(self, view: View, roles: list[Role], domain_of: Rows, needed: int) -> list[int]:
        """The domains that may have room for so many members, best first. Else the one that comes closest."""


def plan(cache: Cache, quorum: Quorum, roles: list[Role]) -> Attempt | str:
    """A node for enough members, or what is short. It changes nothing."""
    hints = planner.hints_of(quorum)

    def search(part: Quorum, confined: list[Role]) -> Attempt:
        return planner.search(cache, part, confined, hints)

    found = within_domains(cache, quorum, roles, search, _tightest)
    if isinstance(found, str) and len(quorum.scopes) > 1 and any(each.preferred for each in quorum.scopes):
        # One pod set's preference may have taken the room that another needs.
        return within_domains(cache, without_preferences(quorum), roles, search, _tightest)
    return found


def without_preferences(quorum: Quorum) -> Quorum:
    return quorum._replace(scopes=[each._replace(preferred=()) for each in quorum.scopes if each.required])


def within_domains(
    cache: Cache, quorum: Quorum, roles: list[Role], search: Search, rank: Ranking
) -> Attempt | str:
    """Settles the domain of one pod set after another, each time searching for all that are settled."""
    scoped = [
        (each, [role for role in roles if each.pod_set in ("", role.pod_set)]) for each in quorum.scopes
    ]
    scoped = [(scope, tied) for scope, tied in scoped if tied]
    if not scoped:
        found = search(quorum, roles)
        return found if found.fits else found.shortage()
    nodes, hints, view = cache.cluster.nodes, planner.hints_of(quorum), planner.view_for(cache, quorum)
    settled, rest = list[Role](), roles
    for scope, tied in scoped:
        rest = [role for role in rest if role not in tied]
        others = rest if scope is scoped[-1][0] else []
        needed = max(1, quorum.wanted - _size(roles) + _size(tied))
        held = next((hints[each] for role in tied for each in role.members if each in hints), "")
        attempts = []
        for domain in _domains(view, nodes, scope, tied, needed, held, rank):
            confined = [*settled, *(replace(role, permitted=role.permitted & domain) for role in tied)]
            attempts.append(search(_part(quorum, roles, [*confined, *others]), [*confined, *others]))
            if attempts[-1].fits:
                break
        else:
            where = f" in one {' and '.join(scope.required)}" if scope.required else ""
            if not attempts:
                return f"no node has the label {' and '.join(scope.required)}"
            return max(reversed(attempts), key=lambda each: len(each.plan)).shortage(where)
        settled, view = confined, attempts[-1].view
    return attempts[-1]


def keep_in_domains(cluster: Cluster, gang: Gang, *, placed_singly: bool) -> None:
    """Tells the GangTopology filter where the pending members must go. A plan needs no such help."""
    selectors = {}
    for scope in scopes_of(gang, with_planned=True) if placed_singly else ():
        row = _anchor(cluster.nodes, scope.required, scope.anchors)
        columns = [(key, cluster.nodes.labels.column(key)) for key in scope.required]
        selectors[scope.pod_set] = tuple(
            Requirement(key, "In", (each.values[each.ids[row]] or "",))
            if row
            else Requirement(key, "Exists", ())
            for key, each in columns
        )
    for state in gang.pending if selectors or cluster.gang_domains else ():
        cluster.confine(state.pod.uid, selectors.get("") or selectors.get(pod_set_of(state.pod)))


def seats(roles: list[Role], copies: list[Integers], domain_of: Rows) -> tuple[Integers, Integers]:
    """By domain, given each role's copies by row: for how many members it may have room, and all its room."""
    room = [
        np.bincount(domain_of, each * role.permitted * (domain_of != ABSENT)).astype(np.int64)
        for role, each in zip(roles, copies, strict=True)
    ]
    members = [np.minimum(each, len(role.members)) for role, each in zip(roles, room, strict=True)]
    return np.sum(members, axis=0), np.sum(room, axis=0)


def _tightest(view: View, roles: list[Role], domain_of: Rows, needed: int) -> list[int]:
    """Room for the members beyond the minimum counts first, since they will have to follow."""
    members, room = seats(roles, [most_copies(view, role.pod) for role in roles], domain_of)
    ranked = np.lexsort((room, -members))
    ranked = ranked[np.isin(ranked, domain_of) & (ranked != ABSENT)]
    found: list[int] = ranked[members[ranked] >= needed].tolist() or ranked[:1].tolist()
    return found


def _domains(
    view: View, nodes: NodeTable, scope: Scope, roles: list[Role], needed: int, held: str, rank: Ranking
) -> Iterator[Mask]:
    """The sets of nodes to try, in order."""
    if scope.preferred:
        keys = (*scope.required, *scope.preferred)
        yield from _domains(
            view, nodes, scope._replace(required=keys, preferred=()), roles, needed, held, rank
        )
    if not scope.required:
        yield nodes.alive
        return
    domain_of = _domain_of(nodes, scope.required)
    if row := _anchor(nodes, scope.required, scope.anchors):
        yield domain_of == domain_of[row]
        return
    ranked = rank(view, roles, domain_of, needed)
    # The count of room ignores anti-affinity and spread, so after a miss it takes ever longer steps.
    tried = [
        *ranked[:1],
        *(ranked[2**step] for step in range(max(0, len(ranked) - 1).bit_length())),
        *ranked[-1:],
    ]
    if (own := domain_of.item(nodes.row(held))) in ranked:
        tried.insert(0, own)
    for domain in dict.fromkeys(tried):
        yield domain_of == domain


def _domain_of(nodes: NodeTable, keys: tuple[str, ...]) -> Rows:
    """By row, a number for the node's values of these labels. ABSENT if it lacks one."""
    domain_of = nodes.alive.astype(np.intp)
    for key in keys:
        ids = nodes.labels.column(key).ids
        pairs = np.where((domain_of != ABSENT) & (ids != ABSENT), domain_of * len(ids) + ids, ABSENT)
        domain_of = np.unique(pairs, return_inverse=True)[1]
    return domain_of


def _anchor(nodes: NodeTable, keys: tuple[str, ...], placed: list[str]) -> int:
    """The row of a node in the domain where most members are. 0 if there is none."""
    rows = nodes.rows(placed)
    domains = _domain_of(nodes, keys)[rows]
    if not domains.any():
        return 0
    return int(rows[domains == np.bincount(domains[domains != ABSENT]).argmax()][0])


def _part(quorum: Quorum, everyone: list[Role], roles: list[Role]) -> Quorum:
    """What the quorum needs of these roles, if all the others find room."""
    lacking = Counter[str]()
    for sign, some in ((1, everyone), (-1, roles)):
        for role in some:
            lacking[role.name] += sign * len(role.members)
    return quorum._replace(wanted=max(0, quorum.wanted - lacking.total()), by_role=quorum.by_role - lacking)


def _size(roles: list[Role]) -> int:
    return sum(len(role.members) for role in roles)
