{{/* These three write CEL. The keys are those of extender/model/gangs.py; a test compares them. */}}
{{- define "eqclass.isGangMember" -}}
has(object.spec.schedulingGroup) || has(object.spec.workloadRef) ||
{{ list "scheduling.x-k8s.io/pod-group" "pod-group.scheduling.sigs.k8s.io" "pod-group.scheduling.sigs.k8s.io/name" "kueue.x-k8s.io/pod-group-name" | toJson -}}
.exists(key, object.metadata.?labels[?key].orValue("") != "") ||
{{ list "scheduling.k8s.io/group-name" "scheduling.volcano.sh/group-name" "kueue.x-k8s.io/pod-group-name" "gang.scheduling.koordinator.sh/name" | toJson -}}
.exists(key, object.metadata.?annotations[?key].orValue("") != "")
{{- end }}

{{- define "eqclass.queue" -}}
{{- range list "kueue.x-k8s.io/queue-name" "kueue.x-k8s.io/local-queue-name" "scheduling.volcano.sh/queue-name" "volcano.sh/queue-name" "quota.scheduling.koordinator.sh/name" -}}
object.metadata.?labels[?{{ toJson . }}].orValue(object.metadata.?annotations[?{{ toJson . }}].orValue(
{{- end }}""{{ repeat 5 "))" }}
{{- end }}

{{- define "eqclass.needsCheck" -}}
{{- $selector := .selector | default dict -}}
true
{{- with .namespaces }} && request.namespace in {{ toStrings . | toJson }}{{ end }}
{{- with .queues }} && {{ include "eqclass.queue" . }} in {{ toStrings . | toJson }}{{ end }}
{{- range $key, $value := $selector.matchLabels }}
  {{- printf " && object.metadata.?labels[?%s] == optional.of(%s)" (toJson $key) (toString $value | toJson) }}
{{- end }}
{{- range $selector.matchExpressions }}
  {{- printf " && %s" (has .operator (list "NotIn" "DoesNotExist") | ternary "!" "") -}}
  object.metadata.?labels[?{{ toJson .key }}]
  {{- with .values }}.optMap(value, value in {{ toStrings . | toJson }}).orValue(false){{ else }}.hasValue(){{ end }}
{{- end }}
{{- end }}

{{- if .Values.schedulingGate }}
{{- if .Values.failOpen }}{{ fail "schedulingGate cannot be combined with failOpen: only eqclass removes the gate" }}{{ end }}
{{- $apiVersion := "admissionregistration.k8s.io/v1beta1" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $apiVersion = print "admissionregistration.k8s.io/" . }}
{{- end }}
{{- end }}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata: {{- include "eqclass.clusterMetadata" (list . "-wait") | nindent 2 }}
spec:
  # A pod without the gate still waits for its gang and its checks.
  failurePolicy: Ignore
  # A webhook may set the scheduler's name or the labels.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: ours-to-schedule
      expression: >-
        object.spec.schedulerName == {{ toJson .Values.schedulerName }} && object.spec.?nodeName.orValue("") == ""
    - name: lacks-the-gate
      expression: >-
        !object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "eqclass.extender/wait")
    - name: waits
      expression: |-
        {{- include "eqclass.isGangMember" . | nindent 8 }}
        {{- range .Values.eqclass.config.checks }}
        || ({{ include "eqclass.needsCheck" . }})
        {{- end }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          has(object.spec.schedulingGates)
            ? [JSONPatch{op: "add", path: "/spec/schedulingGates/-", value: {"name": "eqclass.extender/wait"}}]
            : [JSONPatch{op: "add", path: "/spec/schedulingGates", value: [{"name": "eqclass.extender/wait"}]}]
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata: {{- include "eqclass.clusterMetadata" (list . "-wait") | nindent 2 }}
spec:
  policyName: {{ include "eqclass.clusterName" (list . "-wait") }}
{{- end }}
