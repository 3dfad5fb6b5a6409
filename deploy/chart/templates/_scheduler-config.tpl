{{/* What `eqclass scheduler-config` prints, with the Lease in the release's namespace. A test compares them. */}}
{{- define "eqclass.schedulerConfig" -}}
{{- $place := eq .Values.mode "place" -}}
{{- if and .Values.allFilters (not $place) }}{{ fail "allFilters needs mode: place" }}{{ end -}}
{{- if has .Values.schedulerName (list "default-scheduler" "kube-scheduler" "kube-controller-manager") -}}
{{- fail (printf "schedulerName %s is taken by the control plane: this chart runs a second scheduler" .Values.schedulerName) -}}
{{- end -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {qps: 5000, burst: 5000}
leaderElection:
  resourceName: {{ .Values.schedulerName | quote }}
  resourceNamespace: {{ .Release.Namespace | quote }}
{{- with .Values.scheduler.percentageOfNodesToScore | default (ternary 1 0 $place) }}
percentageOfNodesToScore: {{ . }}
{{- end }}
profiles:
  - schedulerName: {{ .Values.schedulerName | quote }}
    {{- if $place }}
    plugins:
      multiPoint:
        disabled:
          - name: PodTopologySpread
          - name: InterPodAffinity
          {{- if .Values.allFilters }}
          {{- range list "NodeUnschedulable" "NodeName" "TaintToleration" "NodeAffinity" "NodePorts" "NodeResourcesFit" "DefaultPreemption" }}
          - name: {{ . }}
          {{- end }}
          {{- end }}
      preScore: {disabled: [{name: "*"}]}
      score: {disabled: [{name: "*"}]}
    {{- end }}
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: {{ ternary "place" "filter" $place }}
    preemptVerb: preempt
    {{- if .Values.bind }}
    bindVerb: bind
    {{- end }}
    nodeCacheCapable: true
    ignorable: false
    httpTimeout: 10s
{{- end }}
