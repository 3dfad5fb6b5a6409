"""Stubs for eqclass.v1. `make protos` writes them from protos/."""
