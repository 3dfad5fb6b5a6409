"""Controllers as real API objects, and the pods that they would make. No controller runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from devkit import Api
from devkit import builders as b


@dataclass(frozen=True)
class Template:
    """Its pods are labelled app=<name>. `spec` holds keywords of `builders.pod_spec`."""

    name: str
    spec: dict[str, Any] = field(default_factory=dict)
    kind: str | None = "Deployment"
    namespace: str = "default"

    def replicas(self, count: int) -> list["Replica"]:
        return [Replica(self, index) for index in range(count)]


@dataclass(frozen=True)
class Replica:
    template: Template
    index: int
    overrides: dict[str, Any] = field(default_factory=dict)


class Owners:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._controllers: dict[str, dict] = {}

    def ensure(self, templates: Iterable[Template]) -> None:
        missing = {each.name: each for each in templates if each.kind and each.name not in self._controllers}
        self._controllers.update(
            zip(missing, self._api.parallel(self._create, missing.values()), strict=True)
        )

    def pod(self, replica: Replica, labels: dict[str, str], annotations: dict | None = None) -> dict:
        template = replica.template
        name = f"{template.name}-{replica.index}"
        identity = {
            "Deployment": {"pod-template-hash": "5d8f7c9b6"},
            "StatefulSet": {"statefulset.kubernetes.io/pod-name": name},
            "Job": {"batch.kubernetes.io/job-completion-index": str(replica.index)},
        }.get(template.kind or "", {})
        return b.realistic_pod(
            name,
            namespace=template.namespace,
            labels={"app": template.name, **identity, **labels},
            annotations=annotations,
            owner=self._controllers.get(template.name),
            **template.spec | replica.overrides,
        )

    def _create(self, template: Template) -> dict:
        build = {"Deployment": b.deployment, "StatefulSet": b.stateful_set, "Job": b.indexed_job}
        built = build[template.kind](template.name, 1, namespace=template.namespace, **template.spec)
        owner = self._api.create(built)
        if template.kind != "Deployment":
            return owner
        replica_set = b.resource(
            "apps/v1", "ReplicaSet", template.name, template.namespace, spec=built["spec"]
        )
        replica_set["metadata"]["ownerReferences"] = [b.controller_reference(owner)]
        return self._api.create(replica_set)
