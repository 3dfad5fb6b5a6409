{{/* What `eqclass scheduler-config` prints, with the Lease in the release's namespace. A test compares them. */}}
{{- define "eqclass.schedulerConfig" -}}
{{- $place := eq .Values.mode "place" -}}
{{- if and .Values.allFilters (not $place) }}{{ fail "allFilters needs mode: place" }}{{ end -}}
{{- if .Values.failOpen -}}
{{- if or .Values.allFilters (not $place) }}{{ fail "failOpen needs mode: place without allFilters" }}{{ end -}}
{{- range list "rules" "plugins" "delegates" "checks" -}}
{{- if get $.Values.eqclass.config . }}{{ fail (printf "failOpen cannot be combined with eqclass.config.%s" .) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- with .Values.eqclass.config.scoring -}}
{{- if and $place (not $.Values.allFilters) (or .weights (ne (.strategy | default "LeastAllocated") "LeastAllocated")) -}}
{{- fail "the strategy and weights in eqclass.config.scoring would have no effect: move them to scheduler.profile" -}}
{{- end -}}
{{- end -}}
{{- if has .Values.schedulerName (list "default-scheduler" "kube-scheduler" "kube-controller-manager") -}}
{{- fail (printf "schedulerName %s is taken by the control plane: this chart runs a second scheduler" .Values.schedulerName) -}}
{{- end -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {qps: 5000, burst: 5000}
leaderElection:
  resourceName: {{ .Values.schedulerName | quote }}
  resourceNamespace: {{ .Release.Namespace | quote }}
{{- with .Values.scheduler.percentageOfNodesToScore | default (ternary 1 0 .Values.allFilters) }}
percentageOfNodesToScore: {{ . }}
{{- end }}
profiles:
  - schedulerName: {{ .Values.schedulerName | quote }}
    {{- with .Values.scheduler.profile }}
    {{- if and .plugins $.Values.allFilters }}{{ fail "allFilters would overwrite scheduler.profile.plugins" }}{{ end }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- if .Values.allFilters }}
    plugins:
      multiPoint:
        disabled:
          {{- range list "PodTopologySpread" "InterPodAffinity" "NodeUnschedulable" "NodeName" "TaintToleration" "NodeAffinity" "NodePorts" "NodeResourcesFit" "DefaultPreemption" }}
          - name: {{ . }}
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
    ignorable: {{ .Values.failOpen | default false }}
    httpTimeout: {{ ternary "15s" "10s" $place }}
  {{- if .Values.failOpen }}
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: batch
    nodeCacheCapable: true
    ignorable: true
    httpTimeout: 15s
  {{- end }}
{{- end }}
