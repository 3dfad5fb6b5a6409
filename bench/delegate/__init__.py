"""A slow extender, wired directly to the scheduler and behind eqclass."""
