"""The error that users see for bad input."""


class InputError(ValueError):
    """A file, setting or argument cannot be used; the message names the cause."""
