"""The parts of the config file that add predicates of the user's own."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h)"

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$(?!\n)")]
Duration = Annotated[str, Meta(pattern=f"^({_DURATION_PART})+$", description="Such as 500ms, 30s or 1h30m.")]
Keys = Annotated[tuple[str, ...] | bool, Meta(description="The keys that are read, or true for all.")]
OnError = Literal["fail", "pass"]


def seconds(duration: Duration) -> float:
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, duration))


class Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class PodInputs(Section, frozen=True):
    """What is read of the pod. It enters the class."""

    labels: Keys = False
    annotations: Keys = False
    node_selector: Keys = False
    requests: Keys = False
    namespace: bool = False
    images: bool = False
    priority: bool = False
    priority_class_name: bool = False
    runtime_class_name: bool = False
    scheduler_name: bool = False
    service_account_name: bool = False


class CelConfig(Section, frozen=True):
    """A CEL expression that is true for the nodes that a pod may use."""

    name: Name
    cel: str
    pod: PodInputs = PodInputs()
    reason: Annotated[str, Meta(min_length=1, max_length=200)] = "node(s) didn't satisfy a rule"


class PluginConfig(Section, frozen=True):
    """A Python class, by the name of its entry point in the group eqclass.predicates."""

    name: Name
    settings: dict[str, Any] = {}
    ttl: Duration | None = None
    timeout: Duration = "3s"
    on_error: OnError = "fail"


class TlsConfig(Section, frozen=True):
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    server_name: str | None = None


class DelegateConfig(Section, frozen=True):
    """Another extender's filter, with its answers cached."""

    name: Name
    url: str
    node_cache_capable: bool = False
    pod: PodInputs = PodInputs()
    ttl: Duration | None = None
    depends_on_pods: bool = False
    timeout: Duration = "3s"
    on_error: OnError = "fail"
    tls: TlsConfig | None = None
