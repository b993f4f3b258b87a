"""The one kind of error whose message is written for the user."""


class InputError(Exception):
    """Something that the user supplied or set up cannot be used; the message says why."""
