"""Files as people and their tools write them."""

import json

from extender.model.kinds import POD

SAVED_AS = {
    "UTF-8": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))

FROM_HELM = """\
Pulled: charts/web:1.0.0
---
# Source: web/templates/empty.yaml

---
# Source: web/templates/service.yaml
apiVersion: v1
kind: Service
metadata: &shared {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: 2048
  labels: &shared
    version: 1.10
    canary: no
  annotations:
spec:
  replicas: 3  # at night
  template:
    metadata:
      labels:
        <<: *shared
        app: web
        80: żółć
        app: web
    spec:
      nodeSelector: {rack: 007, since: 2025-01-02, edge: }
      tolerations:
      containers:
        - &container
          name: a
          args: [1]
          resources: {limits: {cpu: 0.5, memory: 1e9}}
        - <<: *container
          name: b
...
---
"""


def decoded(pod: dict):
    return POD.decode(json.dumps(pod).encode())
