"""An install that has only the rights of the first release's role."""

import pytest

from devkit import builders as b
from devkit import start_extender, start_scheduler, wait_for
from devkit.chart import allowed

NAME = "first-release"
RULES = [
    ("", ["nodes", "namespaces", "persistentvolumes", "persistentvolumeclaims"], ["list", "watch"]),
    ("storage.k8s.io", ["storageclasses"], ["list", "watch"]),
    ("", ["pods"], ["get", "list", "watch", "patch"]),
    ("", ["pods/status"], ["patch"]),
    ("policy", ["poddisruptionbudgets"], ["list"]),
]


@pytest.fixture(scope="module")
def kubeconfig(control_plane):
    rules = [{"apiGroups": [group], "resources": names, "verbs": verbs} for group, names, verbs in RULES]
    rbac = "rbac.authorization.k8s.io"
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": NAME},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": "default"}],
    }
    control_plane.api.create(b.resource("v1", "ServiceAccount", NAME, "default"))
    control_plane.api.create(b.resource(f"{rbac}/v1", "ClusterRole", NAME, rules=rules))
    control_plane.api.create(b.resource(f"{rbac}/v1", "ClusterRoleBinding", NAME, **binding))
    user = f"system:serviceaccount:default:{NAME}"
    wait_for(lambda: allowed(control_plane, user, verb="list", resource="nodes"), what="the role")
    return control_plane.service_account_kubeconfig(NAME)


@pytest.mark.parametrize("mode", ["earlier-place", "place"])
def test_a_backlog_is_still_placed(cluster, kubeconfig, mode):
    apart = {"labels": {"app": "db"}, "anti_affinity": [b.pod_term({"app": "db"})]}
    cluster.api.create_many([b.node(f"n{index}") for index in range(20)])
    cluster.api.create_many([b.pod(f"db-{index}", **apart) for index in range(20)])
    eqclass, config = start_extender(cluster, mode, config_flags=["--no-bind"], kubeconfig=kubeconfig)
    eqclass.wait_ready()
    start_scheduler(cluster, config)

    wait_for(lambda: len(set(cluster.api.placements().values())) == 20, 60, "every pod on a node of its own")
    assert "Traceback" not in eqclass.log()
