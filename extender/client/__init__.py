"""A client for the gRPC API. It loads neither the engine nor numpy."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar

import grpc
import msgspec
from google.protobuf import json_format

from extender.checks.reports import CheckOutcome, CheckOutcomes
from extender.client.files import ClientFiles
from extender.client.replicas import Replica, call_each, replicas_at
from extender.gangs.reports import GangList, GangSummary
from extender.insight.answers import Capacity, ClassDiff, ClassList, Explanation, PendingReport
from extender.model.address import Address
from extender.model.errors import BadInput
from extender.model.files import read_file
from extender.model.tls import FilePath
from extender.scheduling.answers import Classification, ClassSummary, Invalidation, Stats
from extender.server.v1 import eqclass_pb2 as pb
from extender.server.v1.eqclass_pb2_grpc import EqclassStub

__all__ = [
    "BadRequest",
    "Capacity",
    "CheckOutcome",
    "ClassDiff",
    "ClassSummary",
    "Classification",
    "Client",
    "ClientError",
    "Explanation",
    "GangSummary",
    "Invalidation",
    "PendingReport",
    "ReplicasFailed",
    "Stats",
    "TimedOut",
    "Unauthenticated",
    "Unavailable",
]

T = TypeVar("T")
Manifest = Mapping[str, Any]


class ClientError(Exception):
    """A call failed."""


class BadRequest(ClientError):
    """The request is at fault, so repeating it will not help."""


class Unavailable(ClientError):
    """eqclass cannot be reached, or has not loaded the cluster's state yet."""


class TimedOut(ClientError):
    """No answer came in time. The call may have taken effect."""


class Unauthenticated(ClientError):
    """The token is missing or wrong."""


class ReplicasFailed(ClientError):
    """A call meant for every replica failed on some. Repeating it is safe."""

    def __init__(self, reached: list[str], failed: dict[str, ClientError]) -> None:
        causes = "; ".join(f"{address}: {error}" for address, error in failed.items())
        super().__init__(f"{len(failed)} of {len(reached) + len(failed)} replicas failed: {causes}")
        self.reached = reached
        self.failed = failed


_ERRORS = {
    grpc.StatusCode.UNAVAILABLE: (Unavailable, "is unavailable"),
    grpc.StatusCode.UNAUTHENTICATED: (Unauthenticated, "refused the call"),
}
_MAX_CHANNELS = 32
_CHANNEL_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.enable_http_proxy", 0),
    # The list of classes names every pending pod.
    ("grpc.max_receive_message_length", -1),
    # Otherwise a new channel inherits another's back-off, and fails although the server is back.
    ("grpc.use_local_subchannel_pool", 1),
]


