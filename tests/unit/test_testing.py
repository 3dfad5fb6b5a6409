"""The check that plugin authors run passes right plugins and catches wrong ones."""

import pytest

from devkit import builders as b
from extender.testing import check_plugin
from tests.unit.test_plugins import WRONG, Async, EmptyNode, PerNode, Vectorised, having, node, pod

NODES = [node("n1", "gold"), node("n2", "tin")]


@pytest.mark.parametrize("plugin", [PerNode, Vectorised, Async])
def test_a_right_plugin_passes_and_its_last_answers_are_returned(plugin):
    changes = [node("n2", "gold"), node("n3", "tin"), {"type": "DELETED", "object": NODES[0]}]
    refusals = check_plugin(
        plugin, nodes=NODES, pods=[pod("a"), pod("b", "tin"), b.pod("c")], changes=changes
    )
    assert refusals == {"a": {"n3": WRONG}, "b": {"n2": WRONG}, "c": {}}


def test_it_catches_reading_used_resources_without_saying_so():
    scene = {"nodes": NODES, "pods": [pod()], "changes": [b.pod("arrival", node="n2")]}
    assert check_plugin(EmptyNode, **scene) == {"p": {"n2": "node(s) were in use"}}
    message = r"changes\[0\] \(Pod arrival .*'p' on the node 'n2'.*'passes'.*were in use.*depends_on_pods"
    with pytest.raises(AssertionError, match=message):
        check_plugin(having(EmptyNode, depends_on_pods=False), **scene)


def test_it_catches_reading_more_of_the_pod_than_the_fragment():
    class Smuggler(PerNode):
        @classmethod
        def fragment_of(cls, pod, cluster):
            cls.tier = pod.metadata.labels["tier"]
            return True

        def check(self, node):
            return None if node.labels["tier"] == self.tier else WRONG

    with pytest.raises(AssertionError, match="Smuggler, at the start, for the pod 'b'"):
        check_plugin(Smuggler, nodes=NODES, pods=[pod("a"), pod("b", "tin")])


@pytest.mark.parametrize(
    ("plugin", "message"), [(PerNode, r"failed on the nodes \['bare'\]"), (Async, "KeyError")]
)
def test_a_plugin_that_raises_does_not_pass(plugin, message):
    with pytest.raises(AssertionError, match=message):
        check_plugin(plugin, nodes=[*NODES, b.node("bare")], pods=[pod()])


@pytest.mark.parametrize(
    ("scene", "message"), [({"pods": []}, "nothing to check"), ({"changes": [{}]}, "`kind`")]
)
def test_a_scene_that_makes_no_sense_is_refused(scene, message):
    with pytest.raises(ValueError, match=message):
        check_plugin(PerNode, **{"nodes": NODES, "pods": [pod()]} | scene)
