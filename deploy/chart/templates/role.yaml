# All that eqclass may do, apart from reading its scheduler's Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "eqclass.clusterMetadata" (list . "") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # patch wakes a refused pod, and removes the scheduling gate.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  # Nominations and checks.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Default spreading, and quotas.
  - apiGroups: [""]
    resources: [services, replicationcontrollers, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  # Attach limits, and resources that are devices.
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list, watch]
  # To choose victims.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Gangs.
  - apiGroups:
      - scheduling.x-k8s.io
      - scheduling.sigs.k8s.io
      - scheduling.volcano.sh
      - scheduling.incubator.k8s.io
      - scheduling.k8s.io
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  # A gang that cannot start gives its devices back. From 1.36 that needs `binding` too.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  # Owners, for the opt-out annotation.
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [apps]
    resources: [replicasets, deployments, statefulsets, daemonsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get]
  {{- range .Values.rbac.owners }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get]
  {{- end }}
  {{- if or .Values.bind (include "eqclass.batches" .) }}
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  {{- end }}
  {{- if .Values.preempt }}
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- end }}
