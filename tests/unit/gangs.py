"""What the tests of gangs and checks share."""

import msgspec

from devkit.builders import node
from extender.model.config import Config

GPU = "nvidia.com/gpu"


def config(**sections):
    return msgspec.convert({"apiVersion": "eqclass.extender/v1", "kind": "Config", **sections}, Config)


async def outcome(world, pod, offered=None):
    """The node, or the one reason that every offered node was given."""
    result = await world.place(pod, offered)
    if result.nodes:
        return result.nodes[0]
    (reason,) = set((result.failed | result.unresolvable).values())
    return reason


def bound_to(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


async def run_whole(world, pods):
    """Place each pod, and confirm it as the watch would."""
    nodes = [await outcome(world, each) for each in pods]
    assert set(nodes) <= set(world.node_names), nodes
    world.put(*map(bound_to, pods, nodes))
    return nodes


async def states(world):
    return {each.name: each.state for each in await world.engine.gangs.listing.list_gangs()}


async def reason(world, name="g"):
    return {each.name: each.waiting_for for each in await world.engine.gangs.listing.list_gangs()}[name]


def slots(count, pods=1):
    return [node(f"n{index}", pods=pods) for index in range(count)]


def held(world, pods):
    """The nodes on which room is held for them, sorted."""
    found = (world.engine.cluster.ledger.get(each["metadata"]["uid"]) for each in pods)
    return sorted(each.node for each in found if each)


async def written(world, method, seconds=0.0):
    """The names of the pods that got that write, sorted."""
    return sorted(write[1] for write in await world.advance(seconds) if write[0] == method)
