"""The cluster and the files that the manual's examples speak of."""

import shutil

import yaml

from devkit import builders as b
from devkit import scheduler_config
from tests.manual.pages import ROOT

HEADER = "apiVersion: eqclass.extender/v1\nkind: Config\n"
CONFIG = f"""{HEADER}
rules: [{{name: licences, cel: "true"}}]
checks: [{{name: budget, namespaces: [ml]}}]
"""
MISSPELT = """apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: nginx
          resource: {requests: {cpu: 1}}
"""


def populate(api):
    api.create(b.namespace("ml"))
    nodes = [b.node(f"n{index}", cpu="4", zone="abc"[index % 3]) for index in range(6)]
    nodes.append(b.node("old", cpu="4", zone="a", unschedulable=True))
    nodes.append(b.node("gpu", cpu="4", zone="b", taints=[b.taint("gpu", "yes")]))
    running = [b.pod(f"db-{index}", cpu=f"{2300 + 100 * index}m", node=f"n{index}") for index in range(6)]
    gang = b.members("train", 2, prefix="train-", namespace="ml", requests={"nvidia.com/gpu": 1})
    api.create_many([*nodes, *running, *gang, b.pod("web-0", cpu=2), b.pod("web-2", cpu=42)])


def write_files(directory, plane):
    kubeconfig = yaml.safe_load(plane.kubeconfig.read_text())
    kubeconfig["contexts"].append({**kubeconfig["contexts"][0], "name": "prod"})
    web = b.deployment("web", 5, cpu="500m", spread=[b.spread({"app": "web"})])
    edited = scheduler_config("place", "http://127.0.0.1:8888")
    edited["extenders"][0]["ignorable"] = True
    files = {
        "kubeconfig": kubeconfig,
        "admin.conf": kubeconfig,
        "config.yaml": CONFIG,
        "typo.yaml": f"{HEADER}cache:\n  maxClases: 10\n",
        "deploy.yaml": web,
        "misspelt.yaml": MISSPELT,
        "edited.yaml": edited,
        "shop/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
        "shop/templates/web.yaml": web,
    }
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    shutil.copytree(ROOT / "deploy", directory / "deploy")
