"""Approvals from outside that a pod must have before it is placed."""
