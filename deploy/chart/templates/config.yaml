apiVersion: v1
kind: ConfigMap
metadata: {{- include "eqclass.metadata" (list . "") | nindent 2 }}
data:
  scheduler.yaml: |
    {{- include "eqclass.schedulerConfig" . | nindent 4 }}
  eqclass.yaml: |
    {{- merge (dict "apiVersion" "eqclass.extender/v1" "kind" "Config") .Values.eqclass.config | toYaml | nindent 4 }}
