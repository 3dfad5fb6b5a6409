"""What the tests of gangs and checks share."""

import msgspec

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
