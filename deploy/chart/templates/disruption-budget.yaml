apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "eqclass.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  # An unready replica schedules nothing, so it need not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "eqclass.selector" . | nindent 6 }}
