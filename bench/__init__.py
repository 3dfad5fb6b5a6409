"""Benchmarks: end to end, of placement quality, and of the parts."""
