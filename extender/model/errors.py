class BadInput(ValueError):
    """The input is at fault, the message names the cause, and nothing was changed."""


class BadField(BadInput):
    """`place` leads from the top of a document to what is wrong, by key and index."""

    def __init__(self, place: tuple[str | int, ...], problem: str) -> None:
        super().__init__(f"{path_of(place)}: {problem}")
        self.place = place


def path_of(place: tuple[str | int, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")


class Unavailable(Exception):
    """No answer now. The scheduler must get it as an `Error`, which it retries without an event."""


class Failure(Exception):
    """The command could not do its work, through no fault in its input."""
