{{- define "eqclass.selector" -}}
app.kubernetes.io/name: eqclass
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "eqclass.labels" -}}
{{ include "eqclass.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Each takes the root and what to add to the release's name. */}}
{{- define "eqclass.metadata" -}}
name: {{ print (first .).Release.Name (last .) | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "eqclass.labels" (first .) | nindent 2 }}
{{- end }}

{{/* For objects outside the release's namespace. A dot, since a namespace's name cannot have one. */}}
{{- define "eqclass.clusterName" -}}
{{- $release := (first .).Release -}}
{{ print $release.Name (last .) (ternary "" (print "." $release.Namespace) (eq $release.Namespace "kube-system")) | quote }}
{{- end }}

{{- define "eqclass.clusterMetadata" -}}
name: {{ include "eqclass.clusterName" . }}
labels: {{- include "eqclass.labels" (first .) | nindent 2 }}
{{- end }}

{{- define "eqclass.account" -}}
name: {{ print (first .).Release.Name (last .) | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* The subjects of a binding. */}}
{{- define "eqclass.schedulerSubject" -}}
- kind: ServiceAccount
  {{- include "eqclass.account" (list . "-scheduler") | nindent 2 }}
{{- end }}

{{- define "eqclass.sidecarSubject" -}}
- kind: ServiceAccount
  {{- include "eqclass.account" (list . (ternary "" "-scheduler" .Values.rbac.separateAccount)) | nindent 2 }}
{{- end }}

{{- define "eqclass.image" -}}
{{- with .Values.eqclass.image -}}
image: "{{ required "set eqclass.image.repository to the image built from the Dockerfile" .repository }}:{{ .tag | default $.Chart.AppVersion }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "eqclass.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Each of these is empty for no. */}}
{{- define "eqclass.batches" -}}
{{- if and (eq .Values.mode "place") (ne (toString .Values.batch) "false") }}yes{{ end -}}
{{- end }}
