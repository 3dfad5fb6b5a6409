# Headless, and with unready replicas too, because an invalidation must reach every one.
apiVersion: v1
kind: Service
metadata: {{- include "eqclass.metadata" (list . "") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "eqclass.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8889}
    - {name: grpc, port: 8890}
    - {name: metrics, port: 8891}
{{- if not .Values.admin.tokenSecret }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-admin") }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "eqclass.metadata" (list . "-admin") | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $existing | quote }}
{{- end }}
