"""The faults. Each starts in the middle of a batch, and returns when it is over."""

import itertools
import threading
from collections.abc import Callable

from aiohttp import web

from devkit.builders import pod
from examples.inventory.service import NAME
from extender.kube.sync import OUT_OF_TOUCH_SECONDS
from extender.model.kinds import KINDS, POD
from extender.scheduling.sending import MAX_IN_FLIGHT
from tests.faults.burst import BURST, SURPLUS, UNWELCOME
from tests.faults.proxy import Outcome, is_bind, pod_of
from tests.faults.site import DEFAULT, EARLIER, FAIL_OPEN, REPLICATED, Site

# Fewer than any burst makes, with or without the bind verb.
STRIKES = 6
# For what is already on its way to arrive.
_MOMENT_SECONDS = 0.3


def eqclass_killed(site: Site) -> None:
    site.eqclass.kill()
    site.linger()
    site.eqclass.start(wait=False)


def eqclass_stays_dead(site: Site) -> None:
    """Failing open, the scheduler places the whole burst by itself.

    It goes on at once, so a bind that it has yet to see can collide with its own. That window is open, and
    left out here: the scheduler has seen the stored binds, and the held ones are lost.
    """

    def seen() -> bool:
        stored = len(site.api.placements(BURST)) >= len(site.proxy.binds) - len(site.proxy.held)
        unbound = site.api.list("Pod", fields="spec.nodeName=")
        return stored and site.scheduler.metric("scheduler_pending_pods") < len(unbound)

    site.wait(seen, "the scheduler to see the stored binds")
    site.eqclass.kill()
    site.wait(lambda: not site.proxy.waiting, "the held binds to be dropped")
    site.go_on()
    site.wait(site.burst.is_bound, "the scheduler to go on alone", 0.2)
    site.linger()
    site.eqclass.start(wait=False)


def eqclass_terminated(site: Site) -> None:
    threading.Timer(_MOMENT_SECONDS, site.proxy.release).start()
    assert site.eqclass.stop(timeout=60) == 0
    site.linger()
    site.eqclass.start(wait=False)


def scheduler_killed(site: Site) -> None:
    site.scheduler.kill()
    site.expire_lease()
    site.proxy.release()
    site.linger()
    site.scheduler.start(wait=False)


def lease_handed_over(site: Site) -> None:
    """As in an upgrade: the scheduler gives its lease up and exits, while its eqclass lives on."""
    site.scheduler.stop()
    # The standby's binds pass, while those of the old leader hang until the burst is bound.
    site.proxy.pass_new_binds()
    old = site.swap_replicas()
    site.burst.send_rest()
    site.wait(site.burst.is_bound, "the standby to bind the burst", 0.2)
    assert not site.proxy.waiting, "the old leader still wants to bind"
    old.scheduler.start()


def api_server_killed(site: Site) -> None:
    site.plane.api_server.kill()
    site.proxy.release()
    site.linger()
    site.plane.api_server.start()


def watch_expired(site: Site) -> None:
    """Pods come and go unseen, so only the new list can tell."""
    lists = site.proxy.reads[POD.path]
    site.proxy.silence(only_watches=True)
    site.go_on()
    _recreate_pods(site)
    site.proxy.cut_watches(expire=[kind.path for kind in KINDS.values()])
    site.wait(lambda: site.proxy.reads[POD.path] > lists, "the pods to be listed again")


def connections_silent(site: Site) -> None:
    """It counts as over at once, since new connections work: noticing is part of the recovery."""
    site.proxy.silence()
    site.go_on()
    _recreate_pods(site)


def answers_429(site: Site) -> None:
    _refuse_everything(site, Outcome.THROTTLED)


def answers_504(site: Site) -> None:
    _refuse_everything(site, Outcome.TIMED_OUT)


def binds_unacknowledged(site: Site) -> None:
    """The watch is silent meanwhile, or it would give the answer away."""
    outcomes = itertools.cycle([Outcome.STORED_TIMED_OUT, Outcome.STORED_CUT])
    site.proxy.silence(only_watches=True)
    with site.binder_proxy.failing(_for_binds(outcomes.__next__)) as fault:
        site.go_on()
        site.wait(lambda: fault.hits >= STRIKES, "binds to go unacknowledged")
        site.linger()
    site.proxy.cut_watches()


def binds_denied(site: Site) -> None:
    """For good. The pods that had no room must get that of the denied ones."""
    denied = {"solo": set(), "big": set()}

    def deny_the_first_few(request: web.Request) -> Outcome | None:
        name = pod_of(request)
        names = denied.get(name.partition("-")[0])
        if names is not None and len(names) < SURPLUS:
            names.add(name)
        return Outcome.DENIED if names and name in names else None

    with site.proxy.failing(deny_the_first_few) as fault:
        site.go_on()
        site.wait(site.burst.is_bound, "the other pods to be bound", 0.2)
        site.linger()
    assert fault.hits >= len(denied) * SURPLUS


