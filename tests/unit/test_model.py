import pytest

from devkit import builders as b
from extender.model.errors import BadInput
from extender.model.quantity import MAX_REQUEST
from extender.model.selectors import matches, parse_selector
from tests.driver import World, decode

GPU = "example.com/gpu"


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "250m", 250),
        ("cpu", "0.1", 100),
        ("cpu", "1n", 1),
        ("cpu", "1e-999999", 1),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "12e3", 12_000),
        ("memory", "1E", MAX_REQUEST),
        ("memory", "100m", 1),
        ("memory", "9e999999999", MAX_REQUEST),
    ],
)
def test_a_request_is_rounded_up_and_clamped(resource, text, amount):
    assert decode(b.pod("p", requests={resource: text})).demand.amount(resource) == amount


@pytest.mark.parametrize("text", ["", "lots", "1 Gi", "1gi", "-1", "1e", "٣", "nan", "9" * 500])
def test_a_bad_quantity_is_refused(text):
    with pytest.raises(BadInput, match="quantity"):
        decode(b.pod("p", cpu=text))


def test_rounding_happens_once_per_pod():
    containers = [b.container(name, cpu="500u") for name in "ab"]
    assert decode(b.pod("p", containers=containers)).demand.amount("cpu") == 1


def test_an_absurd_request_fits_not_even_an_absurd_node():
    world = World(b.node("n", memory="1e100"))
    assert world.reasons(b.pod("p", memory="1e99")) == {"n": ("Insufficient memory",)}


def test_an_overcommitted_node_has_no_room_however_far_over_it_is():
    hogs = [b.pod(f"hog-{i}", node="n", memory="1e30") for i in range(300)]
    world, pod = World(b.node("n", pods=1000), *hogs), b.pod("p", memory="1")
    assert world.reasons(pod) == {"n": ("Insufficient memory",)}
    for hog in hogs:
        world.remove(hog)
    assert world.reasons(pod) == {"n": ()}


def test_a_sidecar_runs_beside_what_follows_it():
    """kubernetes/kubernetes#131379"""
    main, init = b.container(requests={GPU: 8}), b.container("init", requests={GPU: 8})
    sidecar = b.container("side", requests={GPU: 2}, sidecar=True)

    def needs(*init_containers):
        return decode(b.pod("p", containers=[b.container()], initContainers=init_containers)).demand.amount(
            GPU
        )

    assert decode(b.pod("p", containers=[main], initContainers=[init])).demand.amount(GPU) == 8
    assert decode(b.pod("p", containers=[main], initContainers=[sidecar])).demand.amount(GPU) == 10
    assert (needs(sidecar, init), needs(init, sidecar)) == (10, 8)


def test_each_of_very_many_resources_can_refuse_a_node():
    names = [f"example.com/r{index:03}" for index in range(100)]
    world = World(b.node("n", resources=dict.fromkeys(names[:-1], 1)))
    assert f"Insufficient {names[-1]}" in world.reasons(b.pod("p", requests=dict.fromkeys(names, 1)))["n"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=1", True),
        ("a==1, b!=1", True),
        ("a in (2, 3)", False),
        ("a notin (2,3),example.com/c", True),
        ("!a", False),
        ("example.com/c=", True),
    ],
)
def test_selector_text(text, expected):
    assert matches(parse_selector(text), {"a": "1", "example.com/c": ""}) is expected


@pytest.mark.parametrize("text", ["", " ", ",", "a,", "a b", "a in 1", "a=(1)", "=1", "a=1=2", "a>1", "é=1"])
def test_bad_selector_text_is_refused(text):
    with pytest.raises(BadInput, match="does not parse"):
        parse_selector(text)
