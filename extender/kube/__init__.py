"""Where cluster state comes from and where writes go: an API server, or snapshot files."""
