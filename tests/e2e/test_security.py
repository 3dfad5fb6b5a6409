"""The real scheduler over mutual TLS, and --shadow beside the stock one."""

import json

import pytest
import urllib3

from devkit import Eqclass, free_port, start_eqclass, start_scheduler, wait_for
from devkit import builders as b
from devkit.control_plane import AUDITED_NAMESPACE
from devkit.eqclass import scheduler_config
from tests.certificates import SERVICE, Certificates

WEB, DB = {"app": "web"}, {"app": "db"}
RBAC = "rbac.authorization.k8s.io"


def test_the_scheduler_places_and_binds_over_mutual_tls(cluster, tmp_path):
    api, files = cluster.api, Certificates(tmp_path)
    files.renew([SERVICE])
    api.create(b.node("n1"))
    probes = f"127.0.0.1:{free_port()}"
    flags = ["--kubeconfig", cluster.kubeconfig, "--log-format", "json", "--probes", probes]
    flags += [
        "--tls-cert",
        files.cert,
        "--tls-key",
        files.key,
        "--client-ca",
        files.ca,
        "--plaintext",
        "probes",
    ]
    eqclass = Eqclass(flags, cluster.new_file("eqclass.log"))
    url, eqclass.url = eqclass.url.replace("http:", "https:"), f"http://{probes}"
    cluster.run(eqclass)
    trusting = ["--bind", "--tls-ca", files.ca, "--tls-server-name", SERVICE]

    anonymous = start_scheduler(cluster, scheduler_config("earlier-place", url, trusting))
    api.create(b.pod("p"))
    wait_for(lambda: eqclass.metric("eqclass_requests_refused_total", port="listen", reason="tls"))
    anonymous.kill()
    assert api.placements() == {}

    identity = ["--tls-cert", files.client_cert, "--tls-key", files.client_key]
    start_scheduler(cluster, scheduler_config("earlier-place", url, trusting + identity))
    assert wait_for(api.placements) == {"p": "n1"}
    assert wait_for(lambda: eqclass.metric("eqclass_verb_duration_seconds_count", verb="bind")) == 1

    # gRPC's own report of a failed handshake would not be JSON.
    with pytest.raises(urllib3.exceptions.HTTPError):
        eqclass.http.request("GET", f"http://{eqclass.grpc_address}")
    assert eqclass.stop() == 0
    assert [json.loads(line) for line in eqclass.log().splitlines()][-1]["message"] == "stopped"


def test_shadow_follows_the_stock_scheduler_and_writes_nothing(cluster):
    """It has every right, so only its own restraint keeps writes out of the API server's audit log."""
    api = cluster.api
    grant = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "shadow", "namespace": AUDITED_NAMESPACE}],
    }
    api.create(b.resource("v1", "ServiceAccount", "shadow", AUDITED_NAMESPACE))
    api.create(b.resource(f"{RBAC}/v1", "ClusterRoleBinding", "shadow", **grant))
    api.create_many([b.node(f"n{index}", zone="abc"[index % 3]) for index in range(30)])
    # The stock scheduler refused it. A leading eqclass would find that it fits, and nominate a node.
    api.create(b.pod("parked", schedulerName="absent"))
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    api.patch("Pod", "parked", {"status": {"conditions": [refused]}}, subresource="status")
    cluster.audit()
    flags = ["--shadow", "--log-format", "json", "--scheduler-name", "default-scheduler", "absent"]
    eqclass = start_eqclass(cluster, flags, cluster.service_account_kubeconfig("shadow", AUDITED_NAMESPACE))
    start_scheduler(cluster)

    pods = [b.pod(f"web-{index}", labels=WEB, cpu="100m", spread=[b.spread(WEB)]) for index in range(120)]
    pods += [b.pod(f"db-{index}", labels=DB, anti_affinity=[b.pod_term(DB)]) for index in range(30)]
    api.create_many(pods)
    wait_for(lambda: len(api.placements()) == 150, 60)
    huge = api.create(b.pod("huge", cpu=99))
    binding = {"PodName": "huge", "PodNamespace": "default", "PodUID": huge["metadata"]["uid"], "Node": "n0"}
    for verb, body in (("bind", binding), ("place", {"Pod": huge, "NodeNames": ["n0"]})):
        assert "--shadow" in eqclass.verb(verb, body)["Error"]
    eqclass.admin("/v1/invalidate", {"classIds": [eqclass.admin("/v1/classify", {"pod": huge})["classId"]]})
    forced = b.resource("v1", "Binding", "huge", "default", uid=binding["PodUID"], target={"name": "n0"})
    api.request("POST", api.path("Pod", "huge", "default", "binding"), forced)

    wait_for(lambda: eqclass.metric("eqclass_shadow_placements_total") == 151)
    assert eqclass.metric("eqclass_shadow_placements_total", verdict="refused") == 1
    assert eqclass.stop() == 0
    entries = [json.loads(line) for line in eqclass.log().splitlines()]
    (warning,) = (each for each in entries if "would have refused" in each["message"])
    assert (warning["pod"], warning["node"], warning["reason"]) == ("default/huge", "n0", "Insufficient cpu")
    summary = next(each for each in entries if each["message"].startswith("shadow summary"))
    # A second look that falls in the burst can leave a spread pod unsure.
    assert min(summary["agreed"], summary["hits"]) > 75
    assert summary["classes"] == summary["misses"] <= 4
    assert {event["verb"] for event in cluster.audit()} - {"get"} == {"list", "watch"}
