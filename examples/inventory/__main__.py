"""A pod waits until the inventory changes. Run it with `.venv/bin/python -m examples.inventory`."""

import json
import sys
import time

from devkit import Api, ControlPlane, start_stack, wait_for
from devkit.builders import node, pod
from examples.inventory.service import PRODUCT, Inventory
from extender.client import Client

NODES = 20
CHOSEN = "node-7"


def run(plane: ControlPlane) -> None:
    api = plane.api
    api.create_many(node(f"node-{index}") for index in range(NODES))
    with Inventory() as inventory:
        config = {"apiVersion": "eqclass.extender/v1", "kind": "Config", "delegates": [inventory.delegate]}
        path = plane.new_file("eqclass.json")
        path.write_text(json.dumps(config))
        stack = start_stack(plane, "place", ["--config", path])

        api.create(pod("render", labels={PRODUCT: "cad"}))
        print("The pod waits:", wait_for(lambda: refusal(api), what="the pod to be refused"))
        asked = inventory.asked.total()
        print(f"The inventory was asked about {asked} nodes.")

        print(f"The inventory installs cad on {CHOSEN} and calls Invalidate.")
        with Client(stack.eqclass.grpc_address) as eqclass:
            start = time.monotonic()
            inventory.install("cad", CHOSEN, eqclass)
        placed = wait_for(api.placements, what="the pod to be bound", interval=0.01)
        print(f"The pod was bound to {placed['render']} {time.monotonic() - start:.2f} s later.")
        print(f"The inventory was asked about {inventory.asked.total() - asked} more.")


def refusal(api: Api) -> str:
    conditions = api.get("Pod", "render")["status"].get("conditions", [])
    return "".join(each["message"] for each in conditions if each.get("reason") == "Unschedulable")


if __name__ == "__main__":
    print(f"Starting Kubernetes on loopback with {NODES} nodes ...", flush=True)
    try:
        with ControlPlane() as control_plane:
            run(control_plane)
    except KeyboardInterrupt:
        sys.exit(130)
