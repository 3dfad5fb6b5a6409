"""Mistakes in the scheduler's entry for eqclass."""

import re
from collections.abc import Iterator, Sequence

from extender.cli.diagnosis.findings import Finding, error, warning
from extender.cli.diagnosis.profiles import REPLACEABLE
from extender.kube.client import REQUEST_SECONDS
from extender.manifests.scheduler_file import Extender, SchedulerFile

DEFAULT_TIMEOUT_SECONDS = 5.0
_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNIT_SECONDS)})")


def check_entries(entries: Sequence[Extender], config: SchedulerFile) -> Iterator[Finding]:
    """eqclass has one entry, or two if it fails open."""
    profiles = config.running_profiles
    first, *rest = entries
    yield from _verbs(first, ("place", "filter"))
    for entry in rest:
        yield from _verbs(entry, ("batch",) if first.places else ("",))
    if not first.preempt_verb and any(each.runs("DefaultPreemption", "postFilter") for each in profiles):
        yield error(
            "no-preempt-verb",
            "There is no preemptVerb, so pods are evicted from nodes that eqclass then refuses.",
            "Set preemptVerb: preempt.",
        )
    keeps_filters = all(each.runs(name, "filter") for each in profiles for name in REPLACEABLE)
    if any(each.ignorable for each in entries):
        yield from _ignorable(entries, keeps_filters)
    for entry in entries:
        if entry.managed_resources:
            yield (error if first.places else warning)(
                "managed-resources",
                "managedResources is set, so pods that request none of them skip eqclass and your rules.",
                "Remove managedResources from eqclass's entry.",
            )
        yield from _transport(entry)
        yield from _timeout(entry.http_timeout)


def _verbs(entry: Extender, filter_verbs: tuple[str, ...]) -> Iterator[Finding]:
    for key, verb, served in (
        ("filterVerb", entry.filter_verb, filter_verbs),
        ("prioritizeVerb", entry.prioritize_verb, ("prioritize", "")),
        ("preemptVerb", entry.preempt_verb, ("preempt", "")),
        ("bindVerb", entry.bind_verb, ("bind", "")),
    ):
        if verb not in served:
            yield error(
                "wrong-verb",
                f"{key} is {verb!r}, so those calls never reach their handler in eqclass.",
                f"Set {key} to {' or '.join(filter(None, served)) or 'nothing'}.",
            )
    if not entry.node_cache_capable:
        yield error(
            "not-node-cache-capable",
            "nodeCacheCapable is not set, so whole Node objects cross the wire for every pod, "
            "and the scheduler scores each node that comes back as empty.",
            "Set nodeCacheCapable: true.",
        )


def _ignorable(entries: Sequence[Extender], keeps_filters: bool) -> Iterator[Finding]:
    cause = "ignorable is true, so while eqclass is down or out of sync, pods are placed with no check of"
    fix = "Set ignorable: false, or use `eqclass scheduler-config --fail-open`."
    if not entries[0].places:
        yield warning("ignorable", f"{cause} your rules.", "Set ignorable: false.")
    elif not keeps_filters:
        yield error("ignorable", f"{cause} the filters that are turned off.", fix)
    elif [(each.filter_verb, each.ignorable) for each in entries] != [("place", True), ("batch", True)]:
        yield error(
            "ignorable",
            "ignorable is true, but eqclass lacks the two ignorable entries, place and then batch, "
            "that it needs to bind a backlog safely.",
            fix,
        )


def _transport(entry: Extender) -> Iterator[Finding]:
    tls = entry.tls_config
    if not re.fullmatch(r"https?://[^/\s?#]+[^\s?#]*", entry.url_prefix):
        yield error(
            "bad-url",
            f"urlPrefix {entry.url_prefix!r} is not a base URL. The scheduler starts, then fails every pod.",
            "Set it to where `serve --listen` is reached, such as http://127.0.0.1:8888.",
        )
    elif entry.url_prefix.startswith("http:"):
        if entry.enable_https or tls.ca_file or tls.ca_data:
            yield error(
                "tls-unused",
                "TLS is configured, but urlPrefix alone chooses the scheme, so calls go in the clear.",
                "Start urlPrefix with https://, or remove enableHTTPS and tlsConfig.",
            )
    elif tls.insecure or (entry.enable_https and not (tls.ca_file or tls.ca_data)):
        setting = "tlsConfig.insecure" if tls.insecure else "enableHTTPS without a CA"
        yield error(
            "tls-unverified",
            f"{setting} turns certificate verification off, so whoever answers at that address places pods.",
            "Remove enableHTTPS and tlsConfig.insecure, and set tlsConfig.caFile.",
        )


def _timeout(text: str) -> Iterator[Finding]:
    fix = "Set httpTimeout: 15s."
    if text != "0" and (not text or _DURATION_PART.sub("", text)):
        yield error("timeout", f"httpTimeout {text!r} is not a duration.", fix)
        return
    given = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _DURATION_PART.findall(text))
    if (seconds := given or DEFAULT_TIMEOUT_SECONDS) <= REQUEST_SECONDS:
        yield warning(
            "timeout",
            f"The scheduler gives up on a call after {seconds:g} s, "
            f"but eqclass may wait {REQUEST_SECONDS:g} s for the API server.",
            fix,
        )
