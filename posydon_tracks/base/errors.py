"""The error that users see for bad input."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, setting or argument cannot be used; the message names the cause."""


def require_known(name: object, known: Iterable[str], what: str) -> None:
    """Raise `InputError`, with the nearest right spelling, unless `name` is in `known`."""
    choices = list(known)
    if name in choices:
        return
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        hint = f"Did you mean {by_lower_case[nearest[0]]!r}?"
    else:
        hint = f"Choose from: {', '.join(choices)}."
    raise InputError(f"Unknown {what}: {name!r}. {hint}")
