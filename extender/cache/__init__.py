"""Class identity, cached results, catch-up and invalidation."""
