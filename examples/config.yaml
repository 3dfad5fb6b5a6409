# For `eqclass serve --config`. Only apiVersion and kind are required; the values shown are the defaults.
apiVersion: eqclass.extender/v1
kind: Config

# How place mode chooses among the nodes that fit. Given `serve --scheduler-config`, the strategy and weights
# come from the scheduler's profile instead, unless that has no score plugins, as with --all-filters.
scoring:
  # LeastAllocated spreads the load. MostAllocated packs it, so that an autoscaler can remove empty nodes.
  strategy: LeastAllocated

  # kube-scheduler's score plugins, from 0 (off) to 100. Each scores a node from 0 to 100.
  weights:
    TaintToleration: 3                  # fewer untolerated PreferNoSchedule taints
    NodeAffinity: 2                     # preferred node affinity
    PodTopologySpread: 2                # ScheduleAnyway constraints; by default, spreads a controller's pods
    InterPodAffinity: 2                 # preferred pod affinity and anti-affinity
    NodeResourcesFit: 1                 # the strategy above
    NodeResourcesBalancedAllocation: 1  # CPU and memory used in equal shares
    ImageLocality: 1                    # the pod's images are already on the node

  # A pod that is not in a batch gets the best of the nodes that the scheduler offers. With a margin, it is
  # steered to another node whose weighted score is higher by this much, for one write and a second attempt.
  # steerMargin: 100

cache:
  # Beyond this many classes, those seen only once are dropped first.
  maxClasses: 1024

# Predicates of your own, each run once per class and changed node. See docs/rules.md.
# rules:
#   - name: team-nodes
#     pod: {labels: [team]}  # what the rule reads of the pod
#     cel: '!("team" in node.labels) || ("team" in pod.labels && pod.labels["team"] == node.labels["team"])'
#     reason: node(s) belonged to another team
