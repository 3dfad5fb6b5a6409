"""The parts of a KubeSchedulerConfiguration that bear on eqclass, with the scheduler's defaults."""

from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec

from extender.cli.options import DEFAULT_SCHEDULER
from extender.manifests.documents import parse_yaml, read_text
from extender.model.errors import BadInput
from extender.model.meta import Part

DEFAULT_LEASE = ("kube-system", "kube-scheduler")
DEFAULT_PORT = 8888


class _Named(Part, frozen=True):
    name: str


class _PluginSet(Part, frozen=True):
    enabled: tuple[_Named, ...] = ()
    disabled: tuple[_Named, ...] = ()

    def runs(self, plugin: str, otherwise: bool) -> bool:
        if any(each.name == plugin for each in self.enabled):
            return True
        return otherwise and not any(each.name in (plugin, "*") for each in self.disabled)


class _PluginConfig(Part, frozen=True):
    name: str
    args: dict[str, Any] = msgspec.field(default_factory=dict)


class Profile(Part, frozen=True):
    scheduler_name: str = DEFAULT_SCHEDULER
    plugins: dict[str, _PluginSet] = msgspec.field(default_factory=dict)
    plugin_config: tuple[_PluginConfig, ...] = ()

    def runs(self, plugin: str, point: str) -> bool:
        """For a plugin that is on by default. What an extension point says overrides multiPoint."""
        on = self.plugins.get("multiPoint", _PluginSet()).runs(plugin, otherwise=True)
        return self.plugins.get(point, _PluginSet()).runs(plugin, otherwise=on)

    def argument(self, plugin: str, name: str) -> object:
        return next((each.args.get(name) for each in self.plugin_config if each.name == plugin), None)


class _Tls(Part, frozen=True):
    insecure: bool = False
    ca_file: str = ""
    ca_data: str = ""


class _ManagedResource(Part, frozen=True):
    name: str
    ignored_by_scheduler: bool = False


class Extender(Part, frozen=True):
    url_prefix: str = ""
    filter_verb: str = ""
    prioritize_verb: str = ""
    preempt_verb: str = ""
    bind_verb: str = ""
    node_cache_capable: bool = False
    ignorable: bool = False
    http_timeout: str = "0"
    managed_resources: tuple[_ManagedResource, ...] = ()
    enable_https: bool = msgspec.field(default=False, name="enableHTTPS")
    tls_config: _Tls = _Tls()

    @property
    def places(self) -> bool:
        return self.filter_verb == "place"


class _Connection(Part, frozen=True):
    qps: float = 0


class _Election(Part, frozen=True):
    leader_elect: bool = True
    resource_namespace: str = ""
    resource_name: str = ""


class SchedulerFile(Part, frozen=True):
    api_version: Literal["kubescheduler.config.k8s.io/v1"]
    kind: Literal["KubeSchedulerConfiguration"]
    client_connection: _Connection = _Connection()
    leader_election: _Election = _Election()
    profiles: tuple[Profile, ...] = ()
    extenders: tuple[Extender, ...] = ()

    @property
    def running_profiles(self) -> tuple[Profile, ...]:
        return self.profiles or (Profile(),)

    @property
    def lease(self) -> tuple[str, str] | None:
        election = self.leader_election
        if not election.leader_elect:
            return None
        return election.resource_namespace or DEFAULT_LEASE[0], election.resource_name or DEFAULT_LEASE[1]

    def find_eqclass(self, url: str | None) -> Extender | None:
        if url is not None:
            found = [each for each in self.extenders if each.url_prefix.rstrip("/") == url.rstrip("/")]
        else:
            found = (
                [each for each in self.extenders if each.places]
                or [each for each in self.extenders if _port(each.url_prefix) == DEFAULT_PORT]
                or list(self.extenders)
            )
        if len(found) > 1:
            urls = ", ".join(repr(each.url_prefix) for each in found)
            raise BadInput(f"cannot tell which extender is eqclass: give --url as exactly one of {urls}")
        return found[0] if found else None


def read_scheduler_file(path: Path) -> SchedulerFile:
    documents = parse_yaml(read_text(path), path)
    if len(documents) != 1:
        raise BadInput(f"{path}: expected one KubeSchedulerConfiguration, found {len(documents)} documents")
    try:
        return msgspec.convert(_without_nulls(documents[0]), SchedulerFile)
    except msgspec.ValidationError as problem:
        raise BadInput(f"{path}: not a valid KubeSchedulerConfiguration: {problem}") from None
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply") from None


def _without_nulls(value: object) -> object:
    """To the scheduler, a key with no value is absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _port(url: str) -> int | None:
    try:
        return urlsplit(url).port
    except ValueError:
        return None
