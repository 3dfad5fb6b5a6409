"""The verbs that kube-scheduler calls, in their wire form."""
