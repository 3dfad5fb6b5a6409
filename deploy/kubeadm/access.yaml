# For the user `eqclass`, since a static pod has no service account. The ClusterRole comes from the chart.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: eqclass-kubeadm}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: eqclass-kubeadm}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: eqclass}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: eqclass-kubeadm, namespace: kube-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-scheduler]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: eqclass-kubeadm, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: eqclass-kubeadm}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: eqclass}]
---
# The precedence and level of the scheduler itself.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: eqclass-kubeadm}
spec:
  matchingPrecedence: 800
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects: [{kind: User, user: {name: eqclass}}]
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: ["*"]}
