"""eqclass.v1, over gRPC and as JSON."""

import dataclasses
import io
import subprocess
import sys
from asyncio import to_thread
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2, json_format, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from devkit import builders as b
from extender.client import Client
from extender.client.json_client import call_admin
from extender.insight.answers import Verdict
from extender.model.errors import Failure
from extender.scheduling.answers import Stats
from extender.server.admin.methods import METHODS, SERVICE
from extender.server.v1 import eqclass_pb2 as pb
from extender.server.v1.eqclass_pb2_grpc import EqclassStub
from tests.driver import decode

ROOT = Path(__file__).parents[2]
POD = b.pod("p", cpu=1, priority=5, ports=[b.host_port(80)], spread=[b.spread({"app": "web"})])


async def evaluate(server):
    await server.verb("filter", {"Pod": POD, "NodeNames": ["n1", "n2"]})
    return server.engine.stats()


async def test_both_transports_give_a_pod_the_same_class(server, channel):
    over_grpc = await EqclassStub(channel).Classify(pb.ClassifyRequest(pod=POD))
    assert await server.admin("classify", {"pod": POD}) == (
        200,
        {"classId": over_grpc.class_id, "optedOut": False},
    )

    opted_out = b.pod("q", annotations={"eqclass.extender/heterogeneous": "true"})
    assert (await server.admin("classify", {"pod": opted_out}))[1]["optedOut"] is True


async def test_json_keeps_integers_that_a_double_would_round(server):
    pods = [b.pod("p", futureField=2**53 + extra) for extra in (0, 1)]
    assert len({(await server.admin("classify", {"pod": pod}))[1]["classId"] for pod in pods}) == 2


async def test_stats_are_all_written_out_as_integers(server, channel):
    await evaluate(server)
    _, stats = await server.admin("stats")

    assert len(stats) == len(dataclasses.fields(Stats))
    assert [stats[name] for name in ("classes", "hits", "misses", "bypasses")] == [1, 0, 1, 0]
    assert {type(value) for value in stats.values()} == {int, bool}
    assert (await EqclassStub(channel).Stats(pb.StatsRequest())).misses == 1


async def test_classes_are_listed(server, channel):
    assert await server.admin("classes") == (200, {"classes": [], "splits": [], "optOuts": []})
    await evaluate(server)
    await evaluate(server)

    (listed,) = (await server.admin("classes"))[1]["classes"]
    (over_grpc,) = (await EqclassStub(channel).ListClasses(pb.ListClassesRequest())).classes
    assert (listed["classId"], listed["hits"], listed["feasibleNodes"]) == (over_grpc.class_id, 1, 2)


def test_every_method_has_a_route():
    assert sorted(method.name for method in METHODS) == sorted(SERVICE.methods_by_name)


BIG = b.pod("big", cpu=9)
QUESTIONS = [
    ("ListClasses", None),
    ("Stats", None),
    ("ListGangs", None),
    ("Explain", {"pod": BIG, "perNode": True}),
    ("Explain", {"name": "default/filler"}),
    ("ExplainPending", {}),
    ("Capacity", {"pod": POD}),
    (
        "Capacity",
        {"shapes": [{"pod": BIG, "replicas": 0}, {"pod": POD}], "addNodes": [{"like": "n1", "count": 120}]},
    ),
    ("DiffClasses", {"a": {"pod": BIG}, "b": {"name": "default/p"}}),
]


async def test_the_json_answers_are_the_grpc_ones_in_protobuf_json(server, channel):
    await evaluate(server)
    server.engine.put(decode(b.members("train", 2)[0]))
    methods = {method.name: method for method in METHODS}
    for name, body in QUESTIONS:
        request = message_factory.GetMessageClass(methods[name].descriptor.input_type)()
        over_grpc = await getattr(EqclassStub(channel), name)(json_format.ParseDict(body or {}, request))
        expected = json_format.MessageToDict(over_grpc, always_print_fields_with_no_presence=True)
        assert await server.admin(methods[name].route.removeprefix("/v1/"), body) == (200, expected)


