"""Gangs and external checks: what a pod must wait for before it may hold room."""
