"""How many nodes the scheduler offers."""

# It stops looking only once it has this many, whatever the percentage. Fewer means that it saw them all.
SMALLEST_WINDOW = 100


def is_window(offered: int, nodes: int) -> bool:
    """Whether the scheduler may have stopped looking before it had seen every node."""
    return SMALLEST_WINDOW <= offered < nodes
