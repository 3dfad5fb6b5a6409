# Uses every key, and must go on loading. Add to it; change nothing that is here.
apiVersion: eqclass.extender/v1
kind: Config
scoring:
  strategy: MostAllocated
  weights:
    TaintToleration: 4
    NodeAffinity: 3
    PodTopologySpread: 5
    InterPodAffinity: 6
    NodeResourcesFit: 7
    NodeResourcesBalancedAllocation: 0
    ImageLocality: 2
  steerMargin: 100
steering: {nominateAhead: true}
cache: {maxClasses: 64}
rules:
  - name: team-nodes
    pod: &inputs
      labels: [team]
      annotations: true
      nodeSelector: [disk]
      requests: [cpu]
      namespace: true
      images: true
      priority: true
      priorityClassName: true
      runtimeClassName: true
      schedulerName: true
      serviceAccountName: true
    cel: node.labels[?"team"].orValue("") == pod.labels[?"team"].orValue("")
    reason: node(s) belonged to another team
plugins:
  - name: quiet-node
    settings: {maxCpuPercent: 50}
    ttl: 5m
    timeout: 500ms
    onError: pass
delegates:
  - name: licences
    url: https://127.0.0.1:9000/filter
    nodeCacheCapable: true
    pod: *inputs
    ttl: 1h30m
    dependsOnPods: true
    timeout: 2s
    onError: pass
    tls: {caFile: ca.crt, certFile: client.crt, keyFile: client.key, serverName: licences.example}
gangs: {timeout: 90s, collectAfter: 1m, collectFor: 1h, networkTiers: {}, upstreamGroups: Eqclass}
checks:
  - name: budget
    selector:
      matchLabels: {team: ml}
      matchExpressions: [{key: tier, operator: In, values: [batch]}]
    namespaces: [ml]
    queues: [gpu]
    backoff: 10s
    maxBackoff: 10m
    retryLimit: 5