class Client:
    """Safe to share between threads. It connects on the first call."""

    def __init__(
        self,
        address: str | Iterable[str] = "127.0.0.1:8890",
        *,
        timeout: float = 10.0,
        tls: bool | None = None,
        token_file: FilePath | None = None,
        ca_file: FilePath | None = None,
        cert_file: FilePath | None = None,
        key_file: FilePath | None = None,
        server_name: str | None = None,
    ) -> None:
        """`address` is that of `eqclass serve --grpc`, or several. `timeout` is in seconds, for each call.

        An invalidation goes to every address that each name resolves to, and a question to the first
        address that is available. The files and `server_name` default to EQCLASS_TOKEN_FILE and so on.
        Unless `tls` says otherwise, TLS is on if there is a CA or a client certificate.
        """
        self._addresses = [
            Address.parse(each) for each in ([address] if isinstance(address, str) else address)
        ]
        if not self._addresses:
            raise ValueError("no address is given")
        self._timeout = _checked(timeout)
        self._files = files = ClientFiles(token_file, ca_file, cert_file, key_file, server_name)
        self._tls = bool(files.ca_file or files.cert_file) if tls is None else tls
        self._closed = False
        # With the certificates that each was opened with. A channel closes when its last user drops it.
        self._stubs: dict[Replica, tuple[list[bytes | None], EqclassStub]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._stubs.clear()

    def classify(self, pod: Manifest, *, timeout: float | None = None) -> Classification:
        """The class of a pod, given as its manifest. The pod need not exist."""
        return self._ask("Classify", {"pod": _manifest(pod)}, Classification, timeout)

    def list_classes(self, *, timeout: float | None = None) -> list[ClassSummary]:
        """The classes that have a cached result or a pending pod, the busiest first."""
        return self._ask("ListClasses", {}, ClassList, timeout).classes

    def diff_classes(
        self, a: Manifest | str, b: Manifest | str, *, timeout: float | None = None
    ) -> ClassDiff:
        """Each is a pod's manifest, the namespace/name of a pending pod, or a class id."""
        return self._ask("DiffClasses", {"a": _subject(a), "b": _subject(b)}, ClassDiff, timeout)

    def explain(
        self, pod: Manifest | str, *, per_node: bool = False, timeout: float | None = None
    ) -> Explanation:
        """Where a pod fits, and why not elsewhere. Give its manifest, or its namespace/name."""
        subject = {"name": pod} if isinstance(pod, str) else {"pod": _manifest(pod)}
        return self._ask("Explain", {**subject, "per_node": per_node}, Explanation, timeout)

    def explain_pending(
        self, namespace: str = "", *, limit: int = 100, timeout: float | None = None
    ) -> PendingReport:
        """The pending pods of a namespace, or of all, explained once per class."""
        return self._ask("ExplainPending", {"namespace": namespace, "limit": limit}, PendingReport, timeout)

    def capacity(
        self,
        shapes: Manifest | Iterable[tuple[Manifest, int | None]],
        *,
        pending: bool = False,
        remove_nodes: Iterable[str] = (),
        remove_node_selector: str = "",
        add_nodes: Mapping[str, int] | None = None,
        add_fewest: str = "",
        timeout: float | None = None,
    ) -> Capacity:
        """How many replicas of a pod fit, or of several pods, each with the number wanted.

        The pods of removed nodes are placed first, and with `pending` the cluster's pending pods.
        `add_nodes` maps a node's name to the number of copies of it to imagine. `add_fewest` names a node
        of which to add the fewest copies that make everything fit.
        """
        pairs = [(shapes, None)] if isinstance(shapes, Mapping) else shapes
        request = {
            "shapes": [{"pod": _manifest(pod), "replicas": replicas} for pod, replicas in pairs],
            "remove_nodes": _names("remove_nodes", remove_nodes or None),
            "remove_node_selector": remove_node_selector,
            "add_nodes": [
                *({"like": name, "count": count} for name, count in (add_nodes or {}).items()),
                *([{"like": add_fewest, "auto": True}] if add_fewest else []),
            ],
            "pending": pending,
        }
        return self._ask("Capacity", request, Capacity, timeout)

    def list_gangs(self, *, timeout: float | None = None) -> list[GangSummary]:
        return self._ask("ListGangs", {}, GangList, timeout).gangs

    def set_check(
        self,
        check: str,
        state: str,
        *,
        pod: str = "",
        gang: str = "",
        namespace: str = "default",
        uids: Iterable[str] | None = None,
        attempt: int = 0,
        message: str = "",
        timeout: float | None = None,
    ) -> list[CheckOutcome]:
        """Sets a check to Ready, Retry, Rejected or Pending, on a pod or on a gang's pending members.

        `uids` and `attempt` say whom the answer is meant for, so that a late one changes nothing.
        """
        whom = {"namespace": namespace, "pod": pod, "gang": gang, "uids": _names("uids", uids)}
        request = {"check": check, "state": state, "attempt": attempt, "message": message, **whom}
        return self._ask("SetCheck", request, CheckOutcomes, timeout).pods

    def stats(self, *, timeout: float | None = None) -> Stats:
        return self._ask("Stats", {}, Stats, timeout)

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
        """Drops everything, or the results that match every other argument that is given.

        Names in `nodes` that the cluster lacks come back in `unknown_nodes`, unless all are: that is
        a BadRequest. Of several replicas, the answer is that of the one which dropped most.
        """
        request = pb.InvalidateRequest(
            all=all,
            class_ids=_names("class_ids", class_ids),
            nodes=_names("nodes", nodes),
            node_selector=node_selector,
            predicates=_names("predicates", predicates),
        )
        answers: list[pb.InvalidateResponse] = self._call_all("Invalidate", request, timeout)
        answer = max(answers, key=lambda each: each.invalidated)
        return Invalidation(answer.invalidated, int(answer.generation), list(answer.unknown_nodes))

    def _ask(self, method: str, fields: dict[str, Any], kind: type[T], timeout: float | None) -> T:
        try:
            request = json_format.ParseDict(fields, getattr(pb, f"{method}Request")())
        except json_format.ParseError as error:
            raise BadRequest(f"the request is not plain JSON of the right types: {error}") from None
        answer = json_format.MessageToDict(
            self._call(method, request, timeout),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
        )
        # Not strict, since totals travel as doubles.
        return msgspec.convert(answer, kind, strict=False)

    def _call(self, method: str, request: object, timeout: float | None) -> Any:
        """Asks the first address that is available."""
        *others, last = (Replica(address, address.host) for address in self._addresses)
        for replica in others:
            with suppress(Unavailable):
                return self._call_one(replica, method, request, timeout)
        return self._call_one(last, method, request, timeout)

    def _call_all(self, method: str, request: object, timeout: float | None) -> list[Any]:
        replicas = [replica for address in self._addresses for replica in replicas_at(address)]
        answers, failed = call_each(
            replicas,
            lambda replica: self._call_one(replica, method, request, timeout),
            ClientError,
            BadRequest,
        )
        if failed:
            raise ReplicasFailed(list(answers), failed)
        return list(answers.values())

    def _call_one(self, replica: Replica, method: str, request: object, timeout: float | None) -> Any:
        if self._closed:
            raise ClientError("the client is closed")
        seconds = self._timeout if timeout is None else _checked(timeout)
        try:
            metadata = tuple(self._files.headers().items())
            return getattr(self._stub(replica), method)(request, timeout=seconds, metadata=metadata)
        except BadInput as error:
            raise ClientError(str(error)) from None
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
        # The next call connects afresh, and so follows a replica that has moved.
        self._stubs.pop(replica, None)
        if code == grpc.StatusCode.INVALID_ARGUMENT:
            raise BadRequest(details)
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            raise TimedOut(f"eqclass at {replica.address} did not answer within {seconds:g}s")
        kind, outcome = _ERRORS.get(code, (ClientError, f"answered {code.name}"))
        raise kind(f"eqclass at {replica.address} {outcome}: {details}")

    def _stub(self, replica: Replica) -> EqclassStub:
        files, address = self._files, replica.address
        paths = (files.ca_file, files.key_file, files.cert_file) if self._tls else ()
        pems = [read_file(path) if path else None for path in paths]
        if (known := self._stubs.get(replica)) and known[0] == pems:
            return known[1]
        if self._tls:
            name = str(address._replace(host=files.server_name or replica.name))
            options = [*_CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", name)]
            channel = grpc.secure_channel(str(address), grpc.ssl_channel_credentials(*pems), options)
        else:
            channel = grpc.insecure_channel(str(address), _CHANNEL_OPTIONS)
        if len(self._stubs) >= _MAX_CHANNELS:
            self._stubs.clear()
        self._stubs[replica] = known = pems, EqclassStub(channel)
        return known[1]


def _manifest(pod: Manifest) -> dict[str, Any]:
    if not isinstance(pod, Mapping):
        raise TypeError(f"pod must be a dict, not {type(pod).__name__}")
    return dict(pod)


def _subject(given: Manifest | str) -> dict[str, Any]:
    if isinstance(given, str):
        return {"name" if "/" in given else "class_id": given}
    return {"pod": _manifest(given)}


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
