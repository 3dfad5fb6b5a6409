"""How many nodes the scheduler offers."""

# It stops looking only once it has this many, whatever the percentage. Fewer means that it saw them all.
SMALLEST_WINDOW = 100