async def test_the_client_asks_the_questions(server):
    await evaluate(server)
    with Client(str(server.addresses.grpc)) as client:
        explanation = await to_thread(client.explain, BIG)
        assert (explanation.verdict, explanation.nearest_misses[0].node) == (Verdict.TOO_LARGE, "n1")
        assert (await to_thread(client.explain_pending)).classes[0].pods == ["default/p"]
        assert (await to_thread(client.capacity, b.pod("q", cpu=4), remove_nodes=["n1"])).replicas == 2
        assert not (await to_thread(client.capacity, [(b.pod("q", cpu=4), 7)], add_nodes={"n1": 1})).fits
        assert (await to_thread(client.diff_classes, BIG, "default/p")).class_id_a == explanation.class_id


async def test_each_kind_of_selection_reaches_the_cache(server, channel):
    class_id = (await server.admin("classify", {"pod": POD}))[1]["classId"]
    for selection in [
        {"all": True},
        {"classIds": [class_id]},
        {"nodes": ["n1"]},
        {"nodeSelector": f"{b.ZONE} in (a,b)"},
        {"predicates": ["NodePorts"], "class_ids": [class_id]},
    ]:
        before = await evaluate(server)
        answer = await server.admin("invalidate", selection)
        assert answer == (200, {"invalidated": 1, "generation": before.generation + 1, "unknownNodes": []}), (
            selection
        )

    await evaluate(server)
    assert (await EqclassStub(channel).Invalidate(pb.InvalidateRequest(all=True))).invalidated == 1


async def test_a_stale_node_name_does_not_cost_the_others_their_invalidation(server):
    await evaluate(server)
    status, answer = await server.admin("invalidate", {"nodes": ["gone", "n1", "gone"]})
    assert (status, answer["invalidated"], answer["unknownNodes"]) == (200, 1, ["gone"])

    await evaluate(server)
    with Client(str(server.addresses.grpc)) as client:
        answer = await to_thread(client.invalidate, nodes=["n2", "gone"])
    assert (answer.invalidated, answer.unknown_nodes) == (1, ["gone"])


async def test_a_command_that_is_pointed_at_the_grpc_port_says_so(server):
    with pytest.raises(Failure, match="its --grpc port") as raised:
        await to_thread(call_admin, str(server.addresses.grpc), "/v1/stats")
    assert str(raised.value).isprintable()


async def test_a_mistaken_request_is_an_error_and_changes_nothing(server):
    before = await evaluate(server)
    for route, body, message in [
        ("invalidate", b"", ""),
        ("invalidate", {}, ""),
        ("invalidate", b"[]", ""),
        ("invalidate", b"null", "invalid request"),
        ("invalidate", b"{", "invalid request"),
        ("invalidate", b"\xff", "invalid request"),
        ("invalidate", b"[" * 100_000, "invalid request"),
        ("invalidate", {"all": "true"}, "all"),
        ("invalidate", {"all": True, "nodes": ["n1"]}, "all"),
        ("invalidate", {"nodes": ["n1"], "predicate": ["NodePorts"]}, '"predicate"'),
        ("invalidate", {"nodes": "n1"}, "nodes"),
        ("invalidate", {"nodes": ["ghost"]}, "ghost"),
        ("invalidate", {"predicates": ["NodePortz"]}, "NodePortz"),
        ("invalidate", {"classIds": ["xyz"]}, "xyz"),
        ("invalidate", {"nodeSelector": "a in ("}, "a in ("),
        ("invalidate", {"\ud800": 1}, "invalid request"),
        ("explain", {}, "exactly one of `pod`, `name`"),
        ("explain", {"pod": POD, "name": "default/p"}, "exactly one"),
        ("explain", {"pod": "p"}, "invalid Pod"),
        ("explain", b'{"pod": {"spec": "\xff"}}', "invalid request"),
        ("explain", {"pod": b.pod("p", spread=[b.spread({})] * 17)}, "the limit is 16"),
        ("explain-pending", {"limit": 1001}, "at most 1000"),
        ("capacity", {"pod": POD, "replicas": -1}, "replicas"),
        ("capacity", {"shapes": [{"pod": POD}], "replicas": 1}, "its own `replicas`"),
        ("capacity", {"shapes": [{"pod": POD}] * 101}, "at most 100 shapes"),
        ("capacity", {"shapes": [{"replicas": 1}]}, "`pod` is missing"),
        ("capacity", {"shapes": [None]}, "invalid request"),
        ("capacity", {"shapes": {"pod": POD}}, "invalid request"),
        ("diff-classes", {"a": {"pod": POD}}, "exactly one"),
        ("classify", {}, "`pod` is missing"),
        ("classify", {"pod": POD, "node": "n1"}, '"node"'),
        ("classify", {"pod": b.pod("p", cpu="lots")}, "lots"),
    ]:
        status, answer = await server.admin(route, body)
        assert (status, answer["code"]) == (400, 3), body
        assert message in answer["message"]
    assert (await server.admin("classify", io.BytesIO(b" " * 5 * 2**20)))[0] == 413
    assert (await server.admin("invalidate"))[0] == 405
    assert (await server.admin("nothing"))[0] == 404
    assert server.engine.stats() == before


