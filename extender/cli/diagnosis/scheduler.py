"""Checks a scheduler's config as a whole."""

from collections.abc import Iterator, Sequence

from extender.cli.diagnosis.extender_entry import check_entries
from extender.cli.diagnosis.findings import Finding, error, warning
from extender.cli.diagnosis.profiles import check_profile
from extender.cli.options import DEFAULT_SCHEDULER
from extender.cli.scheduler_config import CLIENT_QPS
from extender.cli.scheduler_limits import not_reproduced
from extender.manifests.scheduler_file import DEFAULT_LEASE, Extender, SchedulerFile
from extender.manifests.scheduler_setup import profile_of
from extender.model.errors import BadInput

DEFAULT_QPS = 50


def find_eqclass(config: SchedulerFile, url: str | None) -> list[Extender]:
    urls = config.possible_urls() if url is None else [url]
    if len(urls) > 1:
        listed = ", ".join(map(repr, urls))
        raise BadInput(f"cannot tell which extender is eqclass: give --url as exactly one of {listed}")
    return config.entries_at(urls[0]) if urls else []


def check_scheduler(
    config: SchedulerFile, entries: Sequence[Extender], lease: tuple[str, str] | None
) -> Iterator[Finding]:
    places = any(each.places for each in entries)
    if not entries:
        yield error(
            "no-extender",
            "The config has no entry for eqclass under extenders, so the scheduler never calls it.",
            "Add one with `eqclass scheduler-config --from FILE`. Any --url must equal urlPrefix.",
        )
    else:
        yield from dict.fromkeys(check_entries(entries, config))
    for profile in config.running_profiles:
        # The mistakes in eqclass's entry have findings of their own.
        read = profile_of(profile, config, [Extender(filter_verb="place")] if places else [])
        yield from check_profile(profile, read, places)
        if places and read.not_reproduced:
            yield warning(
                "not-reproduced",
                f"The {not_reproduced(read)}.",
                "Give the pods that do not need it a profile without it.",
            )
    if places:
        yield from _other_extenders(config, entries)
    # A negative limit is none.
    if 0 < (qps := config.client_connection.qps or DEFAULT_QPS) <= DEFAULT_QPS:
        yield error(
            "client-rate-limit",
            f"The scheduler may send {qps:g} requests a second, which caps it at as many pods. "
            "In a burst, placed pods queue for their binds without bound.",
            f"Set clientConnection.qps and burst to {CLIENT_QPS}.",
        )
    yield from _election(config, lease)


def _other_extenders(config: SchedulerFile, entries: Sequence[Extender]) -> Iterator[Finding]:
    order = config.extenders_as_called
    for index, each in enumerate(order):
        if each in entries or not (each.filter_verb or each.prioritize_verb):
            continue
        is_after = each.filter_verb and index > order.index(entries[0])
        yield warning(
            "other-extender",
            f"Extender {each.url_prefix!r} runs beside place mode, so the pods that it is asked about are "
            "answered one at a time."
            + (" It comes after eqclass, so the scheduler chooses their nodes." if is_after else ""),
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
            "Drop --lease: `serve --scheduler-config` finds the Lease in the file.",
        )
