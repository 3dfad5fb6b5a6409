"""What people ask about a cluster: why a pod is pending, how many more fit. It changes no state."""
