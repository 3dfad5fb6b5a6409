"""eqclass scheduler-config"""

import re
from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from extender.cli.options import DEFAULT_SCHEDULER
from extender.cli.output import print_json
from extender.model.errors import BadInput
from extender.model.window import SMALLEST_WINDOW

# The default of 50 requests a second would cap the scheduler at 50 pods a second.
CLIENT_QPS = 5000
_DEFAULT_LEASE = "kube-scheduler"
_CROSS_NODE_PLUGINS = ("PodTopologySpread", "InterPodAffinity")
# Preemption goes with them: it finds victims by running these filters, and reports errors without them.
_NODE_LOCAL_PLUGINS = (
    *("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit"),
    "DefaultPreemption",
)
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"


class Mode(StrEnum):
    ASSIST = "assist"
    PLACE = "place"


class Syntax(StrEnum):
    YAML = "yaml"
    JSON = "json"


def scheduler_config(
    mode: Annotated[
        Mode,
        typer.Option(help="assist: the scheduler keeps every plugin. place: eqclass chooses the node."),
    ],
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="Where the scheduler reaches `serve --listen`.")
    ],
    scheduler_name: Annotated[
        str, typer.Option(metavar="NAME", help="The spec.schedulerName of the pods to schedule.")
    ] = DEFAULT_SCHEDULER,
    window: Annotated[
        int | None,
        typer.Option(
            min=SMALLEST_WINDOW,
            metavar="NODES",
            help="Nodes offered per pod. Default: 100 in place mode, the scheduler's own in assist mode.",
        ),
    ] = None,
    nodes: Annotated[
        int, typer.Option(min=1, metavar="N", help="The cluster's size, to turn --window into a percentage.")
    ] = 5000,
    bind: Annotated[bool, typer.Option("--bind", help="Let eqclass bind pods: stricter and slower.")] = False,
    all_filters: Annotated[
        bool,
        typer.Option(
            "--all-filters",
            help="Place mode: eqclass alone checks taints, node affinity, ports and resources. "
            "Faster for selective pods, but the scheduler no longer preempts.",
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
    if all_filters and mode is not Mode.PLACE:
        raise BadInput("--all-filters needs --mode place")
    if len(scheduler_name) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", scheduler_name):
        raise BadInput(f"--scheduler-name {scheduler_name!r} is not a lower-case DNS name")
    if scheduler_name == _DEFAULT_LEASE:
        raise BadInput(f"--scheduler-name {_DEFAULT_LEASE} would share the default scheduler's Lease")
    config: dict[str, Any] = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"qps": CLIENT_QPS, "burst": CLIENT_QPS},
    }
    if kubeconfig:
        config["clientConnection"]["kubeconfig"] = kubeconfig
    if scheduler_name != DEFAULT_SCHEDULER:
        # On the default Lease a second scheduler would wait for ever behind the cluster's own.
        config["leaderElection"] = {"resourceName": scheduler_name}
    if window is not None or mode is Mode.PLACE:
        config["percentageOfNodesToScore"] = _percentage(window or SMALLEST_WINDOW, nodes)
    config["profiles"] = [_profile(mode, scheduler_name, all_filters)]
    config["extenders"] = [_extender(mode, url, bind) | _tls(url, tls_ca, tls_cert, tls_key, tls_server_name)]
    if output is Syntax.JSON:
        print_json(config)
    else:
        import yaml

        print(yaml.safe_dump(config, sort_keys=False), end="")


def _percentage(window: int, nodes: int) -> int:
    return 1 if window == SMALLEST_WINDOW else min(100, -(-window * 100 // nodes))


def _profile(mode: Mode, scheduler_name: str, all_filters: bool) -> dict[str, Any]:
    profile: dict[str, Any] = {"schedulerName": scheduler_name}
    if mode is Mode.PLACE:
        disabled = _CROSS_NODE_PLUGINS + _NODE_LOCAL_PLUGINS * all_filters
        profile["plugins"] = {
            "multiPoint": {"disabled": [{"name": name} for name in disabled]},
            "preScore": {"disabled": [{"name": "*"}]},
            "score": {"disabled": [{"name": "*"}]},
        }
    return profile


def _extender(mode: Mode, url: str, bind: bool) -> dict[str, Any]:
    return {
        "urlPrefix": url,
        "filterVerb": "place" if mode is Mode.PLACE else "filter",
        # Without it, a pod that only missed its node in the window would evict others.
        "preemptVerb": "preempt",
        **({"bindVerb": "bind"} if bind else {}),
        "nodeCacheCapable": True,
        "ignorable": False,
        "httpTimeout": "10s",
    }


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
