"""The chart as installed on the real API server, and its replicas as processes."""

import base64
from pathlib import Path

import yaml

from devkit import ControlPlane, start_controller_manager, wait_for
from devkit.chart import CHART, IMAGES, helm
from tests.deploy.kubelet import Pod

NAME = "eqclass"
ADMIN, METRICS = 8889, 8891
PORTS = (8888, ADMIN, 8890, METRICS, 10259)


class Release:
    def __init__(self, plane: ControlPlane, directory: Path) -> None:
        self._plane, self._directory = plane, directory
        self.namespace = "kube-system"
        self.pods: list[Pod] = []

    def install(self, values: dict) -> None:
        flags = ["--install", f"--namespace={self.namespace}", IMAGES]
        helm("upgrade", NAME, CHART, *flags, values=values, plane=self._plane)

    def uninstall(self) -> None:
        helm("uninstall", NAME, f"--namespace={self.namespace}", "--ignore-not-found", plane=self._plane)

    def get(self, kind: str, name: str = NAME) -> dict:
        return self._plane.api.get(kind, name, self.namespace)

    def secret(self, name: str) -> dict[str, str]:
        data = self.get("Secret", name).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def issue_tokens(self) -> None:
        plane = self._plane
        flags = [f"--service-account-private-key-file={plane.key}", f"--root-ca-file={plane.certificate}"]
        with start_controller_manager(plane, ["serviceaccount-token"], flags):
            wait_for(lambda: self.secret(f"{NAME}-account"), what="the token controller")

    def replica(self, name: str) -> Pod:
        """Kubeconfig files stand in for in-cluster credentials, with the same tokens."""
        spec = self.get("Deployment")["spec"]["template"]["spec"]
        files = {volume["name"]: self._files(volume) for volume in spec["volumes"]}
        ours = self._plane.write_kubeconfig(files["account"]["token"])
        files["account"]["kubeconfig"] = ours.read_text()
        schedulers = self._plane.service_account_kubeconfig(spec["serviceAccountName"], self.namespace)
        config = yaml.safe_load(files["config"]["scheduler.yaml"])
        config["clientConnection"]["kubeconfig"] = str(schedulers)
        files["config"]["scheduler.yaml"] = yaml.safe_dump(config)
        delegated = [f"--{step}-kubeconfig={schedulers}" for step in ("authentication", "authorization")]
        flags = {
            "eqclass": [f"--kubeconfig={self._directory / name / 'account/kubeconfig'}"],
            "kube-scheduler": ["--bind-address=127.0.0.1", *delegated],
        }
        self.pods.append(Pod(self._directory / name, spec, files, flags, PORTS))
        return self.pods[-1]

    def _files(self, volume: dict) -> dict[str, str]:
        if "configMap" in volume:
            return self.get("ConfigMap", volume["configMap"]["name"])["data"]
        if "secret" not in volume:
            return {}
        data = self.secret(volume["secret"]["secretName"])
        return {item["path"]: data[item["key"]] for item in volume["secret"].get("items", [])} or data
