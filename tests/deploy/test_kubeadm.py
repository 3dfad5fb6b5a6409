"""The kubeadm recipe, on the manifest that the real kubeadm writes."""

import shutil
import subprocess

import pytest
import yaml

from devkit import DEFAULT_VERSION, scheduler_config, tool, wait_for
from devkit import builders as b
from devkit.chart import CHART, allowed, render, role_kubeconfig
from extender.cli.diagnosis.rights import Use, needed_rights
from tests.deploy.kubelet import Pod

RECIPE = CHART.with_name("kubeadm")
LEASE = ("kube-system", "kube-scheduler")
PATCH = "kube-scheduler+json.yaml"


def manifest_from_kubeadm(directory, **settings):
    """With a version and an address given, kubeadm looks neither up. Nothing is sent to that address."""
    directory.mkdir()
    head = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    node = {"localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}, "nodeRegistration": {"name": "first"}}
    documents = [
        head | {"kind": "InitConfiguration"} | node | settings,
        head | {"kind": "ClusterConfiguration", "kubernetesVersion": f"v{DEFAULT_VERSION}"},
    ]
    (directory / "config").write_text(yaml.safe_dump_all(documents))
    command = [tool("kubeadm"), "init", "phase", "control-plane", "scheduler", "--dry-run"]
    env = {"KUBEADM_INIT_DRYRUN_DIR": str(directory)}
    subprocess.run([*command, "--config", directory / "config"], env=env, check=True, timeout=60)
    return next(directory.rglob("kube-scheduler.yaml"))


def added_containers(spec):
    return spec.get("initContainers", []) + spec["containers"][1:]


@pytest.mark.parametrize("fail_open", [False, True], ids=["closed", "open"])
def test_the_patched_static_pod_is_valid_and_schedules(cluster, tmp_path, fail_open):
    stock = manifest_from_kubeadm(tmp_path / "stock")
    (patches := tmp_path / "patches").mkdir()
    patch = shutil.copy(RECIPE / ("fail-open.yaml" if fail_open else PATCH), patches / PATCH)
    flags = ["--local", "--type=json", "-o=yaml", f"--patch-file={patch}"]
    patched = yaml.safe_load(cluster.kubectl("patch", f"--filename={stock}", *flags))
    # An upgrade has kubeadm apply the same patch itself.
    upgraded = manifest_from_kubeadm(tmp_path / "upgraded", patches={"directory": str(patches)})
    spec = yaml.safe_load(upgraded.read_text())["spec"]
    assert added_containers(spec) == added_containers(patched["spec"])
    path = cluster.api.path("Pod", namespace="kube-system")
    cluster.api.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", patched)

    flags = ["--kubeconfig", cluster.kubeconfig, *["--fail-open"] * fail_open]
    config = scheduler_config("place", "http://127.0.0.1:8888", flags)
    files = {
        "eqclass": {
            "scheduler.yaml": yaml.safe_dump(config),
            "kubeconfig": role_kubeconfig(cluster, ["--lease", "/".join(LEASE)]).read_text(),
        },
        "kubeconfig": {"scheduler.conf": cluster.kubeconfig.read_text()},
    }
    spec["containers"][0]["startupProbe"] |= {"initialDelaySeconds": 0, "periodSeconds": 1}
    cluster.api.wipe("Lease")
    cluster.api.create(b.node("n1"))
    pod = Pod(
        tmp_path / "pod", spec, files, {"kube-scheduler": ["--secure-port=10259"]}, (8888, 8889, 8890, 10259)
    )
    try:
        pod.start().wait_ready()
        wait_for(lambda: pod.metric(8888, "eqclass_synced"), 90)
        cluster.api.create(b.pod("p"))
        wait_for(cluster.api.placements, 90)
        assert pod.metric(8888, "eqclass_misses_total") == 1
        assert pod.containers["kube-scheduler"].passes("livenessProbe")

        pod.containers["eqclass"].end(gracefully=False)
        assert pod.containers["kube-scheduler"].passes("livenessProbe") == fail_open
        if fail_open:
            cluster.api.create(b.pod("without"))
            wait_for(lambda: "without" in cluster.api.placements(), 90)
    finally:
        pod.delete(gracefully=False)
        cluster.api.wipe("Lease")
        print(pod.logs())


def test_the_user_gets_every_right_that_it_needs(control_plane):
    role = render(release="eqclass-kubeadm")["ClusterRole", "eqclass-kubeadm"]
    control_plane.api.create_many([role, *yaml.safe_load_all((RECIPE / "access.yaml").read_text())])

    def may(right):
        resource, _, subresource = right.resource.partition("/")
        what = {"group": right.group, "resource": resource, "subresource": subresource, "name": right.name}
        return allowed(control_plane, "eqclass", verb=right.verb, namespace=right.namespace, **what)

    wait_for(lambda: all(map(may, needed_rights(Use(lease=LEASE)))), what="the user's rights")
