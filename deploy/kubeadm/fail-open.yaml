# In place of kube-scheduler+json.yaml, for a config from `scheduler-config --fail-open`.
# The scheduler neither waits for eqclass nor stops with it.
- op: add
  path: /spec/containers/-
  value:
    name: eqclass
    image: EQCLASS_IMAGE
    args:
      - serve
      - --kubeconfig=/etc/eqclass/kubeconfig
      - --scheduler-config=/etc/eqclass/scheduler.yaml
      - --listen=127.0.0.1:8888
      - --admin=127.0.0.1:8889
      - --grpc=127.0.0.1:8890
      - --log-format=json
    startupProbe:
      httpGet: {host: 127.0.0.1, path: /healthz, port: 8888}
      periodSeconds: 1
      timeoutSeconds: 5
      failureThreshold: 120
    livenessProbe:
      httpGet: {host: 127.0.0.1, path: /healthz, port: 8888}
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 6
    resources:
      requests: {cpu: 250m, memory: 512Mi}
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: eqclass, mountPath: /etc/eqclass, readOnly: true}
      # The credentials library unpacks a kubeconfig's certificates there.
      - {name: tmp, mountPath: /tmp}
- {op: add, path: /spec/containers/0/command/-, value: --config=/etc/eqclass/scheduler.yaml}
- {op: add, path: /spec/containers/0/volumeMounts/-, value: {name: eqclass, mountPath: /etc/eqclass, readOnly: true}}
- {op: add, path: /spec/volumes/-, value: {name: eqclass, hostPath: {path: /etc/eqclass, type: Directory}}}
- {op: add, path: /spec/volumes/-, value: {name: tmp, emptyDir: {}}}
