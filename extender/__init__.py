"""eqclass: a kube-scheduler extender that answers once per class of equivalent pods."""