def pods_changed(site: Site) -> None:
    """Each gets a label with which it fits nowhere, after it was judged and before its bind arrives."""
    names = _held(site, "solo", "big", "slot")
    site.api.parallel(lambda name: site.api.patch("Pod", name, {"metadata": {"labels": UNWELCOME}}), names)
    site.go_on()
    site.wait(lambda: site.burst.is_bound("web") and not site.stats()["assumedPods"], "the binds to fail")
    assert not site.api.placements("unwelcome")
    site.burst.recreate([each for each in site.burst.pods if each["metadata"]["name"] in names])


def pods_deleted(site: Site) -> None:
    """And created again, so that each held bind meets another pod of the same name."""
    names = _held(site, "solo", "big", "slot")
    site.burst.recreate([each for each in site.burst.pods if each["metadata"]["name"] in names])


def nodes_cordoned_or_deleted(site: Site) -> None:
    _wait_for_binds_under_way(site)
    cordoned, deleted = _names(site.burst.spare[::2]), _names(site.burst.spare[1::2])
    site.api.parallel(lambda name: site.api.patch("Node", name, {"spec": {"unschedulable": True}}), cordoned)
    site.api.parallel(lambda name: site.api.delete("Node", name), deleted)
    site.wait(lambda: site.stats()["nodes"] == len(site.burst.nodes) - len(deleted), "eqclass to see it")
    _expect_no_new_bind(site, "", cordoned + deleted)
    site.api.parallel(lambda name: site.api.patch("Node", name, {"spec": {"unschedulable": None}}), cordoned)
    site.api.create_many(site.burst.spare[1::2])


def answers_invalidated(site: Site) -> None:
    """The delegate takes back its yes to the big pods on some nodes."""
    _wait_for_binds_under_way(site)
    closed, installed = _names(site.burst.spare), site.inventory.installed
    site.inventory.installed = installed - {("cad", name) for name in closed}
    site.eqclass.admin("/v1/invalidate", {"predicates": [NAME], "nodes": closed})
    _expect_no_new_bind(site, "big", closed)
    site.inventory.installed = installed
    site.eqclass.admin("/v1/invalidate", {"all": True})


def names_reused(site: Site) -> None:
    site.burst.recreate(site.burst.spare)
    site.go_on()
    _recreate_pods(site)


def api_server_unreachable(site: Site) -> None:
    with site.proxy.failing(lambda _: Outcome.SILENT):
        site.proxy.silence()
        site.go_on()
        site.wait(lambda: not site.eqclass.ready(), "eqclass to turn unready")
        call = {"Pod": pod("asks"), "NodeNames": ["n0"]}
        assert "not synced" in site.eqclass.verb("place", call)["Error"]
        assert site.eqclass.metric("eqclass_watch_age_seconds") > OUT_OF_TOUCH_SECONDS
        site.linger()


def _refuse_everything(site: Site, outcome: Outcome) -> None:
    """All that eqclass asks, its watches included, and the binds whoever sends them."""
    with site.proxy.failing(lambda _: outcome) as of_eqclass:
        site.proxy.cut_watches()
        with site.binder_proxy.failing(_for_binds(lambda: outcome)) as of_binds:
            site.go_on()
            site.wait(lambda: of_eqclass.hits and of_binds.hits >= STRIKES, "requests to be refused")
            site.linger()


def _wait_for_binds_under_way(site: Site) -> None:
    """With every slot taken, any bind that arrives later was also decided later."""
    site.wait(lambda: len(site.proxy.held) >= MAX_IN_FLIGHT, "every bind in flight to be held", 0.002)


def _expect_no_new_bind(site: Site, app: str, nodes: list[str]) -> None:
    """Only the binds that are under way may still go there, and none that was merely planned."""
    sent = len(site.proxy.binds)
    site.go_on()
    site.wait(lambda: site.burst.is_bound("web", "slot"), "the pods that still fit to be bound", 0.2)
    site.linger()
    late = [each for each in site.proxy.binds[sent:] if each.pod.startswith(app) and each.node in nodes]
    assert not late, late


def _held(site: Site, *apps: str) -> list[str]:
    return [each.pod for each in site.proxy.held if each.pod.startswith(apps)]


def _names(objects: list[dict]) -> list[str]:
    return [each["metadata"]["name"] for each in objects]


def _for_binds(outcome: Callable[[], Outcome]) -> Callable[[web.Request], Outcome | None]:
    return lambda request: outcome() if is_bind(request) else None


def _recreate_pods(site: Site) -> None:
    """Not the spread ones, whose deletion may rightly leave a skew."""
    pods = [each for each in site.burst.pods if "topologySpreadConstraints" not in each["spec"]]
    site.burst.recreate(site.burst.random.sample(pods, len(pods) // 3))


# Broken watches alternate with other faults, or their back-off would add up and slow the tests.
FAULTS = {
    DEFAULT: (
        *(answers_429, names_reused, pods_changed, watch_expired, scheduler_killed, binds_denied),
        *(binds_unacknowledged, eqclass_killed, answers_504, eqclass_terminated, connections_silent),
        *(pods_deleted, nodes_cordoned_or_deleted, api_server_killed),
    ),
    FAIL_OPEN: (eqclass_stays_dead,),
    REPLICATED: (answers_invalidated, lease_handed_over),
    EARLIER: (answers_504, eqclass_killed, binds_unacknowledged, scheduler_killed),
}
# It takes too long for the tests, which try the same with shorter limits.
LONG_FAULTS = (api_server_unreachable,)
