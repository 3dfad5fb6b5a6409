apiVersion: apps/v1
kind: Deployment
metadata: {{- include "eqclass.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "eqclass.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "eqclass.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $ours := dict "kubectl.kubernetes.io/default-container" "eqclass" }}
        {{- $_ := set $ours "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" (.Values.failOpen | default false | ternary "tmp" "gate,tmp") }}
        {{- /* Both read the scheduler's config only at start. */}}
        {{- $_ := set $ours "checksum/scheduler-config" (include "eqclass.schedulerConfig" . | sha256sum) }}
        {{- merge $ours .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: "{{ .Release.Name }}-scheduler"
      enableServiceLinks: false
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels: {{- include "eqclass.selector" $ | nindent 20 }}
            {{- end }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- if .Values.failOpen }}
      # Not as a sidecar, whose failure to start would hold the scheduler back.
      containers:
        - name: eqclass
      {{- else }}
      # Sidecars start before the scheduler and stop after it.
      initContainers:
        - name: gate
          restartPolicy: Always
          {{- include "eqclass.image" . | nindent 10 }}
          command: [python, -m, extender.cli.gate]
          args:
            - --config=/etc/eqclass/config/scheduler.yaml
            - --pipe=/run/gate/scheduler.yaml
            - --port=8888
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          {{- include "eqclass.confined" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/eqclass/config, readOnly: true}
            - {name: gate, mountPath: /run/gate}
            # Admission adds the scheduler's token only where nothing is mounted at this path.
            - {name: gate, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        - name: eqclass
          restartPolicy: Always
      {{- end }}
          {{- include "eqclass.image" . | nindent 10 }}
          args:
            - serve
            - --scheduler-config=/etc/eqclass/config/scheduler.yaml
            - --config=/etc/eqclass/config/eqclass.yaml
            - --listen=127.0.0.1:8888
            - --admin={{ .Values.listenHost }}:8889
            - --grpc={{ .Values.listenHost }}:8890
            - --probes={{ .Values.listenHost }}:8891
            - --token-file=/etc/eqclass/admin/token
            - --log-format=json
            {{- if .Values.admin.tlsSecret }}
            - --tls-cert=/etc/eqclass/tls/tls.crt
            - --tls-key=/etc/eqclass/tls/tls.key
            - --plaintext=listen
            - --plaintext=probes
            {{- end }}
            {{- if eq (toString .Values.batch) "false" }}
            - --no-batch
            {{- end }}
            {{- if not .Values.preempt }}
            - --no-preempt
            {{- end }}
            {{- range .Values.eqclass.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # For commands run with kubectl exec.
            - {name: EQCLASS_TOKEN_FILE, value: /etc/eqclass/admin/token}
          ports:
            - {name: admin, containerPort: 8889}
            - {name: grpc, containerPort: 8890}
            - {name: metrics, containerPort: 8891}
          # Not /readyz: a restart would only begin a slow first list again.
          startupProbe:
            httpGet: {path: /healthz, port: 8891}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: 8891}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: 8891}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          resources: {{ toJson .Values.eqclass.resources }}
          {{- include "eqclass.confined" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/eqclass/config, readOnly: true}
            - {name: admin, mountPath: /etc/eqclass/admin, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.admin.tlsSecret }}
            - {name: tls, mountPath: /etc/eqclass/tls, readOnly: true}
            {{- end }}
            {{- if .Values.rbac.separateAccount }}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- end }}
            {{- range .Values.eqclass.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      {{- if not .Values.failOpen }}
      containers:
      {{- end }}
        - name: kube-scheduler
          {{- with .Values.scheduler.image }}
          image: "{{ required "set scheduler.image.repository to a kube-scheduler image" .repository }}:{{ .tag | default (regexFind `^v\d+\.\d+\.\d+` $.Capabilities.KubeVersion.Version) }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          command: [kube-scheduler]
          args:
            {{- if .Values.failOpen }}
            - --config=/etc/eqclass/config/scheduler.yaml
            {{- else }}
            # A named pipe, which the gate writes only while eqclass is ready.
            - --config=/run/gate/scheduler.yaml
            {{- end }}
            - --secure-port=10259
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: scheduler, containerPort: 10259}
          # It may wait at the gate for an hour, and the other probes wait with it.
          startupProbe:
            httpGet: {path: /livez, port: 10259, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 1800
          {{- if .Values.failOpen }}
          livenessProbe:
            httpGet: {path: /livez, port: 10259, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- else }}
          # The sidecar's readiness: the kubelet stops the scheduler, which releases its Lease as it exits.
          livenessProbe:
            httpGet: {path: /readyz, port: 8891}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 .Values.giveWayAfterSeconds) 2 }}
          {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          resources: {{ toJson .Values.scheduler.resources }}
          {{- include "eqclass.confined" . | nindent 10 }}
          volumeMounts:
            {{- if .Values.failOpen }}
            - {name: config, mountPath: /etc/eqclass/config, readOnly: true}
            {{- else }}
            - {name: gate, mountPath: /run/gate, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name | quote }}}}
        - {name: admin, secret: {secretName: {{ .Values.admin.tokenSecret | default (print .Release.Name "-admin") | quote }}}}
        {{- if not .Values.failOpen }}
        - {name: gate, emptyDir: {}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.admin.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if .Values.rbac.separateAccount }}
        # Naming the keys makes the kubelet wait until the token controller has filled them in.
        - name: account
          secret:
            secretName: "{{ .Release.Name }}-account"
            items: [{key: token, path: token}, {key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
