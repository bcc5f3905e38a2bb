"""The errors that users see for bad input."""


class InputError(ValueError):
    """A file, setting or argument cannot be used; the message names the cause."""


class TimeOrderError(InputError):
    """A row's time is not a number, or lies before that of the row above it.

    Some releases of POSYDON wrote 0 or NaN on a row.
    """
