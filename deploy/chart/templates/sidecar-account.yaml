{{- if .Values.rbac.separateAccount }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "eqclass.metadata" (list . "") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "eqclass.metadata" (list . "-account") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ .Release.Name | quote }}
type: kubernetes.io/service-account-token
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "eqclass.clusterMetadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "eqclass.clusterName" (list . "") }}}
subjects: {{- include "eqclass.sidecarSubject" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "eqclass.metadata" (list . "") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Values.schedulerName | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "eqclass.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }}}
subjects: {{- include "eqclass.sidecarSubject" . | nindent 2 }}
