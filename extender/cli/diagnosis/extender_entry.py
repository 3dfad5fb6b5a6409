"""Mistakes in the scheduler's entry for eqclass."""

import re
from collections.abc import Iterator

from extender.cli.diagnosis.findings import Finding, error, warning
from extender.cli.diagnosis.scheduler_file import Extender
from extender.kube.client import REQUEST_SECONDS

DEFAULT_TIMEOUT_SECONDS = 5.0
_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNIT_SECONDS)})")


def check_entry(entry: Extender, preempts: bool) -> Iterator[Finding]:
    yield from _verbs(entry, preempts)
    yield from _coverage(entry)
    yield from _transport(entry)
    yield from _timeout(entry.http_timeout)


def _verbs(entry: Extender, preempts: bool) -> Iterator[Finding]:
    for key, verb, served in (
        ("filterVerb", entry.filter_verb, ("place", "filter")),
        ("prioritizeVerb", entry.prioritize_verb, ("prioritize", "")),
        ("preemptVerb", entry.preempt_verb, ("preempt", "")),
        ("bindVerb", entry.bind_verb, ("bind", "")),
    ):
        if verb not in served:
            yield error(
                "wrong-verb",
                f"{key} is {verb!r}, so those calls never reach their handler in eqclass.",
                f"Set {key} to {' or '.join(filter(None, served))}.",
            )
    if preempts and not entry.preempt_verb:
        yield error(
            "no-preempt-verb",
            "There is no preemptVerb, so a pod whose node was only outside the window evicts others, "
            "and pods are evicted from nodes that eqclass then refuses.",
            "Set preemptVerb: preempt.",
        )
    if not entry.node_cache_capable:
        yield error(
            "not-node-cache-capable",
            "nodeCacheCapable is not set, so whole Node objects cross the wire for every pod, "
            "and the scheduler scores each node that comes back as empty.",
            "Set nodeCacheCapable: true.",
        )


def _coverage(entry: Extender) -> Iterator[Finding]:
    """The ways in which a pod gets past eqclass."""
    report = error if entry.places else warning
    unchecked = "spread, pod affinity or your rules" if entry.places else "your rules"
    if entry.ignorable:
        yield report(
            "ignorable",
            "ignorable is true, so while eqclass is down or out of sync, "
            f"pods are placed with no check of {unchecked}.",
            "Set ignorable: false.",
        )
    if entry.managed_resources:
        yield report(
            "managed-resources",
            "managedResources is set, so pods that request none of them skip eqclass, "
            f"and are placed with no check of {unchecked}.",
            "Remove managedResources from eqclass's entry.",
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
    fix = "Set httpTimeout: 10s."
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
