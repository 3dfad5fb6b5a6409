"""`scheduler-config --all-filters`, where nothing but eqclass keeps a pod off the wrong node."""

import time

from devkit.builders import node, pod, taint
from tests.e2e.rig import QUIET_SECONDS
from tests.e2e.scenery import HIGH


def test_eqclass_alone_enforces_the_node_local_filters(rig):
    rare = {"rare": "yes"}
    closed = [
        node("tainted", labels=rare, taints=[taint("k")]),
        node("cordoned", labels=rare, unschedulable=True),
    ]
    rig.start(
        [*(node(f"n{i}") for i in range(250)), node("open", labels=rare), *closed], config=["--all-filters"]
    )

    assert rig.place(pod("first", cpu="5", node_selector=rare)) == "open"
    rig.restart_counts()
    assert "Insufficient cpu" in rig.refuse(pod("second", cpu="5", node_selector=rare, priority=HIGH))
    time.sleep(QUIET_SECONDS)
    assert rig.attempts() <= 3
    assert rig.staying() == {"first", "second"}

    rig.api.delete("Pod", "first")
    assert rig.node_of("second") == "open"
