"""eqclass scheduler-config"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from extender.cli.options import DEFAULT_SCHEDULER
from extender.cli.output import print_json
from extender.model.errors import BadInput
from extender.model.window import SMALLEST_WINDOW

# The default of 50 requests a second would cap the scheduler at 50 pods a second.
CLIENT_QPS = 5000
# Preemption goes with the filters: it finds victims by running them, and reports errors without them.
_REPLACED_PLUGINS = (
    *("PodTopologySpread", "InterPodAffinity", "NodeUnschedulable", "NodeName", "TaintToleration"),
    *("NodeAffinity", "NodePorts", "NodeResourcesFit", "DefaultPreemption"),
)


class Mode(StrEnum):
    ASSIST = "assist"
    PLACE = "place"


class Syntax(StrEnum):
    YAML = "yaml"
    JSON = "json"


def scheduler_config(
    mode: Annotated[
        Mode,
        typer.Option(help="place: eqclass chooses nodes and binds backlogs. assist: it only filters."),
    ],
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="Where the scheduler reaches `serve --listen`.")
    ],
    existing: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Add eqclass to this config, and keep the rest of it."),
    ] = None,
    scheduler_name: Annotated[
        str, typer.Option(metavar="NAME", help="The spec.schedulerName of the pods to schedule.")
    ] = DEFAULT_SCHEDULER,
    window: Annotated[
        int | None,
        typer.Option(
            min=SMALLEST_WINDOW,
            metavar="NODES",
            help="Nodes offered per pod. Default: the scheduler's own, or 100 with --all-filters.",
        ),
    ] = None,
    nodes: Annotated[
        int, typer.Option(min=1, metavar="N", help="The cluster's size, to turn --window into a percentage.")
    ] = 5000,
    bind: Annotated[
        bool, typer.Option("--bind/--no-bind", help="Send the scheduler's binds through eqclass.")
    ] = True,
    fail_open: Annotated[
        bool,
        typer.Option(
            "--fail-open", help="Place mode: while eqclass is down, the scheduler goes on without it."
        ),
    ] = False,
    all_filters: Annotated[
        bool,
        typer.Option(
            "--all-filters",
            help="Place mode: turn off the scheduler's scoring, preemption and the filters that eqclass has. "
            "Faster for single pods, but no longer stock's behaviour.",
        ),
    ] = False,
    kubeconfig: Annotated[
        str | None, typer.Option(metavar="FILE", help="The scheduler's kubeconfig, as a path on its host.")
    ] = None,
    tls_ca: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The CA of `serve --tls-cert`, on the scheduler's host."),
    ] = None,
    tls_cert: Annotated[
        str | None, typer.Option(metavar="FILE", help="The scheduler's certificate, for `serve --client-ca`.")
    ] = None,
    tls_key: Annotated[str | None, typer.Option(metavar="FILE", help="The key of --tls-cert.")] = None,
    tls_server_name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The name in eqclass's certificate, if not that of --url."),
    ] = None,
    output: Annotated[Syntax, typer.Option("--output", "-o", help="The output format.")] = Syntax.YAML,
) -> None:
    """Print a KubeSchedulerConfiguration that uses eqclass."""
    _check_url(url)
    for flag, given in (("--all-filters", all_filters), ("--fail-open", fail_open)):
        if given and mode is not Mode.PLACE:
            raise BadInput(f"{flag} needs --mode place")
    if all_filters and fail_open:
        raise BadInput(
            "--fail-open cannot be combined with --all-filters: without eqclass, no filter would run"
        )
    if existing and scheduler_name != DEFAULT_SCHEDULER:
        raise BadInput("--from cannot be combined with --scheduler-name: the file's profiles have the names")
    config = _existing_config(existing, url, bind, all_filters) if existing else _new_config(scheduler_name)

    connection = config.setdefault("clientConnection", {})
    if not connection.get("qps"):
        connection.update(qps=CLIENT_QPS, burst=connection.get("burst") or CLIENT_QPS)
    if kubeconfig:
        connection["kubeconfig"] = kubeconfig
    if window is not None:
        config["percentageOfNodesToScore"] = _percentage(window, nodes)
        for profile in config["profiles"]:
            profile.pop("percentageOfNodesToScore", None)
    if all_filters:
        config.setdefault("percentageOfNodesToScore", _percentage(SMALLEST_WINDOW, nodes))
        for profile in config["profiles"]:
            profile["plugins"] = _without_filters()
    # Last, since an extender after `place` would be offered one node only.
    for entry in _entries(mode, url, bind, fail_open):
        config.setdefault("extenders", []).append(
            entry | _tls(url, tls_ca, tls_cert, tls_key, tls_server_name)
        )
    if output is Syntax.JSON:
        print_json(config)
    else:
        import yaml

        print(yaml.safe_dump(config, sort_keys=False), end="")


def _percentage(window: int, nodes: int) -> int:
    return 1 if window == SMALLEST_WINDOW else min(100, -(-window * 100 // nodes))


def _new_config(scheduler_name: str) -> dict[str, Any]:
    from extender.manifests.scheduler_file import DEFAULT_LEASE, HEADER, is_dns_name

    if not is_dns_name(scheduler_name):
        raise BadInput(f"--scheduler-name {scheduler_name!r} is not a lower-case DNS name")
    if scheduler_name == DEFAULT_LEASE[1]:
        raise BadInput(f"--scheduler-name {scheduler_name} would share the default scheduler's Lease")
    config: dict[str, Any] = {**HEADER, "clientConnection": {}}
    if scheduler_name != DEFAULT_SCHEDULER:
        # On the default Lease a second scheduler would wait for ever behind the cluster's own.
        config["leaderElection"] = {"resourceName": scheduler_name}
    return config | {"profiles": [{"schedulerName": scheduler_name}]}


def _existing_config(path: Path, url: str, binds: bool, all_filters: bool) -> dict[str, Any]:
    """Without any entries that it has for eqclass."""
    from extender.manifests.scheduler_file import parse_scheduler_file, plain_config, read_scheduler_document

    document = read_scheduler_document(path)
    parsed, config = parse_scheduler_file(document), plain_config(document)
    ours = {url.rstrip("/"), *(each.url for each in parsed.extenders if each.places)}
    others = [index for index, each in enumerate(parsed.extenders) if each.url not in ours]
    if binds and (
        any(parsed.extenders[index].bind_verb for index in others)
        or any(each.may_bind_otherwise for each in parsed.profiles)
    ):
        raise BadInput(f"{document.source} has an extender or plugin that may bind pods: add --no-bind")
    if all_filters and any(each.plugins for each in parsed.profiles):
        raise BadInput(f"--all-filters would overwrite the plugins that {document.source} sets")
    config["profiles"] = config.get("profiles") or [{"schedulerName": DEFAULT_SCHEDULER}]
    config["extenders"] = [config["extenders"][index] for index in others]
    return config


def _without_filters() -> dict[str, Any]:
    return {
        "multiPoint": {"disabled": [{"name": name} for name in _REPLACED_PLUGINS]},
        "preScore": {"disabled": [{"name": "*"}]},
        "score": {"disabled": [{"name": "*"}]},
    }


def _entries(mode: Mode, url: str, binds: bool, fail_open: bool) -> list[dict[str, Any]]:
    # In place mode a call may wait for rules (3 s), a batch (1 s) and the last of its binds (8 s).
    timeout = "15s" if mode is Mode.PLACE else "10s"
    common = {"nodeCacheCapable": True, "ignorable": fail_open, "httpTimeout": timeout}
    first = {
        "urlPrefix": url,
        "filterVerb": "place" if mode is Mode.PLACE else "filter",
        # Without it, pods would be evicted from nodes that eqclass then refuses.
        "preemptVerb": "preempt",
        **({"bindVerb": "bind"} if binds else {}),
    }
    # If an ignorable call fails, its whole offer passes. So the call that is held is offered one node.
    second = {"urlPrefix": url, "filterVerb": "batch"}
    return [first | common, second | common] if fail_open else [first | common]


def _tls(url: str, ca: str | None, cert: str | None, key: str | None, name: str | None) -> dict[str, Any]:
    """Never `enableHTTPS`, whose only effect is to turn verification off when there is no CA."""
    fields = {"caFile": ca, "certFile": cert, "keyFile": key, "serverName": name}
    given = {field: value for field, value in fields.items() if value}
    if given and urlsplit(url).scheme != "https":
        raise BadInput("the --tls flags need a --url that starts with https://")
    if bool(cert) != bool(key):
        raise BadInput("--tls-cert and --tls-key go together")
    return {"tlsConfig": given} if given else {}


def _check_url(url: str) -> None:
    """The scheduler does not, and would fail every pod instead."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or set(url) & set(" ?#"):
        raise BadInput(f"--url {url!r} is not a base URL such as http://127.0.0.1:8888")
