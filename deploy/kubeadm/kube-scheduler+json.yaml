# A kubeadm patch that gives the cluster's own scheduler eqclass as its sidecar: see docs/deployment.md.
# Replace EQCLASS_IMAGE. The pod is on the host's network, and every port stays on its loopback.
- op: add
  path: /spec/initContainers
  value:
    - name: gate
      restartPolicy: Always
      image: EQCLASS_IMAGE
      command: [python, -m, extender.cli.gate]
      args:
        - --config=/etc/eqclass/scheduler.yaml
        - --pipe=/run/gate/scheduler.yaml
        - --port=8888
      resources:
        requests: {cpu: 10m, memory: 32Mi}
      securityContext: &confined
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: eqclass, mountPath: /etc/eqclass, readOnly: true}
        - {name: gate, mountPath: /run/gate}
    - name: eqclass
      restartPolicy: Always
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
      securityContext: *confined
      volumeMounts:
        - {name: eqclass, mountPath: /etc/eqclass, readOnly: true}
        # The credentials library unpacks a kubeconfig's certificates there.
        - {name: tmp, mountPath: /tmp}
# A named pipe, which the gate writes only while eqclass is ready.
- {op: add, path: /spec/containers/0/command/-, value: --config=/run/gate/scheduler.yaml}
- {op: add, path: /spec/containers/0/volumeMounts/-, value: {name: gate, mountPath: /run/gate, readOnly: true}}
# The scheduler may wait at the gate for an hour.
- {op: replace, path: /spec/containers/0/startupProbe/failureThreshold, value: 360}
# The sidecar's readiness: the kubelet stops the scheduler, which releases its Lease as it exits.
- op: replace
  path: /spec/containers/0/livenessProbe
  value:
    httpGet: {host: 127.0.0.1, path: /readyz, port: 8888}
    periodSeconds: 2
    timeoutSeconds: 2
    failureThreshold: 15
- {op: add, path: /spec/volumes/-, value: {name: eqclass, hostPath: {path: /etc/eqclass, type: Directory}}}
- {op: add, path: /spec/volumes/-, value: {name: gate, emptyDir: {}}}
- {op: add, path: /spec/volumes/-, value: {name: tmp, emptyDir: {}}}
