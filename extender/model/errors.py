class BadInput(ValueError):
    """The input is at fault, the message names the cause, and nothing was changed."""
