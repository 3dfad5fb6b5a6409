"""Two replicas of the installed chart, with its own arguments, config, accounts and probes."""

import time

from devkit import builders as b
from devkit import wait_for
from tests.deploy.release import ADMIN, METRICS

# A candidate tries for a free Lease every 2 s, plus up to 120 % at random.
LONGEST_RETRY_SECONDS = 4.4
PATIENCE_SECONDS = 90


def apart(name):
    """Not on a node with another such pod, in any namespace that is labelled as a rival."""
    term = b.pod_term({"app": "db"}) | {"namespaceSelector": {"matchLabels": {"rival": "yes"}}}
    pod = b.pod(name, namespace="team", labels={"app": "db"}, anti_affinity=[term])
    pod["spec"]["schedulerName"] = "eqclass"
    return pod


def test_a_leader_gives_way_while_its_sidecar_is_unready(cluster, release):
    api = cluster.api

    def wait(condition, what):
        return wait_for(condition, PATIENCE_SECONDS, what)

    def holder():
        leases = api.list("Lease", "kube-system", fields="metadata.name=eqclass")
        return "".join(lease["spec"].get("holderIdentity", "") for lease in leases)

    def place(name):
        api.create(apart(name))
        return wait(lambda: api.placements().get(name), f"{name} to be bound")

    def set_rivalry(value):
        api.patch("Namespace", "team", {"metadata": {"labels": {"rival": value}}})

    def writes(pod):
        return pod.metric(METRICS, "eqclass_api_requests_total", method="PATCH")

    # With allFilters it is eqclass that refuses these pods, and so has to wake them.
    release.install({"giveWayAfterSeconds": 6, "allFilters": True})
    release.issue_tokens()
    api.create_many([b.namespace("team"), b.node("n1")])
    set_rivalry("yes")
    first = release.replica("first").start()
    assert place("db-1") == "n1"
    first_term = holder()

    # Both sidecars know of the refused pod, and only they see what frees it. Only the leader's wakes it.
    api.create(apart("db-2"))
    wait(lambda: api.get("Pod", "db-2", "team")["status"].get("conditions"), "db-2 to be refused")
    pair = {"tls.crt": cluster.certificate.read_text(), "tls.key": cluster.key.read_text()}
    api.create(b.resource("v1", "Secret", "failover-tls", "kube-system", stringData=pair))
    release.install({"allFilters": True, "admin": {"tlsSecret": "failover-tls"}})
    second = release.replica("second").start()
    second.wait_ready()
    set_rivalry("no")
    wait(lambda: "db-2" in api.placements() and writes(first), "db-2 to be woken")
    assert (writes(second), second.metric(METRICS, "eqclass_leading"), holder()) == (0, 0, first_term)
    set_rivalry("yes")

    # The standby takes invalidations too, over TLS and from those who have the token.
    url = f"https://127.0.0.1:{second.ports[ADMIN]}/v1/invalidate"
    token = release.secret("eqclass-admin")["token"]
    for headers, status in ({}, 401), ({"Authorization": f"Bearer {token}"}, 200):
        assert cluster.https(headers).request("POST", url, json={"all": True}).status == status

    # The leader's sidecar comes back from a crash alive, but unable to read the cluster.
    sidecar, scheduler = first.containers["eqclass"], first.containers["kube-scheduler"]
    kubeconfig = first.directory / "account/kubeconfig"
    working = kubeconfig.read_text()
    kubeconfig.write_text(cluster.write_kubeconfig("revoked").read_text())
    sidecar.process.kill()
    api.create(b.node("n2"))
    assert place("db-3") == "n2"
    assert holder() != first_term
    wait(lambda: sidecar.passes("livenessProbe"), "the sidecar to be back")
    assert (first.metric(METRICS, "eqclass_synced"), second.metric(METRICS, "eqclass_leading")) == (0, 1)

    # Its scheduler has been restarted, and leaves even a free Lease alone.
    second.delete()
    assert holder() == ""
    time.sleep(LONGEST_RETRY_SECONDS)
    assert (holder(), scheduler.restarts, scheduler.process.running) == ("", 1, True)

    kubeconfig.write_text(working)
    sidecar.process.kill()
    api.create(b.node("n3"))
    assert place("db-4") == "n3"
    assert scheduler.restarts == 1
    assert cluster.forbidden() == []
