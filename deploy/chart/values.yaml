# The spec.schedulerName of the pods to schedule, and the name of the scheduler's Lease.
schedulerName: eqclass
# place: eqclass chooses nodes and binds backlogs. assist: it only filters.
mode: place
# As `eqclass scheduler-config --bind` or `--no-bind`.
bind: true
# As `eqclass scheduler-config --all-filters`.
allFilters: false
# As `eqclass scheduler-config --fail-open`: while eqclass is down, the scheduler goes on without it.
failOpen: false
# With false, as `eqclass serve --no-batch`.
batch: true
# With false, as `eqclass serve --no-preempt`, and without the right to evict pods.
preempt: true
# Give gang members and pods that need a check the scheduling gate eqclass.extender/wait, so that the
# scheduler and autoscalers pass them over while they wait. The cluster must serve MutatingAdmissionPolicy.
schedulingGate: false

replicas: 2
# A scheduler whose sidecar has been unready for so long is stopped, which frees the Lease.
giveWayAfterSeconds: 30

scheduler:
  image:
    # Required: a kube-scheduler image that your cluster can pull.
    repository: ""
    # Default: the cluster's version.
    tag: ""
    pullPolicy: IfNotPresent
  # Default: the scheduler's own, or with allFilters 1 (100 nodes, in a cluster of up to 10,000).
  percentageOfNodesToScore: null
  # The `plugins` and `pluginConfig` of its profile, which eqclass follows too. To pack nodes:
  # {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}
  profile: {}
  extraArgs: []
  resources:
    requests: {cpu: "1", memory: 1Gi}

eqclass:
  image:
    # Required: the image built from the Dockerfile.
    repository: ""
    # Default: the chart's appVersion.
    tag: ""
    pullPolicy: IfNotPresent
  # The config file, without apiVersion and kind. A change is loaded without a restart.
  config: {}
  extraArgs: []
  extraVolumeMounts: []
  # It uses one core at most. A CPU limit would add its throttling to every pod's scheduling cycle.
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}

admin:
  # A Secret whose key `token` guards the admin and gRPC ports. Default: one is generated.
  tokenSecret: ""
  # A kubernetes.io/tls Secret for those two ports. Without one, the token crosses the pod network in the clear.
  tlsSecret: ""

# Where the admin, gRPC and probe ports listen: "[::]" if pods have IPv6 addresses.
listenHost: 0.0.0.0

rbac:
  # Custom controllers that own pods, to be read for the opt-out annotation:
  # [{apiGroups: [argoproj.io], resources: [rollouts]}]
  owners: []
  # A pod has one service account, so eqclass gets its own through a token Secret, which does not expire.
  # With false there is no such Secret, and eqclass has the scheduler's rights as well as its own.
  separateAccount: true

flowSchema:
  enabled: true
  priorityLevel: workload-high

priorityClassName: system-cluster-critical
imagePullSecrets: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
# Default: replicas prefer different nodes and zones.
affinity: {}
extraVolumes: []
