"""Checks a scheduler's config as a whole."""

from collections.abc import Iterator

from extender.cli.diagnosis.extender_entry import check_entry
from extender.cli.diagnosis.findings import Finding, error, warning
from extender.cli.diagnosis.profiles import check_profile, ignored_resources
from extender.cli.diagnosis.scheduler_file import DEFAULT_LEASE, Extender, SchedulerFile
from extender.cli.options import DEFAULT_SCHEDULER
from extender.cli.scheduler_config import CLIENT_QPS

DEFAULT_QPS = 50


def check_scheduler(
    config: SchedulerFile, entry: Extender | None, lease: tuple[str, str] | None
) -> Iterator[Finding]:
    profiles = config.running_profiles
    if entry is None:
        yield error(
            "no-extender",
            "The config has no entry for eqclass under extenders, so the scheduler never calls it.",
            "Start from the output of `eqclass scheduler-config`. Any --url must equal urlPrefix.",
        )
    else:
        yield from check_entry(entry, any(each.runs("DefaultPreemption", "postFilter") for each in profiles))
        yield from _other_extenders(config, entry)
    for profile in profiles:
        yield from check_profile(profile, places=entry is not None and entry.places)
    # A negative limit is none.
    if 0 < (qps := config.client_connection.qps or DEFAULT_QPS) <= DEFAULT_QPS:
        yield error(
            "client-rate-limit",
            f"The scheduler may send {qps:g} requests a second, which caps it at as many pods. "
            "In a burst, placed pods queue for their binds without bound.",
            f"Set clientConnection.qps and burst to {CLIENT_QPS}.",
        )
    yield from _election(config, lease)


def _other_extenders(config: SchedulerFile, entry: Extender) -> Iterator[Finding]:
    for each in config.extenders:
        if any(resource.ignored_by_scheduler for resource in each.managed_resources):
            yield ignored_resources(f"Extender {each.url_prefix!r} sets ignoredByScheduler")
        if each is not entry and entry.places and (each.filter_verb or each.prioritize_verb):
            yield warning(
                "other-extender",
                f"Extender {each.url_prefix!r} runs beside place mode. After eqclass it sees one node only; "
                "before it, eqclass takes a short offer to mean that no other node passes.",
                "Remove it here, and list it under delegates in eqclass's config file.",
            )


def _election(config: SchedulerFile, lease: tuple[str, str] | None) -> Iterator[Finding]:
    is_second = all(each.scheduler_name != DEFAULT_SCHEDULER for each in config.running_profiles)
    if is_second and config.lease == DEFAULT_LEASE:
        yield error(
            "default-lease",
            f"This second scheduler competes for {'/'.join(DEFAULT_LEASE)}, the Lease of the cluster's own. "
            "Whichever does not hold it schedules nothing.",
            "Set leaderElection.resourceName to the scheduler's name.",
        )
    if not is_second and config.lease not in (None, DEFAULT_LEASE):
        yield warning(
            "default-name",
            f"A profile is named {DEFAULT_SCHEDULER} but the Lease is not the default one, "
            "so the cluster's own scheduler, if it runs, races this one for the same pods.",
            "Give the profile another schedulerName, or use the default Lease.",
        )
    if lease is not None and lease != config.lease:
        actual = "/".join(config.lease or ())
        yield error(
            "wrong-lease",
            f"eqclass follows the Lease {'/'.join(lease)}, but the scheduler takes {actual or 'none'}. "
            "eqclass cannot tell when it is the replica that may steer and wake pods.",
            f"Run `serve --lease {actual}`." if actual else "Set leaderElect: true, or drop --lease.",
        )