async def test_grpc_names_the_fault_in_a_request(channel):
    stub = EqclassStub(channel)
    for method, request, message in [
        (stub.Invalidate, pb.InvalidateRequest(predicates=["x" * 100_000]), "xxx"),
        (stub.Classify, pb.ClassifyRequest(), "`pod` is missing"),
        (stub.Classify, pb.ClassifyRequest(pod=b.pod("p", priority=1.5)), "priority"),
        (stub.Classify, pb.ClassifyRequest(pod=b.pod("p", priority=float("nan"))), "invalid Pod"),
    ]:
        with pytest.raises(grpc.aio.AioRpcError) as failed:
            await method(request)
        assert failed.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert message in failed.value.details()


@pytest.mark.parametrize(
    "method",
    [
        "eqclass.v1.Eqclass/Invalidate",
        "grpc.health.v1.Health/Check",
        "grpc.health.v1.Health/Watch",
        "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ],
)
@pytest.mark.parametrize(
    "data", [b"\xff\xff\xff", b"\x0a\x01\xff\x1a\x01\xff"], ids=["cut short", "not UTF-8"]
)
async def test_malformed_bytes_are_an_invalid_argument(server, channel, caplog, method, data):
    call = channel.unary_stream(f"/{method}")(data)
    assert (await call.code(), await call.details()) == (
        grpc.StatusCode.INVALID_ARGUMENT,
        "the request is not valid protobuf",
    )
    assert await server.refused("grpc", "malformed") == 1
    assert not any(record.exc_info for record in caplog.records)


async def test_health_and_availability_follow_sync(server, channel):
    health, answer = health_pb2_grpc.HealthStub(channel), health_pb2.HealthCheckResponse
    watch = health.Watch(health_pb2.HealthCheckRequest())
    assert (await watch.read()).status == answer.SERVING

    server.engine.set_synced(False)
    checked = await health.Check(health_pb2.HealthCheckRequest(service="eqclass.v1.Eqclass"))
    assert checked.status == (await watch.read()).status == answer.NOT_SERVING
    watch.cancel()
    with pytest.raises(grpc.aio.AioRpcError, match="UNAVAILABLE"):
        await EqclassStub(channel).ListClasses(pb.ListClassesRequest())
    with pytest.raises(grpc.aio.AioRpcError, match="NOT_FOUND"):
        await health.Check(health_pb2.HealthCheckRequest(service="other"))
    assert (await server.admin("invalidate", {"all": True}))[0] == 503
    for route, body in [("explain", {"pod": POD}), ("explain-pending", {}), ("capacity", {"pod": POD})]:
        assert (await server.admin(route, body))[0] == 503
    assert (await server.admin("stats"))[1]["synced"] is False


async def test_reflection_describes_the_service(channel):
    request = reflection_pb2.ServerReflectionRequest(file_containing_symbol="eqclass.v1.Eqclass")
    call = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo([request])
    (answer,) = [each async for each in call]
    file = descriptor_pb2.FileDescriptorProto.FromString(
        answer.file_descriptor_response.file_descriptor_proto[0]
    )
    assert "Invalidate" in [method.name for method in file.service[0].method]


def test_the_shipped_stubs_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "protos/generate.py", tmp_path], check=True)
    generated = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.py*")]
    assert len(generated) == 3
    for path in generated:
        assert (ROOT / path).read_text() == (tmp_path / path).read_text(), "run `make protos`"
