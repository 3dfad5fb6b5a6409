"""Where releases of kube-scheduler decide differently. eqclass takes the API server's version for theirs."""

Version = tuple[int, int]

NAMESPACE_SELECTORS_MATCH_NO_LABELS = (1, 34)
"""The namespace selector of an incoming pod's term selects every namespace if it matches empty labels."""
DEVICES_ARE_SCORED = (1, 35)
"""DynamicResources prefers the nodes that meet a claim's earlier alternatives."""
BALANCE_IS_A_CHANGE = (1, 36)
"""BalancedAllocation scores what the pod does to a node's balance, and not the balance itself."""
IMAGE_VOLUMES_ARE_SCORED = (1, 36)
RESIZES_COUNT_BY_POD = (1, 37)
"""During a resize a pod counts as its largest total, and not as the total of each container's largest."""
STORAGE_IS_SCORED = (1, 37)
"""VolumeBinding scores a node by the free volumes or the free storage that it has for an unbound claim."""
EMPTY_SELECTORS_COUNT_PODS = (1, 38)
"""A spread constraint with `labelSelector: {}` counts every pod of the namespace, and not none."""


def since(first: Version, version: Version | None) -> bool:
    """A version that is not known counts as 1.34, the one that eqclass is tested against."""
    return (version or (1, 34)) >= first
