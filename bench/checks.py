"""python -m bench.checks: from a pod's last check turning Ready to its bind, on an idle queue."""

import statistics
import time

from devkit import ControlPlane, start_stack, wait_for
from devkit import builders as b

NODES, TRIALS, GANG_SIZE = 1000, 15, 8
CONFIG = "{apiVersion: eqclass.extender/v1, kind: Config, checks: [{name: budget}]}"


def seconds_to_bind(plane: ControlPlane, stack, pods: list[dict], whom: dict) -> float:
    api = plane.api
    api.create_many(pods)
    wait_for(lambda: stack.eqclass.admin("/v1/stats")["refusedPods"] == len(pods), what="the refusals")
    time.sleep(2)
    started = time.monotonic()
    stack.eqclass.admin("/v1/check", {"check": "budget", "state": "Ready", **whom})
    wait_for(lambda: len(api.placements()) == len(pods), what="the binds", interval=0.01)
    elapsed = time.monotonic() - started
    api.wipe("Pod")
    wait_for(lambda: not stack.eqclass.admin("/v1/stats")["boundPods"], what="the deletions")
    return elapsed


def main() -> None:
    with ControlPlane() as plane:
        plane.api.create_many(b.node(f"n{index}") for index in range(NODES))
        config = plane.new_file("config.yaml")
        config.write_text(CONFIG)
        stack = start_stack(plane, "place", ["--config", config])
        cases = {
            "a pod": ([b.pod("p")], {"pod": "p"}),
            f"a gang of {GANG_SIZE}": (b.members("g", GANG_SIZE), {"gang": "g"}),
        }
        for name, case in cases.items():
            times = [seconds_to_bind(plane, stack, *case) for _ in range(TRIALS)]
            print(f"{name}: median {statistics.median(times):.2f} s, slowest of {TRIALS} {max(times):.2f} s")


if __name__ == "__main__":
    main()
