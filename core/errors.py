"""The one kind of error whose message is written for the user."""


class InputError(Exception):
    """Something that the user supplied or set up cannot be used; the message says why."""


def one_line(error: Exception) -> str:
    """A library's error, fit to quote in such a message."""
    return " ".join(str(error).split()) or type(error).__name__
