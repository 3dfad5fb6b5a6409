"""eqclass restarts while a placed pod waits for its volume."""

from devkit.builders import HOSTNAME, persistent_volume_claim, pod, pod_term, storage_class
from tests.e2e import provisioner
from tests.faults.site import Site

RIVALS = {"labels": {"app": "rival"}, "anti_affinity": [pod_term({"app": "rival"})]}


def place_rivals_around_a_restart(site: Site) -> list[str]:
    """Returns the rules that they break."""

    def wait_until_bound(name: str) -> None:
        site.wait(lambda: site.api.get("Pod", name)["spec"].get("nodeName"), f"{name} to be bound")

    site.empty()
    site.api.create_many([storage_class("fresh"), persistent_volume_claim("data", storage_class="fresh")])
    site.api.create(pod("first", claims=["data"], **RIVALS))
    contested = provisioner.selected_node(site, "data")

    site.eqclass.restart()
    site.api.create(pod("second", node_selector={HOSTNAME: contested}, **RIVALS))
    site.wait(lambda: site.api.get("Pod", "second")["status"].get("conditions"), "it to be bound or refused")
    provisioner.provision(site, "data")
    wait_until_bound("first")
    return site.burst.violations()
