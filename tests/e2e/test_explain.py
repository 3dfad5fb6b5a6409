"""explain against what the real scheduler says and does."""

import json

import yaml

from devkit.builders import HOSTNAME, node, pod, taint
from devkit.eqclass import run_eqclass


def test_every_source_gives_the_schedulers_reasons_and_the_cure_works(rig, tmp_path):
    nodes = [
        node("n1", cpu=2),
        node("n2", cpu=2),
        node("gpu", taints=[taint("gpu")]),
        node("old", unschedulable=True),
    ]
    rig.start([*nodes, pod("r1", cpu="300m", node="n1"), pod("r2", cpu=1, node="n2")])
    message = rig.refuse(pod("web", cpu=2))
    rig.wait(lambda: rig.stats()["pendingPods"] == 1, "eqclass to see the pod")

    context = yaml.safe_load(rig.plane.kubeconfig.read_text())["current-context"]
    cluster = ["--kubeconfig", rig.plane.kubeconfig, "--context", context]
    run_eqclass("snapshot", tmp_path / "saved.json", *cluster)
    served, direct, saved = (
        json.loads(run_eqclass("explain", "-A", "-o", "json", *source))
        for source in (["--admin", rig.eqclass.admin_url], cluster, ["--snapshot", tmp_path / "saved.json"])
    )
    assert served == direct == saved

    answer = served["classes"][0]["explanation"]
    assert (answer["verdict"], sum(each["nodes"] for each in answer["reasons"])) == ("fragmented", 4)
    for each in answer["reasons"]:
        assert f"{each['nodes']} {each['reason'].removesuffix('(s)')}" in message
    assert answer["nearestMisses"][0]["blockers"][0]["detail"] == "lacks 300m cpu"
    assert "lower the cpu request from 2 to 1700m" in [each["change"] for each in answer["changes"]]
    assert rig.place(pod("smaller", cpu="1700m")) == "n1"

    assert rig.place(pod("tiny", node_selector={HOSTNAME: "n2"})) == "n2"
    rig.wait_until_nothing_is_held()
    said = run_eqclass("explain", "tiny", "--admin", rig.eqclass.admin_url)
    assert "It is already bound to n2. eqclass chose that node." in said
