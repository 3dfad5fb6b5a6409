"""Plays the kubelet for one pod: runs its containers as processes on loopback, and acts on their probes.

It restarts a container at once every time, as the real one does the first time: the worst case for failover.
"""

import re
import subprocess
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import urllib3

from devkit import Process, free_port, tool, wait_for
from devkit.eqclass import EQCLASS

GRACE_SECONDS = 30


class Pod:
    """`files` holds each volume's files by name, and `flags` what each container needs outside a pod."""

    def __init__(self, directory: Path, spec: dict, files: dict, flags: dict, ports: tuple[int, ...]):
        self.directory = directory
        self.ports = {port: free_port() for port in ports}
        for volume in spec["volumes"]:
            folder = directory / volume["name"]
            folder.mkdir(parents=True)
            for name, text in files.get(volume["name"], {}).items():
                (folder / name).write_text(self.on_loopback(text))
        self.containers = {
            each["name"]: Container(self, each, flags.get(each["name"], []))
            for each in spec.get("initContainers", []) + spec["containers"]
        }

    def on_loopback(self, text: str) -> str:
        ports = rf"(?<=[:=])({'|'.join(map(str, self.ports))})\b"
        return re.sub(ports, lambda port: str(self.ports[int(port[0])]), text).replace("0.0.0.0", "127.0.0.1")

    def start(self) -> "Pod":
        *sidecars, main = self.containers.values()
        for container in sidecars:
            container.begin()
            wait_for(lambda each=container: each.started or each.restarts, 120, f"{container.name} to start")
            assert container.started, container.process.log()
        main.begin()
        return self

    def wait_ready(self) -> None:
        wait_for(lambda: all(each.ready() for each in self.containers.values()), 120, "a ready pod", 0.2)

    def delete(self, gracefully: bool = True) -> None:
        for container in reversed(self.containers.values()):
            container.end(gracefully)

    def metric(self, port: int, name: str, **labels: str) -> float:
        return Process([], self.directory, f"http://127.0.0.1:{self.ports[port]}").metric(name, **labels)

    def logs(self) -> str:
        return "".join(f"--- {path}\n{path.read_text()[-4000:]}" for path in self.directory.glob("*.log"))


class Container:
    def __init__(self, pod: Pod, spec: dict, flags: list) -> None:
        self.name, self.restarts, self.started = spec["name"], 0, False
        self._pod, self._spec = pod, spec
        programs = {"python": sys.executable, "kube-scheduler": tool("kube-scheduler"), "eqclass": EQCLASS}
        program, *words = spec.get("command", ["eqclass"]) + spec.get("args", [])
        command = [programs[program], *map(self._on_host, words), *map(pod.on_loopback, flags)]
        # Processes share this machine's name, so a sidecar knows its scheduler only by its calls.
        env = {"HOSTNAME": "no-such-host"}
        self.process = Process(command, pod.directory / f"{self.name}.log", "", env=env)
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._keep_running, daemon=True)

    def begin(self) -> None:
        self._thread.start()

    def end(self, gracefully: bool) -> None:
        self._ending.set()
        if not gracefully:
            self.process.kill()
        if self._thread.is_alive():
            self._thread.join()
        self._stop()

    def ready(self) -> bool:
        return self.process.running and self.started and self.passes("readinessProbe")

    def passes(self, kind: str) -> bool:
        if (probe := self._spec.get(kind)) is None:
            return True
        get = probe["httpGet"]
        named = {port["name"]: port["containerPort"] for port in self._spec.get("ports", [])}
        port = self._pod.ports[named.get(get["port"], get["port"])]
        url = f"{get.get('scheme', 'http').lower()}://127.0.0.1:{port}{get['path']}"
        # The kubelet verifies no certificate.
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        try:
            with urllib3.PoolManager(cert_reqs="CERT_NONE", retries=False) as http:
                return 200 <= http.request("GET", url, timeout=probe["timeoutSeconds"]).status < 400
        except (urllib3.exceptions.HTTPError, OSError):
            return False

    def _on_host(self, word: str) -> str:
        flag, _, path = word.partition("=")
        for mount in self._spec["volumeMounts"]:
            if Path(path).is_relative_to(mount["mountPath"]):
                return f"{flag}={self._pod.directory / mount['name'] / Path(path).name}"
        return self._pod.on_loopback(word)

    def _keep_running(self) -> None:
        while not self._ending.is_set():
            self.process.start(wait=False)
            self.started = self._probe("startupProbe", until_it_passes=True)
            if self.started:
                self._probe("livenessProbe", until_it_passes=False)
            if not self._ending.is_set():
                self._stop()
                self.restarts += 1

    def _probe(self, kind: str, until_it_passes: bool) -> bool:
        """False once the container has exited, or has failed the probe too often."""
        probe = self._spec.get(kind, {"periodSeconds": 0, "failureThreshold": 1})
        failures, due = 0, time.monotonic() + probe.get("initialDelaySeconds", 0)
        while self.process.running and not self._ending.wait(0.05):
            if time.monotonic() >= due:
                due = time.monotonic() + probe["periodSeconds"]
                failures = 0 if self.passes(kind) else failures + 1
                if until_it_passes and not failures:
                    return True
                if failures >= probe["failureThreshold"]:
                    break
        return False

    def _stop(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.stop(GRACE_SECONDS)
