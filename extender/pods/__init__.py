"""The pods that wait for a node: the phase of each, and their order."""
