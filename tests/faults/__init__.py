"""Faults during a burst on the real control plane. The soak runs the same ones at length."""
