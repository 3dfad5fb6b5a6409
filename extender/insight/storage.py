"""The claims, volumes and storage classes as a question sees them."""

from collections.abc import Collection, Sequence
from copy import copy

from extender.cluster.bindings import Bindings, Request
from extender.cluster.cluster import Cluster
from extender.insight.what_if import Given
from extender.model.pod import Pod
from extender.model.quota import ResourceQuota
from extender.model.storage import ClaimKey
from extender.solver.view import View


def use_storage(view: View, given: Sequence[Given], gone: Collection[ClaimKey] = ()) -> None:
    """Makes the view judge unbound claims in full, with the objects `given` and without the claims `gone`."""
    if gone:
        cluster = view.isolate()
        cluster.storage = storage = copy(cluster.storage)
        for claim in filter(None, map(storage.claims.get, gone)):
            storage.remove(claim)
    view.foresee_bindings([each for each in given if not isinstance(each, ResourceQuota)])


def unbound_claims(pod: Pod, cluster: Cluster) -> tuple[Request, ...]:
    """What they ask for. Pods of one class may differ in this."""
    if pod.demand.volumes is None:
        return ()
    bindings = Bindings(cluster.nodes, cluster.storage)
    return tuple(filter(None, map(bindings.request_of, bindings.claims_of(pod))))
