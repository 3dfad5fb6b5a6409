"""A client for the gRPC API. It loads neither the engine nor numpy."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any, Self, TypeVar

import grpc
from google.protobuf import json_format

from extender.scheduling.answers import Classification, ClassSummary, Invalidation, Stats
from extender.server.v1 import eqclass_pb2 as pb
from extender.server.v1.eqclass_pb2_grpc import EqclassStub

__all__ = [
    "BadRequest",
    "ClassSummary",
    "Classification",
    "Client",
    "ClientError",
    "Invalidation",
    "Stats",
    "TimedOut",
    "Unavailable",
]

T = TypeVar("T")

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    # The list of classes names every pending pod.
    ("grpc.max_receive_message_length", -1),
    # gRPC's own limit is two minutes, during which calls to a server that is back would still fail.
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class ClientError(Exception):
    """A call failed."""


class BadRequest(ClientError):
    """The request is at fault, so repeating it will not help."""


class Unavailable(ClientError):
    """eqclass cannot be reached, or has not loaded the cluster's state yet."""


class TimedOut(ClientError):
    """No answer came in time. The call may have taken effect."""


class Client:
    """Safe to share between threads. It connects on the first call."""

    def __init__(self, address: str = "127.0.0.1:8890", *, timeout: float = 10.0) -> None:
        """`address` is that of `eqclass serve --grpc`. `timeout` is in seconds, for each call."""
        if "://" in address or not address.rpartition(":")[2].isdecimal():
            raise ValueError(f"{address!r} is not HOST:PORT, such as 127.0.0.1:8890")
        self._address = address
        self._timeout = _checked(timeout)
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self._stub = EqclassStub(self._channel)
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def classify(self, pod: Mapping[str, Any], *, timeout: float | None = None) -> Classification:
        """The class of a pod, given as its manifest. The pod need not exist."""
        if not isinstance(pod, Mapping):
            raise TypeError(f"pod must be a dict, not {type(pod).__name__}")
        try:
            request = json_format.ParseDict({"pod": dict(pod)}, pb.ClassifyRequest())
        except json_format.ParseError as error:
            raise BadRequest(f"the pod is not plain JSON: {error}") from None
        answer: pb.ClassifyResponse = self._call(self._stub.Classify, request, timeout)
        return Classification(answer.class_id, answer.opted_out)

    def list_classes(self, *, timeout: float | None = None) -> list[ClassSummary]:
        """The classes that have a cached result or a pending pod, the busiest first."""
        answer: pb.ListClassesResponse = self._call(self._stub.ListClasses, pb.ListClassesRequest(), timeout)
        return [
            ClassSummary(
                class_id=each.class_id,
                cached=each.cached,
                hits=int(each.hits),
                feasible_nodes=each.feasible_nodes if each.HasField("feasible_nodes") else None,
                pending_pods=list(each.pending_pods),
                owners=list(each.owners),
            )
            for each in answer.classes
        ]

    def stats(self, *, timeout: float | None = None) -> Stats:
        answer: pb.StatsResponse = self._call(self._stub.Stats, pb.StatsRequest(), timeout)
        names = (field.name for field in fields(Stats) if field.name != "synced")
        return Stats(synced=answer.synced, **{name: int(getattr(answer, name)) for name in names})

    def invalidate(
        self,
        *,
        all: bool = False,
        class_ids: Iterable[str] | None = None,
        nodes: Iterable[str] | None = None,
        node_selector: str = "",
        predicates: Iterable[str] | None = None,
        timeout: float | None = None,
    ) -> Invalidation:
        """Drops everything, or the results that match every other argument that is given."""
        request = pb.InvalidateRequest(
            all=all,
            class_ids=_names("class_ids", class_ids),
            nodes=_names("nodes", nodes),
            node_selector=node_selector,
            predicates=_names("predicates", predicates),
        )
        answer: pb.InvalidateResponse = self._call(self._stub.Invalidate, request, timeout)
        return Invalidation(answer.invalidated, int(answer.generation))

    def _call(self, method: Callable[..., T], request: object, timeout: float | None) -> T:
        if self._closed:
            raise ClientError("the client is closed")
        seconds = self._timeout if timeout is None else _checked(timeout)
        try:
            return method(request, timeout=seconds)
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
        if code == grpc.StatusCode.INVALID_ARGUMENT:
            raise BadRequest(details)
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            raise TimedOut(f"eqclass at {self._address} did not answer within {seconds:g}s")
        if code == grpc.StatusCode.UNAVAILABLE:
            raise Unavailable(f"eqclass at {self._address} is unavailable: {details}")
        raise ClientError(f"eqclass at {self._address} answered {code.name}: {details}")


def _checked(timeout: float) -> float:
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
    return timeout


def _names(argument: str, names: Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str | bytes):
        raise TypeError(f"{argument} must be a list of names, such as [{names!r}]")
    # On the wire an empty list is no restriction, which would select far more than was meant.
    if not (listed := list(names)):
        raise ValueError(f"{argument} is empty: leave it out to select regardless of it")
    return listed
