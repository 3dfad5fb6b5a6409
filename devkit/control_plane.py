"""etcd and kube-apiserver on free loopback ports."""

import base64
import itertools
import json
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self, TypeVar

import urllib3
import yaml

from devkit.api import PARALLEL_REQUESTS, Api
from devkit.process import Process, free_port, wait_for
from devkit.tools import DEFAULT_VERSION, tool

P = TypeVar("P", bound=Process)

DISABLED_ADMISSION = (
    # These wait for a kubelet or a controller that does not run here.
    "TaintNodesByCondition",
    "ServiceAccount",
    "StorageObjectInUseProtection",
    # Without these a pod states its own `priority` and `overhead`, as it does in in-process tests.
    "Priority",
    "RuntimeClass",
)
# Only requests by this namespace's service accounts are logged, so the benchmarks pay nothing.
AUDITED_NAMESPACE = "kube-system"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": [f"system:serviceaccounts:{AUDITED_NAMESPACE}"]}],
}
TOKEN_SECONDS = 7 * 24 * 3600


class ControlPlane:
    """A context manager. Leaving it stops everything that was started against it."""

    def __init__(self, version: str = DEFAULT_VERSION, api_server_flags: Sequence[str] = ()) -> None:
        self.version = version
        self._api_server_flags = api_server_flags
        self._servers: list[Process] = []
        self._components: list[Process] = []
        self._file_numbers = itertools.count(1)
        self._audit_read = 0

    def __enter__(self) -> Self:
        self.directory = Path(tempfile.mkdtemp(prefix="eqclass-"))
        self.certificate = self.directory / "tls.crt"
        self.key = self.directory / "tls.key"
        self.token = secrets.token_hex(16)
        try:
            self._write_credentials()
            self.etcd = self._start_etcd()
            self.api_server = self._start_api_server()
            self.api = Api(self.api_server.url, self.api_server.http)
            self.kubeconfig = self.write_kubeconfig(self.token)
            wait_for(lambda: self.api.list("Namespace", fields="metadata.name=default"), what="namespaces")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_components()
        for server in reversed(self._servers):
            server.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def restart_api_server(self) -> None:
        self.api_server.restart()

    def run(self, component: P, wait: bool = True) -> P:
        """Start a client of this control plane, to be stopped by `reset` or on exit."""
        self._components.append(component)
        return component.start(wait)

    def stop_components(self) -> None:
        while self._components:
            self._components.pop().kill()

    def reset(self) -> None:
        """Back to an empty cluster with nothing but etcd and the API server running."""
        self.stop_components()
        if not self.api_server.running:
            self.api_server.start()
        self.api.reset()

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        command = [tool("kubectl", self.version), "--kubeconfig", self.kubeconfig]
        command += ["--cache-dir", self.directory / "kubectl", *arguments]
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout

    def service_account_kubeconfig(self, name: str, namespace: str = "default") -> Path:
        """Credentials with only the rights that RBAC gives this existing service account."""
        path = self.api.path("ServiceAccount", name, namespace, "token")
        answer = self.api.request("POST", path, {"spec": {"expirationSeconds": TOKEN_SECONDS}})
        return self.write_kubeconfig(answer["status"]["token"])

    def audit(self) -> list[dict]:
        """The audit events of AUDITED_NAMESPACE's service accounts, since the last call."""
        with (self.directory / "audit.log").open("rb") as log:
            log.seek(self._audit_read)
            lines = [line for line in log if line.endswith(b"\n")]
        self._audit_read += sum(map(len, lines))
        return [json.loads(line) for line in lines]

    def forbidden(self) -> list[str]:
        """The messages of those of them that ended in a 403."""
        answers = (event.get("responseStatus", {}) for event in self.audit())
        return sorted({answer.get("message", "") for answer in answers if answer.get("code") == 403})

    def write_kubeconfig(self, token: str) -> Path:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": self.api_server.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        path = self.new_file("kubeconfig.yaml")
        path.write_text(yaml.safe_dump(config))
        return path

    def new_file(self, name: str) -> Path:
        return self.directory / f"{next(self._file_numbers)}-{name}"

    def serving_flags(self, port: int) -> list[str]:
        return [
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
        ]

    def https(self, headers: dict[str, str] | None = None) -> urllib3.PoolManager:
        return urllib3.PoolManager(
            headers=headers,
            ca_certs=str(self.certificate),
            maxsize=PARALLEL_REQUESTS,
            retries=False,
            timeout=120,
        )

    def _write_credentials(self) -> None:
        # One throwaway key serves TLS for every component and signs service account tokens.
        command = [tool("openssl", self.version), "req", "-x509", "-nodes", "-days", "7"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", "/CN=localhost"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", self.key, "-out", self.certificate]
        subprocess.run(command, check=True, capture_output=True)
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def _start_etcd(self) -> Process:
        url, peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command = [
            tool("etcd", self.version),
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
        ]
        self._servers.append(Process(command, self.new_file("etcd.log"), url, ready_path="/health"))
        return self._servers[-1].start()

    def _start_api_server(self) -> Process:
        port = free_port()
        (self.directory / "audit-policy.json").write_text(json.dumps(AUDIT_POLICY))
        command = [
            tool("kube-apiserver", self.version),
            *self.serving_flags(port),
            f"--etcd-servers={self.etcd.url}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.key}",
            f"--disable-admission-plugins={','.join(DISABLED_ADMISSION)}",
            "--delete-collection-workers=16",
            f"--audit-policy-file={self.directory / 'audit-policy.json'}",
            f"--audit-log-path={self.directory / 'audit.log'}",
            "--audit-log-maxsize=100000",  # Megabytes: never rotated.
            *self._api_server_flags,
        ]
        http = self.https({"Authorization": f"Bearer {self.token}"})
        log = self.new_file("kube-apiserver.log")
        self._servers.append(Process(command, log, f"https://127.0.0.1:{port}", http))
        return self._servers[-1].start()
