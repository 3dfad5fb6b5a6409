"""Whether the scheduler that this replica serves is the one that holds the scheduler's Lease."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Callable

from extender.kube.client import Client
from extender.kube.paths import object_path
from extender.model.api_server import ApiError
from extender.model.meta import Part

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
# kube-scheduler's default lease duration: after this long unseen, the Lease may have moved.
TRUST_SECONDS = 15.0


class _Spec(Part, frozen=True):
    holder_identity: str | None = None


class _Lease(Part, frozen=True):
    spec: _Spec = _Spec()


class LeaseFollower:
    def __init__(
        self, client: Client, namespace: str, name: str, set_leading: Callable[[bool], None]
    ) -> None:
        self._client = client
        self._path = object_path("coordination.k8s.io/v1", "leases", namespace, name)
        self._name = f"{namespace}/{name}"
        self._set_leading = set_leading
        # kube-scheduler calls itself <hostname>_<uuid>, and a sidecar shares the hostname.
        self._prefix = f"{os.environ.get('HOSTNAME') or socket.gethostname()}_"
        self._holder: str | None = None
        self._holder_is_ours = False
        self._known_by_name = False
        self._called = False
        self._leading = False
        set_leading(False)

    def note_call(self) -> None:
        """A scheduler calls only while it leads, so whoever holds the Lease now is ours."""
        self._called = True
        self._lead(True)

    async def run(self) -> None:
        seen_at, failing = time.monotonic(), False
        while True:
            try:
                self._observe(await self._read_holder())
                seen_at, failing = time.monotonic(), False
            except ApiError as error:
                if not failing:
                    log.warning("cannot read Lease %s: %s", self._name, error)
                failing = True
                if self._called:
                    seen_at, self._called, self._holder_is_ours = time.monotonic(), False, True
                elif time.monotonic() - seen_at > TRUST_SECONDS:
                    self._lead(False)
            await asyncio.sleep(POLL_SECONDS)

    async def _read_holder(self) -> str:
        try:
            return (await self._client.get(self._path, _Lease)).spec.holder_identity or ""
        except ApiError as error:
            if error.status == 404:
                return ""
            raise

    def _observe(self, holder: str) -> None:
        if holder == self._holder:
            # A call may be a stalled one from our scheduler's last term. If names tell, it does not last.
            self._holder_is_ours = self._called or (self._holder_is_ours and not self._known_by_name)
        else:
            # A call since the last look came from the old holder if that was ours, else from the new one.
            self._holder_is_ours = self._called and not self._holder_is_ours
        if holder.startswith(self._prefix):
            self._holder_is_ours = self._known_by_name = True
        self._holder, self._called = holder, False
        self._lead(self._holder_is_ours)

    def _lead(self, leading: bool) -> None:
        if leading != self._leading:
            self._leading = leading
            self._set_leading(leading)
            log.info("our scheduler %s Lease %s", "holds" if leading else "does not hold", self._name)
