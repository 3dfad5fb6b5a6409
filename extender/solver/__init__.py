"""Plans: where pods would go, and who would have to leave. Only `commit` changes the live state."""
