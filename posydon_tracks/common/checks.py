"""Checks of single arguments and ini values; each raises an `InputError` that names the value."""

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from posydon_tracks.common.errors import InputError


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


def is_number(value: Any) -> bool:
    """Say whether `value` is a finite number, and no flag."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and abs(value) < math.inf


def require_number(
    value: Any,
    name: str,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    at_most: float = math.inf,
) -> float:
    """Return `value` as a float, if it is a finite number within the limits."""
    if is_number(value) and above < value < below and at_least <= value <= at_most:
        return float(value)
    limits = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    rules = [f" {word} {limit:g}" for word, limit in limits.items() if math.isfinite(limit)]
    rule = " and".join(rules) if is_number(value) else " a finite number"
    raise InputError(f"{name} must be{rule}, not {value!r}.")


def require_whole(value: Any, name: str, lowest: int, highest: float = math.inf) -> int:
    """Return `value` as an int, if it is a whole number within the limits; 1e5 will do."""
    if not is_number(value) or value % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if value < lowest:
        raise InputError(f"{name} must be at least {lowest}, not {int(value)}.")
    if value > highest:
        raise InputError(f"{name} can be at most {highest:,}, not {int(value):,}.")
    return int(value)


def require_fraction(value: Any, name: str) -> float:
    """Return `value` as a float, if it lies strictly between 0 and 1."""
    return require_number(value, f"{name} (0.02 is 2%)", above=0, below=1)


def require_flag(value: Any, name: str) -> None:
    """Refuse anything but True and False."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, without quotes, not {value!r}.")
