"""Which pods would have to leave for a whole gang to fit: the cheapest, and none that it can do without."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from extender.cache.cache import Cache
from extender.cluster.arrays import Integers, Mask, Rows
from extender.cluster.ledger import Occupant
from extender.gangs import planner, topology
from extender.gangs.blockers import Blockers, Costs, worth_a_look
from extender.gangs.planner import Attempt
from extender.gangs.quorum import Quorum
from extender.gangs.roles import Role, most_copies
from extender.solver.view import View

# Domains are compared by the cheapest of at most so many levels at which they have room.
_LEVELS_COMPARED = 16
_MOST_ROOM_COMPARED = 2**15


def find_room(
    cache: Cache,
    quorum: Quorum,
    roles: list[Role],
    may_leave: Callable[[list[Occupant]], list[Occupant]],
    costs: Costs,
    closed: Collection[str] = (),
) -> Attempt | None:
    """A plan with its victims, chosen from the bound pods that `may_leave` keeps. It changes nothing."""
    cluster, view = cache.cluster, planner.view_for(cache, quorum)
    usable = cluster.nodes.alive.copy()
    usable[cluster.nodes.rows(list(closed))] = False
    roles = [replace(role, permitted=role.permitted & usable & _could_take(view, role)) for role in roles]
    names = cluster.nodes.names_of(np.flatnonzero(np.any([role.permitted for role in roles], axis=0)))
    if not (pods := may_leave(worth_a_look(view, roles, names))):
        return None
    blockers = Blockers(view, roles, pods, costs)
    copies = [blockers.most_copies(view, role, blockers.top_level) for role in roles]
    if (
        sum(min(len(role.members), each.sum()) for role, each in zip(roles, copies, strict=True))
        < quorum.wanted
    ):
        return None
    roles = [replace(role, permitted=each > 0) for role, each in zip(roles, copies, strict=True)]
    search = _Search(cache, blockers, list(planner.hints_of(quorum).values()))
    found = topology.within_domains(
        cache, topology.without_preferences(quorum), roles, search.run, search.rank
    )
    return None if isinstance(found, str) else found


def _could_take(view: View, role: Role) -> Mask:
    return view.verdicts(view.key_of(role.pod)).fits_but_for(lambda each: each.depends_on_pods)


class _Search:
    """Takes one pod at a time off every node and places what then fits. Then it puts back all it can."""

    def __init__(self, cache: Cache, blockers: Blockers, held: list[str]) -> None:
        self._cache, self._blockers, self._nodes = cache, blockers, cache.cluster.nodes
        self._held = np.zeros(self._nodes.capacity, np.int64)
        self._held[self._nodes.rows(held)] = 1

    def rank(self, view: View, roles: list[Role], domain_of: Rows, needed: int) -> list[int]:
        """By the level of the pods that must leave, then by how much is free already."""
        blockers = self._blockers
        free, _ = topology.seats(roles, [most_copies(view, role.pod) for role in roles], domain_of)
        ranked: dict[int, None] = {}
        for level in np.unique(np.linspace(0, blockers.top_level, _LEVELS_COMPARED).round()).tolist():
            copies = [blockers.most_copies(view, role, int(level)) for role in roles]
            enough = np.flatnonzero(topology.seats(roles, copies, domain_of)[0] >= needed)
            inside = domain_of[blockers.rows[blockers.levels <= level]]
            crowd = np.bincount(inside, minlength=len(free))
            ranked |= dict.fromkeys(enough[np.lexsort((crowd[enough], -free[enough]))].tolist())
        return list(ranked)

    def run(self, quorum: Quorum, roles: list[Role]) -> Attempt:
        blockers = self._blockers
        attempt = Attempt(planner.view_for(self._cache, quorum), quorum, {}, packing=True)
        roles = attempt.in_order(self._cache, roles)
        gone, opened_in = self._take_off(attempt, roles)
        if not attempt.fits:
            # Placing the members as room appeared may have been the mistake.
            attempt = planner.search(self._cache, quorum, roles, {}, blockers.at(np.flatnonzero(gone)))
            if not attempt.fits:
                return attempt
        best = self._trimmed(attempt, quorum, roles, gone)
        victims = np.isin([id(each) for each in blockers.pods], [id(each) for each in best.victims])
        last_opened = opened_in[blockers.rows[victims]]
        if best.fits and len(np.unique(last_opened)) > 1:
            # The nodes that were needed last may have room for those that made victims elsewhere.
            again = Attempt(planner.view_for(self._cache, quorum, best.victims), quorum, {}, packing=True)
            again.fill_order = np.full(self._nodes.capacity, last_opened.max() + 1)
            again.fill_order[blockers.rows[victims]] = last_opened
            if again.run(roles) and set(again.plan.values()) != set(best.plan.values()):
                again = self._trimmed(again, quorum, roles, victims)
                best = again if again.fits and len(again.victims) < len(best.victims) else best
        return best

    def _take_off(self, attempt: Attempt, roles: list[Role]) -> tuple[Mask, Integers]:
        """Returns who is gone, and by row the round in which the node got its first member."""
        blockers, view = self._blockers, attempt.view
        gone = np.zeros(len(blockers.pods), np.bool_)
        opened_in, rank = np.zeros((2, self._nodes.capacity), np.int64)
        for number in range(1, len(gone) + 2):
            room = np.minimum(
                np.sum([most_copies(view, role.pod) for role in roles], axis=0), _MOST_ROOM_COMPARED - 1
            )
            # A node that is held already goes first, or the wait would start again and again.
            attempt.fill_order = ((self._held * _MOST_ROOM_COMPARED + room) << 32) - rank
            attempt.run(roles)
            used = self._nodes.rows(list(attempt.plan.values()))
            opened_in[used[opened_in[used] == 0]] = number
            helpful = np.zeros_like(gone)
            for role in () if attempt.fits else attempt.stuck:
                helpful |= blockers.in_the_way(view, role) & ~gone
            if not helpful.any():
                break
            helpful &= blockers.levels == blockers.levels[helpful].min()
            leaving = blockers.one_per_node(helpful, cheapest=True)
            view.remove(*blockers.at(leaving))
            gone[leaving], rank[blockers.rows[leaving]] = True, blockers.ranks[leaving]
        return gone, opened_in

    def _trimmed(self, attempt: Attempt, quorum: Quorum, roles: list[Role], gone: Mask) -> Attempt:
        """The same plan, checked from the start, with only the victims that it needs."""
        blockers = self._blockers
        beside_members = gone & np.isin(blockers.rows, self._nodes.rows(list(attempt.plan.values())))
        # The quick way misjudges some rules that span nodes, and then all on the members' nodes must go.
        for needed in (self._still_needed(attempt, roles, beside_members), beside_members):
            victims = blockers.at(np.flatnonzero(needed))
            checked = Attempt(planner.view_for(self._cache, quorum, victims), quorum, attempt.plan)
            checked.victims = victims
            if checked.run(roles):
                break
        return checked

    def _still_needed(self, attempt: Attempt, roles: list[Role], gone: Mask) -> Mask:
        """Puts back one pod on every node at a time, the dearest first, unless a filter then objects."""
        blockers, view, needed, untried = self._blockers, attempt.view, gone.copy(), gone.copy()
        rows = [
            np.unique(self._nodes.rows([attempt.plan[each] for each in role.members if each in attempt.plan]))
            for role in roles
        ]
        before = list(_objections(view, roles, rows))
        while untried.any():
            back = blockers.one_per_node(untried, cheapest=False)
            view.restore(*blockers.at(back))
            spoilt = [
                own[now & ~was]
                for (own, was), (_, now) in zip(before, _objections(view, roles, rows), strict=False)
            ]
            must_go = np.isin(blockers.rows[back], np.concatenate(spoilt))
            view.remove(*blockers.at(back[must_go]))
            untried[back], needed[back] = False, must_go
        return needed


def _objections(view: View, roles: list[Role], rows: list[Rows]) -> Iterator[tuple[Rows, Mask]]:
    """For each role and filter: the role's rows, and on which of them its last member would be refused."""
    for role, own in zip(roles, rows, strict=True):
        if len(own):
            pod = msgspec.structs.replace(role.pod, demand=role.pod.demand.with_volumes(None))
            key = view.key_of(role.pod)
            view.add(pod, own, np.full(len(own), -1))
            refused = [each.codes[own] != 0 for each in view.verdicts(key).results]
            view.add(pod, own, np.full(len(own), 1))
            yield from ((own, each) for each in refused)
