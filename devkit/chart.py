"""The Helm chart, and credentials that have exactly the rights that it gives eqclass."""

import functools
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from devkit.control_plane import AUDITED_NAMESPACE, ControlPlane
from devkit.process import wait_for
from devkit.tools import DEFAULT_VERSION, TOOLS_DIR, tool

CHART = TOOLS_DIR.parent / "deploy/chart"
IMAGES = "--set=scheduler.image.repository=kube-scheduler,eqclass.image.repository=eqclass"


class HelmError(Exception):
    pass


def helm(*arguments: object, values: dict | None = None, plane: ControlPlane | None = None) -> str:
    """Never with the user's own kubeconfig, plugins or settings."""
    command = [tool("helm"), *map(str, arguments), *(["--values=-"] if values else [])]
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "KUBECONFIG": str(plane.kubeconfig) if plane else os.devnull}
        ran = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env=env)
    if ran.returncode:
        raise HelmError(ran.stderr + ran.stdout)
    return ran.stdout


def render(values: dict | None = None, release: str = "eqclass", namespace: str = "kube-system"):
    """The chart's objects, by kind and name."""
    flags = [f"--namespace={namespace}", f"--kube-version={DEFAULT_VERSION}", IMAGES]
    objects = filter(None, yaml.safe_load_all(helm("template", release, CHART, *flags, values=values)))
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}


def role_kubeconfig(
    plane: ControlPlane,
    serve_flags: Sequence[object] = (),
    config_flags: Sequence[object] = (),
    owners: Sequence[dict] = (),
) -> Path:
    """For the flags of `serve` and `scheduler-config`. `plane.forbidden()` tells what it was refused."""
    serve = [part for flag in serve_flags for part in str(flag).split("=", 1)]
    values = {
        "preempt": "--no-preempt" not in serve,
        "batch": "--no-batch" not in serve,
        "bind": "--no-bind" not in config_flags,
        "rbac": {"owners": owners},
    }
    lease = serve[serve.index("--lease") + 1] if "--lease" in serve else ""
    return _account(plane, json.dumps(values), lease)


@functools.cache
def _account(plane: ControlPlane, values: str, lease: str) -> Path:
    name = plane.new_file("role").name
    objects = render(json.loads(values), name, AUDITED_NAMESPACE)
    kinds = ["ServiceAccount", "ClusterRole", "ClusterRoleBinding"]
    checks = [{"verb": "list", "resource": "nodes"}]
    if lease:
        # The chart has its own place for the Lease, and refuses that of the cluster's scheduler.
        namespace, _, lease_name = lease.partition("/")
        objects["Role", name]["rules"][0]["resourceNames"] = [lease_name]
        for kind in ("Role", "RoleBinding"):
            objects[kind, name]["metadata"]["namespace"] = namespace
            kinds.append(kind)
        read = {"verb": "get", "group": "coordination.k8s.io", "resource": "leases"}
        checks.append(read | {"namespace": namespace, "name": lease_name})
    for kind in kinds:
        plane.api.create(objects[kind, name])
    user = f"system:serviceaccount:{AUDITED_NAMESPACE}:{name}"
    wait_for(lambda: all(allowed(plane, user, **check) for check in checks), what="RBAC to take effect")
    return plane.service_account_kubeconfig(name, AUDITED_NAMESPACE)


def allowed(plane: ControlPlane, user: str, **attributes: str) -> bool:
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    answer = plane.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return answer["status"]["allowed"]
