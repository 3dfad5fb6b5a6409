"""Cuts a history that ends in a wrong answer down to a case that fits on a screen."""

from collections.abc import Callable, Iterator

import yaml

from devkit import ApiError
from devkit import builders as b
from tests.conformance.history import Asked, History, Reference, Subject, replay
from tests.conformance.oracle import Answer, Oracle
from tests.conformance.versions import ReferenceFor
from tests.reference import Change
from tests.reference.generator import key_of
from tests.reference.vocabulary import NAMESPACES

# Without one of these, what remains would not be a valid object.
ESSENTIAL_FIELDS = {
    *("apiVersion", "kind", "metadata", "name", "namespace", "uid", "spec", "containers", "image"),
    *("key", "operator", "values", "effect", "type", "containerPort", "nodeName", "nodeSelectorTerms"),
    *("topologyKey", "maxSkew", "whenUnsatisfiable"),
}


def describe_mismatch(history: History, position: int, new_subject: Callable[[], Subject], oracle: Oracle):
    case = history[: position + 1]
    if _last_answer(case, Reference()) == case[-1].answer:
        # The reference can stand in for the scheduler. It is far quicker, and it lets us keep
        # the order of events, which a stale cache entry depends on.
        case = shrink(case, lambda c: _last_answer(c, new_subject()) != _last_answer(c, Reference()))
    else:
        case = shrink(_final_state(case), lambda c: _differs_from_scheduler(c, new_subject, oracle))
    steps = [{"ask": step.pod} if isinstance(step, Asked) else {step.action: step.obj} for step in case]
    answers = {
        "under test": _last_answer(case, new_subject()),
        "reference": _last_answer(case, ReferenceFor(oracle.version)),
    }
    try:
        answers[f"kube-scheduler v{oracle.version}"] = _on_scheduler(case, oracle)[-1].answer
    except ApiError as error:
        answers["the API server refuses this case"] = str(error)
    return yaml.safe_dump_all([steps, answers], default_flow_style=None, sort_keys=False, width=110)


def shrink(case: History, still_fails: Callable[[History], bool]) -> History:
    """Drop steps, then fields, for as long as the last step still fails."""
    while True:
        smaller = _drop_fields(_drop_steps(case, still_fails), still_fails)
        if smaller == case:
            return case
        case = smaller


def _drop_steps(case: History, still_fails: Callable[[History], bool]) -> History:
    size = len(case)
    while size := size // 2:
        for start in reversed(range(0, len(case) - 1, size)):
            candidate = case[:start] + case[:-1][start + size :] + case[-1:]
            if still_fails(candidate):
                case = candidate
    return case


def _drop_fields(case: History, still_fails: Callable[[History], bool]) -> History:
    for index in range(len(case)):
        field = "pod" if isinstance(case[index], Asked) else "obj"
        needed = 0
        while candidates := list(_with_one_part_less(getattr(case[index], field)))[needed:]:
            candidate = [*case[:index], case[index]._replace(**{field: candidates[0]}), *case[index + 1 :]]
            if still_fails(candidate):
                case = candidate
            else:
                needed += 1
    return case


def _with_one_part_less(value: object) -> Iterator:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in ESSENTIAL_FIELDS:
                yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: smaller} for smaller in _with_one_part_less(item))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if len(value) > 1:
                yield value[:index] + value[index + 1 :]
            yield from ([*value[:index], less, *value[index + 1 :]] for less in _with_one_part_less(item))


def _last_answer(case: History, subject: Subject) -> Answer:
    return dict(replay(case, subject))[len(case) - 1]


def _final_state(case: History) -> History:
    state = Reference()
    for step in case:
        if isinstance(step, Change):
            getattr(state, step.action)(step.obj)
    return [*(Change("put", obj) for obj in state.objects.values()), case[-1]]


def _on_scheduler(case: History, oracle: Oracle) -> History:
    objects = [*map(b.namespace, NAMESPACES), *(step.obj for step in _final_state(case)[:-1])]
    stored = oracle.mirror.load([*{key_of(obj): obj for obj in objects}.values()])
    return [*(Change("put", obj) for obj in stored), Asked(*oracle.ask([case[-1].pod])[0])]


def _differs_from_scheduler(case: History, new_subject: Callable[[], Subject], oracle: Oracle) -> bool:
    try:
        recorded = _on_scheduler(case, oracle)
    except ApiError:
        return False
    return _last_answer(recorded, new_subject()) != recorded[-1].answer
