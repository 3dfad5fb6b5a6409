"""The faults. Each starts during a burst, checks that it has struck, and returns when it is over."""

import itertools
from collections.abc import Callable

from aiohttp import web

from devkit.builders import pod
from extender.kube.sync import OUT_OF_TOUCH_SECONDS
from extender.model.kinds import KINDS, POD
from tests.faults.proxy import Outcome, is_bind
from tests.faults.site import Site

# Fewer than any burst makes, with or without the bind verb.
STRIKES = 6


def eqclass_killed(site: Site) -> None:
    site.eqclass.kill()
    site.linger()
    site.eqclass.start(wait=False)


def eqclass_terminated(site: Site) -> None:
    assert site.eqclass.stop(timeout=60) == 0
    site.linger()
    site.eqclass.start(wait=False)


def scheduler_killed(site: Site) -> None:
    site.scheduler.kill()
    site.linger()
    site.scheduler.start(wait=False)


def api_server_killed(site: Site) -> None:
    site.plane.api_server.kill()
    site.linger()
    site.plane.api_server.start()


def watch_expired(site: Site) -> None:
    """Pods come and go unseen, so only the new list can tell."""
    lists = site.proxy.reads[POD.path]
    site.proxy.silence(only_watches=True)
    site.burst.send_rest()
    _recreate_pods(site)
    site.proxy.cut_watches(expire=[kind.path for kind in KINDS.values()])
    site.wait(lambda: site.proxy.reads[POD.path] > lists, "the pods to be listed again")


def connections_silent(site: Site) -> None:
    """It counts as over at once, since new connections work: noticing is part of the recovery."""
    site.proxy.silence()
    site.burst.send_rest()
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
        site.burst.send_rest()
        site.wait(lambda: fault.hits >= STRIKES, "binds to go unacknowledged")
        site.linger()
    site.proxy.cut_watches()


def names_reused(site: Site) -> None:
    site.burst.recreate([node for node in site.burst.free if "stays" not in node["metadata"]["labels"]])
    site.burst.send_rest()
    _recreate_pods(site)


def api_server_unreachable(site: Site) -> None:
    with site.proxy.failing(lambda _: Outcome.SILENT):
        site.proxy.silence()
        site.burst.send_rest()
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
            site.burst.send_rest()
            site.wait(lambda: of_eqclass.hits and of_binds.hits >= STRIKES, "requests to be refused")
            site.linger()


def _for_binds(outcome: Callable[[], Outcome]) -> Callable[[web.Request], Outcome | None]:
    return lambda request: outcome() if is_bind(request) else None


def _recreate_pods(site: Site) -> None:
    """Not the spread ones, whose deletion may rightly leave a skew."""
    pods = [each for each in site.burst.pods if "topologySpreadConstraints" not in each["spec"]]
    site.burst.recreate(site.burst.random.sample(pods, len(pods) // 3))


# Broken watches alternate with other faults, or their back-off would add up and slow the tests.
FAULTS = (
    *(answers_429, names_reused, watch_expired, scheduler_killed, binds_unacknowledged, eqclass_killed),
    *(answers_504, eqclass_terminated, connections_silent, api_server_killed),
)
# It takes too long for the tests, which try the same with shorter limits.
LONG_FAULTS = (api_server_unreachable,)
