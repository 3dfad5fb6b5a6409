"""A delegate that hangs for one class, under the real scheduler, which waits for each call."""

import json
import time

from devkit.builders import pod
from examples.inventory.service import PRODUCT, Inventory
from tests.e2e.scenery import nodes


class Hanging(Inventory):
    hung = 0

    def filter(self, arguments):
        if PRODUCT in arguments["Pod"]["metadata"].get("labels", {}):
            self.hung += 1
            time.sleep(2)
        return super().filter(arguments)


def test_the_pods_behind_do_not_wait_for_a_timeout_per_pod(rig, tmp_path):
    with Hanging() as delegate:
        config = {"apiVersion": "eqclass.extender/v1", "kind": "Config"}
        path = tmp_path / "config.json"
        path.write_text(json.dumps(config | {"delegates": [delegate.delegate | {"timeout": "1s"}]}))
        rig.start(nodes(2), "assist", serve=["--config", str(path)])

        rig.api.create_many(pod(f"stuck{index}", labels={PRODUCT: "cad"}) for index in range(10))
        rig.api.create_many(pod(f"plain{index}") for index in range(20))

        assert set(rig.bound(20)) == {f"plain{index}" for index in range(20)}
        # One, unless the machine is so slow that a pause has ended. Without pauses it is ten.
        assert 1 <= delegate.hung <= 3
