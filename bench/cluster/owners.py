"""Controllers as real API objects, and the pods that they would make. No controller runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from devkit import Api
from devkit import builders as b


@dataclass(frozen=True, eq=False)
class Template:
    """Its pods are labelled app=<name>. `spec` holds keywords of `builders.pod_spec`."""

    name: str
    spec: dict[str, Any] = field(default_factory=dict)
    kind: str | None = "Deployment"
    namespace: str = "default"
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] | None = None
    claims: bool = False
    """Whether each pod has a claim, of the pod's own name."""

    def replicas(self, count: int) -> list["Replica"]:
        return [Replica(self, index) for index in range(count)]


@dataclass(frozen=True)
class Replica:
    template: Template
    index: int
    node: str | None = None

    @property
    def suffix(self) -> str:
        return f"{self.index:06}"

    @property
    def name(self) -> str:
        return f"{self.template.name}-{self.suffix}"


class Owners:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._controllers: dict[str, dict] = {}

    def ensure(self, templates: Iterable[Template]) -> None:
        missing = {each.name: each for each in templates if each.kind and each.name not in self._controllers}
        self._controllers.update(
            zip(missing, self._api.parallel(self._create, missing.values()), strict=True)
        )

    def pod(self, template: Template, suffix: str, node: str | None, labels: dict[str, str]) -> dict:
        name = f"{template.name}-{suffix}"
        identity = {
            "Deployment": {"pod-template-hash": "5d8f7c9b6"},
            "StatefulSet": {"statefulset.kubernetes.io/pod-name": name},
            "Job": {"batch.kubernetes.io/job-completion-index": suffix},
        }.get(template.kind or "", {})
        return b.realistic_pod(
            name,
            namespace=template.namespace,
            labels={"app": template.name, **identity, **template.labels, **labels},
            annotations=template.annotations,
            owner=self._controllers.get(template.name),
            node=node,
            claims=[name] if template.claims else (),
            **template.spec,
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
