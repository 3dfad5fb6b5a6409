"""Pod affinity terms in canonical form."""

from typing import NamedTuple

from extender.model.memo import Memo
from extender.model.pod_spec import Affinity, PodAffinityTerm
from extender.model.selectors import NOTHING, Selector, label_selector


class Term(NamedTuple):
    """Pods in scope are those in `namespaces` or in a namespace that `namespace_selector` matches."""

    topology_key: str
    selector: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector


class PodTerms(NamedTuple):
    affinity: tuple[Term, ...] = ()
    anti_affinity: tuple[Term, ...] = ()
    preferences: tuple[tuple[Term, int], ...] = ()
    """The weight is negative for anti-affinity."""

    def pulls(self) -> tuple[tuple[Term, int, bool], ...]:
        """How the pod, once running, moves the scores of the pods that its terms match.

        The last item tells a required term, whose weight each profile multiplies by its own.
        """
        preferred = [(term, weight, False) for term, weight in self.preferences]
        return (*preferred, *((term, 1, True) for term in self.affinity))


NO_TERMS = PodTerms()
_known_terms = Memo[PodTerms]()


def terms_of(affinity: Affinity | None, namespace: str) -> PodTerms:
    if affinity is None:
        return NO_TERMS
    inputs = (affinity.pod_affinity, affinity.pod_anti_affinity, namespace)
    return _known_terms.get(inputs, lambda: _terms(affinity, namespace))


def _terms(affinity: Affinity, namespace: str) -> PodTerms:
    def canonical(term: PodAffinityTerm) -> Term:
        namespaces = tuple(sorted(set(term.namespaces)))
        if not namespaces and term.namespace_selector is None:
            namespaces = (namespace,)
        scope = NOTHING if term.namespace_selector is None else label_selector(term.namespace_selector)
        return Term(term.topology_key, label_selector(term.label_selector), namespaces, scope)

    attracting, repelling = affinity.pod_affinity, affinity.pod_anti_affinity
    preferences = [
        (canonical(each.pod_affinity_term), sign * each.weight)
        for rules, sign in ((attracting, 1), (repelling, -1))
        for each in rules.preferred
    ]
    return PodTerms(
        tuple(sorted(map(canonical, attracting.required))),
        tuple(sorted(set(map(canonical, repelling.required)))),
        tuple(sorted(preferences)),
    )
