"""eqclass serve under a real kube-scheduler."""
