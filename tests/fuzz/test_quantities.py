from contextlib import suppress

from devkit import ApiError
from devkit import builders as b
from extender.model.errors import BadInput
from extender.model.quantity import MAX_REQUEST, NANO, parse_nanos, whole_units
from tests.fuzz.mutations import babble, randoms

SUFFIXES = ["", "n", "u", "m", "k", "M", "G", "Ki", "Mi", "Gi", "e3", "E-2", "e+1", "K", "mi", "e", "i", "B"]
TOKENS = [
    *"0123456789.+-_ \n",
    *SUFFIXES,
    "Ei",
    "9" * 60,
    "e" + "9" * 30,
    "\u0663",
    "\x00",
    "inf",
    "nan",
    "0x",
]


def test_any_text_gives_an_amount_or_a_clear_error():
    accepted = 0
    for random in randoms(10_000):
        with suppress(BadInput):
            nanos = parse_nanos(babble(random, TOKENS, 6))
            assert 0 <= whole_units({"cpu": nanos}, MAX_REQUEST)["cpu"] <= MAX_REQUEST
            accepted += 1
    assert accepted > 500


def test_the_api_server_reads_them_alike(cluster):
    def stored(text):
        pod = b.pod("p", cpu=text)
        try:
            answer = cluster.api.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod)
        except ApiError as error:
            assert error.status in (400, 422)  # noqa: PT017
            return None
        return parse_nanos(answer["spec"]["containers"][0]["resources"]["requests"]["cpu"])

    def ours(text):
        with suppress(BadInput):
            return -(-parse_nanos(text) // (NANO // 1000)) * (NANO // 1000)

    # Each has a digit, since the server takes a lone "m" or "." for 0, which it then writes as "0".
    texts = [
        random.choice(["", "", "+", "-", "."])
        + random.choice("0159")
        + babble(random, [*"00179.", ""], 5)
        + random.choice(SUFFIXES)
        for random in randoms(300)
    ]
    assert {text: ours(text) for text in texts} == {text: stored(text) for text in texts}
