"""The installed `eqclass` command, run the way a user runs it."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from devkit.api import ApiError
from devkit.control_plane import ControlPlane
from devkit.process import Process, free_port

EQCLASS = Path(sys.executable).with_name("eqclass")


class Eqclass(Process):
    """`eqclass serve` on free ports: `url` for the scheduler, `admin_url` and `grpc_address` for people."""

    def __init__(self, flags: Sequence[object], log_path: Path) -> None:
        listen, admin, self.grpc_address = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.admin_url = f"http://{admin}"
        addresses = ["--listen", listen, "--admin", admin, "--grpc", self.grpc_address]
        super().__init__([EQCLASS, "serve", *addresses, *flags], log_path, f"http://{listen}")

    def admin(self, path: str, body: dict | None = None) -> dict:
        """Call the JSON mirror: a POST if there is a body, otherwise a GET."""
        return self._call(self.admin_url + path, body)

    def verb(self, name: str, body: dict) -> dict:
        """Call a verb as the scheduler would."""
        return self._call(f"{self.url}/{name}", body)

    def _call(self, url: str, body: dict | None) -> dict:
        response = self.http.request("GET" if body is None else "POST", url, json=body)
        if response.status != 200:
            raise ApiError(response.status, response.data.decode())
        return response.json()


def start_eqclass(
    plane: ControlPlane, flags: Sequence[object] = (), kubeconfig: Path | None = None, wait: bool = True
) -> Eqclass:
    flags = ["--kubeconfig", kubeconfig or plane.kubeconfig, *flags]
    return plane.run(Eqclass(flags, plane.new_file("eqclass.log")), wait)


def run_eqclass(*arguments: object) -> str:
    """Run a command that is expected to succeed, and return what it prints."""
    command = [EQCLASS, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def scheduler_config(mode: str, url: str, flags: Sequence[object] = ()) -> dict:
    """`mode` is that of `eqclass scheduler-config`, or "earlier-place"."""
    if mode == "earlier-place":
        return _earlier_place_config(url, flags)
    return json.loads(run_eqclass("scheduler-config", "--mode", mode, "--url", url, "-o", "json", *flags))


def _earlier_place_config(url: str, flags: Sequence[object]) -> dict:
    """What place mode was before batches. A user who upgrades only the image still runs it."""
    config = scheduler_config("place", url, ["--no-bind", *flags])
    config.setdefault("percentageOfNodesToScore", 1)
    config["profiles"][0].setdefault(
        "plugins",
        {
            "multiPoint": {"disabled": [{"name": "PodTopologySpread"}, {"name": "InterPodAffinity"}]},
            "preScore": {"disabled": [{"name": "*"}]},
            "score": {"disabled": [{"name": "*"}]},
        },
    )
    config["extenders"][0]["httpTimeout"] = "10s"
    return config
