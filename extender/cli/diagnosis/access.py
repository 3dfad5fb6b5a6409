"""Whether the credentials work and have the rights. Access reviews are answered, never stored."""

import asyncio
from collections import defaultdict
from pathlib import Path

import msgspec

from extender.cli.diagnosis.findings import Finding, error, warning
from extender.cli.diagnosis.rights import Right, Use, needed_rights
from extender.kube.client import Client, when_busy
from extender.kube.credentials import Credentials
from extender.model.api_server import ApiError
from extender.model.errors import BadInput
from extender.model.meta import Part

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class _Verdict(Part, frozen=True):
    allowed: bool = False


class _Review(Part, frozen=True):
    status: _Verdict


async def check_access(kubeconfig: Path | None, use: Use) -> list[Finding]:
    try:
        credentials = await Credentials.find(kubeconfig)
    except BadInput as problem:
        fix = "Give --kubeconfig the file that `serve` gets, or use --offline to check only a config."
        return [error("no-credentials", f"eqclass would not start: {problem}", fix)]
    lacking: dict[tuple[bool, str], list[str]] = defaultdict(list)
    async with Client(credentials) as client:
        rights = list(needed_rights(use))
        answers = await asyncio.gather(*(_allowed(client, each) for each in rights), return_exceptions=True)
    for right, answer in zip(rights, answers, strict=True):
        if isinstance(answer, ApiError):
            return [_no_answer(credentials.server, answer)]
        if isinstance(answer, BaseException):
            raise answer
        if not answer:
            lacking[right.essential, right.without].append(str(right))
    return [
        (error if essential else warning)(
            "missing-rights",
            f"eqclass may not {', '.join(names)}. So {without}.",
            "Bind it to the chart's role, with the values that you run it with: see docs/deployment.md.",
        )
        for (essential, without), names in lacking.items()
    ]


async def _allowed(client: Client, right: Right) -> bool:
    resource, _, subresource = right.resource.partition("/")
    attributes = {"verb": right.verb, "group": right.group, "resource": resource, "subresource": subresource}
    review = {"spec": {"resourceAttributes": attributes | {"namespace": right.namespace, "name": right.name}}}
    answer = await client.write("POST", REVIEWS, review, when_busy)
    try:
        return msgspec.json.decode(answer, type=_Review).status.allowed
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise ApiError(0, "the answer is not that of a Kubernetes API server") from None


def _no_answer(server: str, problem: ApiError) -> Finding:
    # Every known user may ask for a review, so a 403 means that we count as anonymous.
    if problem.status in (401, 403):
        cause = f"The API server at {server} does not accept the credentials: {problem}"
        return error("credentials-rejected", cause, "Renew the token or the client certificate.")
    cause = f"The API server at {server} cannot be used: {problem}"
    return error("api-unreachable", cause, "Check the server's address, its CA and the network path to it.")
