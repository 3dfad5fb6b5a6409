from contextlib import suppress

import msgspec

from devkit import ApiError
from devkit import builders as b
from extender.model.errors import BadInput
from extender.model.selectors import (
    LabelSelector,
    NodeSelector,
    label_selector,
    matches,
    node_terms,
    parse_selector,
)
from tests.fuzz.mutations import babble, damaged_value, randoms

TOKENS = ["a", "b", "x.io/c", "1", "2", "in", "notin", " in ", " notin ", *"=!(), ", "==", "!=", "(1,2)", ","]
NOISE = [*TOKENS, *"<>/-_.\t\n\x00\xa0é", "a" * 70, " " * 500]
LABELS = [{}, {"a": "1"}, {"a": ""}, {"a": "2", "b": "1"}, {"b": "a", "x.io/c": "2"}, {"in": "in"}]


def test_any_text_gives_a_selector_or_a_clear_error():
    outcomes = set()
    for random in randoms(10_000):
        with suppress(BadInput):
            outcomes.add(matches(parse_selector(babble(random, NOISE, 8)), random.choice(LABELS)))
    assert outcomes == {True, False}


def test_a_damaged_selector_is_refused_or_can_be_evaluated():
    expressions = [b.expression("a", "In", "1"), b.expression("b", "DoesNotExist")]
    term = b.node_term(
        b.expression("a", "Gt", "0"), *expressions, fields=[b.expression("metadata.name", "NotIn", "n")]
    )
    outcomes = set()
    for random in randoms(2000):
        with suppress(BadInput, msgspec.ValidationError, UnicodeEncodeError):
            if random.random() < 0.5:
                selectors = node_terms(
                    msgspec.convert(damaged_value(random, {"nodeSelectorTerms": [term]}), NodeSelector)
                )
            else:
                selectors = [
                    label_selector(
                        msgspec.convert(
                            damaged_value(random, b.selector({"a": "1"}, *expressions)), LabelSelector
                        )
                    )
                ]
            outcomes.update(matches(each, labels) for each in selectors for labels in LABELS)
    assert outcomes == {True, False}


def test_the_api_server_selects_alike(cluster):
    labelled = {f"n{index}": labels for index, labels in enumerate(LABELS)}
    cluster.api.create_many(b.node(name, labels=labels) for name, labels in labelled.items())

    def theirs(text):
        with suppress(ApiError):
            return {node["metadata"]["name"] for node in cluster.api.list("Node", labels=text)}

    def ours(text):
        with suppress(BadInput):
            selector = parse_selector(text)
            return {name for name, labels in labelled.items() if matches(selector, labels)}

    # A blank selector is everything to the server. Here it is an error, since it decides what is invalidated.
    texts = [
        random.choice(["a", "b", "!a", "a in ", "a=1,", "in"]) + babble(random, [*TOKENS, ""], 4)
        for random in randoms(500)
    ]
    assert {text: ours(text) for text in texts} == {text: theirs(text) for text in texts}
