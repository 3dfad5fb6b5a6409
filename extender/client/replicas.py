"""Finds the replicas behind some addresses, and calls each."""

import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from extender.model.address import Address

T = TypeVar("T")
E = TypeVar("E", bound=Exception)

_MAX_AT_ONCE = 32


class Replica(NamedTuple):
    address: Address
    name: str
    """The host as it was given, which the certificate must name."""


def replicas_at(given: Address) -> list[Replica]:
    """A name that does not resolve stays as it is, and so fails when it is called."""
    if given.host == "localhost":
        return [Replica(given, given.host)]
    try:
        found = socket.getaddrinfo(given.host, given.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return [Replica(given, given.host)]
    # A dual-stack Service lists each pod once per family.
    one_family = [each for each in found if each[0] == socket.AF_INET] or found
    hosts = sorted({str(each[4][0]) for each in one_family})
    return [Replica(Address(host, given.port), given.host) for host in hosts]


def call_each(
    replicas: Sequence[Replica], call: Callable[[Replica], T], failure: type[E], bad_request: type[E]
) -> tuple[dict[str, T], dict[str, E]]:
    """The answers and the failures, by address. All go at once, so that a dead replica delays no other.

    Raises the failure of a lone replica, and a `bad_request` that all of them agree on.
    """
    distinct = {str(replica.address): replica for replica in replicas}
    answers: dict[str, T] = {}
    failures: dict[str, E] = {}
    with ThreadPoolExecutor(_MAX_AT_ONCE) as threads:
        calls = {address: threads.submit(call, replica) for address, replica in distinct.items()}
        for address, outcome in calls.items():
            try:
                answers[address] = outcome.result()
            except (failure, bad_request) as error:
                failures[address] = error
    errors = list(failures.values())
    if not answers and (len(errors) == 1 or all(isinstance(each, bad_request) for each in errors)):
        raise errors[0]
    return answers, failures
