"""Namespace labels, and the scope of pod affinity terms."""

from functools import lru_cache

from extender.model.affinity import Term
from extender.model.meta import ObjectMeta
from extender.model.releases import NAMESPACE_SELECTORS_MATCH_NO_LABELS, Version, since
from extender.model.selectors import NAMESPACE, NOTHING, Requirement, Selector, matches


class Namespaces:
    def __init__(self) -> None:
        self.version = 0
        self.by_name: dict[str, ObjectMeta] = {}
        self._selected = lru_cache(maxsize=1024)(self._select)
        self._tries_no_labels = True

    def follow(self, release: Version | None) -> None:
        self._tries_no_labels = since(NAMESPACE_SELECTORS_MATCH_NO_LABELS, release)

    def put(self, metadata: ObjectMeta) -> None:
        old = self.by_name.get(metadata.name)
        self.by_name[metadata.name] = metadata
        if old is None or old.labels != metadata.labels:
            self._changed()

    def remove(self, name: str) -> None:
        del self.by_name[name]
        self._changed()

    def resolve(self, term: Term) -> Selector:
        """The pods that an incoming pod's term matches, as one selector."""
        names = term.namespaces
        if term.namespace_selector != NOTHING:
            if not term.namespace_selector or (
                self._tries_no_labels and matches(term.namespace_selector, {})
            ):
                return term.selector
            names = tuple(sorted({*names, *self._selected(term.namespace_selector)}))
        return (Requirement(NAMESPACE, "In", names), *term.selector)

    def covers(self, term: Term, namespace: str) -> bool:
        """Whether a running pod's term applies to pods of this namespace."""
        if namespace in term.namespaces:
            return True
        known = self.by_name.get(namespace)
        return matches(term.namespace_selector, known.labels if known else {})

    def _select(self, selector: Selector) -> list[str]:
        return [name for name, metadata in self.by_name.items() if matches(selector, metadata.labels)]

    def _changed(self) -> None:
        self.version += 1
        self._selected.cache_clear()
