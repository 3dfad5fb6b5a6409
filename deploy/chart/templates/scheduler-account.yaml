apiVersion: v1
kind: ServiceAccount
metadata: {{- include "eqclass.metadata" (list . "-scheduler") | nindent 2 }}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "eqclass.clusterMetadata" (list $ (print "-" .)) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects: {{- include "eqclass.schedulerSubject" $ | nindent 2 }}
{{- end }}
---
# system:kube-scheduler may create any Lease, but renew only the default one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "eqclass.metadata" (list . "-scheduler") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .Values.schedulerName | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "eqclass.metadata" (list . "-scheduler") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ .Release.Name }}-scheduler"}
subjects: {{- include "eqclass.schedulerSubject" . | nindent 2 }}
---
# The scheduler reads from kube-system how to authenticate those who call its own port.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "eqclass.clusterMetadata" (list . "-authentication-reader") | nindent 2 }}
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: {{- include "eqclass.schedulerSubject" . | nindent 2 }}
