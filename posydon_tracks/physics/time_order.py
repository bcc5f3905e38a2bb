"""Time has to run forwards in a history. Some releases of POSYDON wrote 0 or NaN on a row."""

from posydon_tracks.base.errors import InputError


class TimeOrderError(InputError):
    """A row's time is not a number, or lies before that of the row above it."""
