import re

from examples.inventory.__main__ import CHOSEN, NODES, run


def test_the_waiting_pod_is_placed_after_one_more_question(cluster, capsys):
    run(cluster)

    printed = capsys.readouterr().out
    assert f"{NODES} node(s) didn't have cad installed (inventory)" in printed
    assert f"asked about {NODES} nodes" in printed
    assert re.search(rf"bound to {CHOSEN} \d+\.\d\d s later", printed)
    assert "asked about 1 more" in printed
