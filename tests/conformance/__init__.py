"""Differential tests against the real kube-scheduler. docs/conformance.md explains the method."""
