{{- define "eqclass.flowSubjects" -}}
{{- range ternary (list "-scheduler" "") (list "-scheduler") .Values.rbac.separateAccount }}
- kind: ServiceAccount
  serviceAccount: {{- include "eqclass.account" (list $ .) | nindent 4 }}
{{- end }}
{{- end }}

{{- if .Values.flowSchema.enabled }}
# A renewal must not queue behind the scheduler's own burst of binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "eqclass.clusterMetadata" (list . "-leader-election") | nindent 2 }}
spec:
  matchingPrecedence: 150
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: {{- include "eqclass.flowSubjects" . | trim | nindent 8 }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
---
# The precedence and level of the cluster's own scheduler.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "eqclass.clusterMetadata" (list . "") | nindent 2 }}
spec:
  matchingPrecedence: 800
  priorityLevelConfiguration: {name: {{ .Values.flowSchema.priorityLevel | quote }}}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects: {{- include "eqclass.flowSubjects" . | trim | nindent 8 }}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: ["*"]}
{{- end }}
