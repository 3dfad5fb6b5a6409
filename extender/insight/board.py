"""One shape's private copy of the cluster, on which replicas of it and of other shapes are placed."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from extender.cluster.arrays import Integers, Mask
from extender.cluster.columns import ABSENT
from extender.insight.packing import Dealt, Quota, deal, deal_freely
from extender.insight.question import Question
from extender.insight.site import Site
from extender.insight.survey import CROWDING, Kind, Obstacle, Survey
from extender.insight.topology import Batch, Counts, Topology
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.model.requests import ANY_IP, HostPort
from extender.predicates.base import Codes
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.predicates.node_ports import NodePorts
from extender.predicates.node_resources import NodeResourcesFit
from extender.predicates.topology_spread import PodTopologySpread


class Board:
    """Build it inside one attempt of `Question.decide`. After that it reads nothing that changes."""

    def __init__(self, question: Question, site: Site, others: Sequence[Pod]) -> None:
        site.locate()
        self.survey = survey = Survey(question, site)
        survey.ask_rules(survey.fits(CROWDING))
        self.order_dependent = False
        self._pod = question.pod
        self._topology = Topology(survey, others)
        self.may_open_up = bool(self._topology.skews or self._topology.near)
        """Whether the replicas of another shape could make room for more of this one."""
        self._deleted = ~site.gather(lambda part: part.nodes.alive)
        self._port_taken = ~survey.passing(each for each in survey.obstacles if each.kind is NodePorts)

    def add(self, batch: Batch) -> None:
        for name, amount in (("pods", 1), *batch.pod.demand.amounts):
            if name in self.survey.free:
                self.survey.free[name] -= batch.replicas * amount
        if any(_clash(*pair) for pair in product(self._pod.demand.ports, batch.pod.demand.ports)):
            self._port_taken |= batch.replicas > 0
        self._topology.add(batch)

    async def place(self, wanted: int, budget: int, pace: Pace) -> Dealt:
        """Where up to so many more would go. They count once they are added to every board."""
        topology, pod = self._topology, self._pod
        # A spread that counts the replicas opens up as they are placed. All else only closes.
        moving = [skew for skew in topology.skews if skew.counts.includes(pod)]
        fixed = [skew for skew in topology.skews if not skew.counts.includes(pod)]
        room = self._room(wanted) * ((topology.spread_codes(fixed) | topology.affinity_codes()) == 0)
        quotas = [Quota(skew.counts, skew) for skew in moving]
        for skew in moving:
            room[skew.counts.domain_of == ABSENT] = 0
        apart = {counts.key: counts for counts, _ in topology.away if counts.includes(pod)}
        for counts in apart.values():
            if not _limit_each_node(room, counts):
                quotas.append(Quota(counts))
        if topology.starts_a_group():
            return await self._start_a_group(room, wanted, quotas, budget, pace)
        self.order_dependent |= len(quotas) > 1 and bool(room.any())
        return await _deal(room, wanted, quotas, budget, pace)

    def obstacles(self) -> list[Obstacle]:
        """What the predicates would say of one more replica."""
        survey, topology = self.survey, self._topology
        short = np.zeros(len(self._deleted), np.uint64)
        for bit, (name, need) in enumerate(survey.requests.items()):
            short[survey.free[name] < need] |= np.uint64(1 << min(bit, 63))
        now: dict[Kind | None, Codes] = {
            NodePorts: self._port_taken.view(np.uint8),
            NodeResourcesFit: short,
            PodTopologySpread: topology.spread_codes(topology.skews),
        }
        # Another shape's anti-affinity counts even where the class has no such predicate.
        affinity = Obstacle(
            InterPodAffinity.name,
            InterPodAffinity,
            topology.affinity_codes(),
            lambda code: InterPodAffinity.messages[code - 1],
        )
        return [
            Obstacle("eqclass", None, self._deleted.view(np.uint8), lambda _: "node(s) were just deleted"),
            *(
                each._replace(codes=now.get(each.kind, each.codes))
                for each in survey.obstacles
                if each.kind not in (None, InterPodAffinity)
            ),
            affinity,
            *(each for each in survey.obstacles if each.kind is None),
        ]

    def _room(self, most: int) -> Integers:
        """How many each node would take if there were no other nodes to consider."""
        survey = self.survey
        room: Integers = np.min([survey.free[name] // need for name, need in survey.requests.items()], 0)
        usable = survey.fits(CROWDING) & ~self._deleted & ~self._port_taken
        return np.where(usable, room.clip(0, 1 if self._pod.demand.ports else most), 0)

    async def _start_a_group(
        self, room: Integers, wanted: int, quotas: list[Quota], budget: int, pace: Pace
    ) -> Dealt:
        """The replicas all share the first one's domains. It is taken to go where there is most room."""
        topology = self._topology
        domains = np.array([counts.domain_of for counts in topology.near[0]])
        group_of = np.unique(domains, axis=1, return_inverse=True)[1].ravel()
        starts = (room > 0) & (topology.spread_codes(topology.skews) == 0)
        if not starts.any():
            return Dealt(room * 0, 0)
        self.order_dependent |= len(quotas) > 1 or len(np.unique(group_of[starts])) > 1
        best = group_of[(np.bincount(group_of, room)[group_of] * starts).argmax()]
        return await _deal(room * (group_of == best), wanted, quotas, budget, pace)


async def _deal(room: Integers, wanted: int, quotas: list[Quota], budget: int, pace: Pace) -> Dealt:
    return await deal(room, wanted, quotas, budget, pace) if quotas else Dealt(deal_freely(room, wanted), 0)


def _limit_each_node(room: Integers, apart: Counts) -> bool:
    """Anti-affinity by a label that no two nodes share, such as the hostname, is just a lack of room."""
    labelled: Mask = (room > 0) & (apart.domain_of != ABSENT)
    if np.bincount(apart.domain_of[labelled]).max(initial=0) > 1:
        return False
    room[labelled] = 1
    return True


def _clash(one: HostPort, other: HostPort) -> bool:
    same_address = one.ip == other.ip or ANY_IP in (one.ip, other.ip)
    return same_address and (one.protocol, one.port) == (other.protocol, other.port)
