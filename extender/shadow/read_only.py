"""The API server with every write taken away."""

from collections.abc import Collection, Sequence

from extender.model.api_server import ApiError, ClusterApi, Event
from extender.model.budget import DisruptionBudget
from extender.model.meta import ObjectMeta, OwnerReference
from extender.model.pod import Pod
from extender.model.pod_spec import Condition

REFUSAL = "eqclass runs with --shadow, so it places and writes nothing"


class ReadOnly:
    def __init__(self, api: ClusterApi) -> None:
        self._api = api

    async def read_pod(self, namespace: str, name: str) -> Pod | None:
        return await self._api.read_pod(namespace, name)

    async def read_owner(self, namespace: str, owner: OwnerReference) -> ObjectMeta | None:
        return await self._api.read_owner(namespace, owner)

    async def list_budgets(self) -> list[DisruptionBudget]:
        return await self._api.list_budgets()

    async def list_succeeded(self, namespace: str) -> list[Pod]:
        return await self._api.list_succeeded(namespace)

    async def list_pods_on(self, nodes: Collection[str]) -> list[Pod]:
        return await self._api.list_pods_on(nodes)

    async def set_conditions(self, pod: ObjectMeta, conditions: Sequence[Condition]) -> None:
        raise ApiError(403, REFUSAL)

    async def bind(self, pod: ObjectMeta, node: str, *, unchanged: bool = False) -> None:
        raise ApiError(403, REFUSAL)

    async def create_event(self, event: Event) -> None:
        raise ApiError(403, REFUSAL)

    async def nominate(self, pod: ObjectMeta, node: str) -> None:
        raise ApiError(403, REFUSAL)

    async def wake(self, pod: ObjectMeta, token: str) -> None:
        raise ApiError(403, REFUSAL)

    async def evict(self, pod: ObjectMeta) -> None:
        raise ApiError(403, REFUSAL)

    async def remove_gate(self, pod: ObjectMeta) -> None:
        raise ApiError(403, REFUSAL)

    async def deallocate_claim(self, namespace: str, name: str) -> None:
        raise ApiError(403, REFUSAL)
