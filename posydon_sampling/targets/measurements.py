"""The measured values of an observed system, with their errors and the model's."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from posydon_sampling.targets.box import Range
from posydon_tracks.analysis.columns import ALL_COLUMNS, TEXT_COLUMNS, unknown_column
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import is_number, require_known
from posydon_tracks.common.errors import InputError

ModelError = str | Mapping[str, str | float]


@dataclass(frozen=True)
class Measurement:
    """A value with Gaussian errors, which may differ below and above."""

    column: str
    value: float
    minus: float
    plus: float

    def range(self, n_sigma: float) -> Range:
        """Return the range that counts as a match."""
        low, high = self.value - n_sigma * self.minus, self.value + n_sigma * self.plus
        return Range(self.column, low, high)

    def chi(self, values: Floats) -> Floats:
        """Return by how many errors `values` lie above the measured one."""
        offsets = values - self.value
        return offsets.clip(max=0) / self.minus + offsets.clip(min=0) / self.plus


def is_logarithm(column: str) -> bool:
    """Say whether a column holds the decimal logarithm of its quantity."""
    return "log_" in column or "lg_" in column


def parse_measurements(observed: object, model_error: ModelError | None) -> list[Measurement]:
    """Read ``{column: (value, sigma)}`` or ``(value, minus, plus)``, and add the model's error."""
    if not isinstance(observed, Mapping):
        raise InputError(
            f"observed must be like {{'orbital_period': (5.6, 0.1)}}, not {observed!r}."
        )
    added = model_error if isinstance(model_error, Mapping) else {}
    for column in added:
        require_known(column, observed, "observed column in model_error")
    if not isinstance(model_error, Mapping | None):
        if not isinstance(model_error, str):
            raise InputError(
                f"model_error must be a percentage such as '5%', or a dict such as "
                f"{{'orbital_period': '5%', 'eccentricity': 0.02}}, not {model_error!r}."
            )
        added = dict.fromkeys(observed, model_error)

    measurements = []
    for column, numbers in observed.items():
        if column not in (*ALL_COLUMNS, *TEXT_COLUMNS):
            raise unknown_column(column)
        if column in TEXT_COLUMNS:
            raise InputError(f"{column} is text and cannot be measured; put it in the limits.")
        shaped = isinstance(numbers, list | tuple) and len(numbers) in (2, 3)
        if not shaped or not all(map(is_number, numbers)) or min(numbers[1:]) <= 0:
            raise InputError(
                f"The observed {column} must be (value, sigma) or (value, minus, plus) with "
                f"positive errors, not {numbers!r}."
            )
        value = float(numbers[0])
        extra = _model_error(column, value, added.get(column, 0.0))
        errors = math.hypot(numbers[1], extra), math.hypot(numbers[-1], extra)
        measurements.append(Measurement(column, value, *errors))
    return measurements


def _model_error(column: str, value: float, given: str | float) -> float:
    """Return an error in the column's unit. A percentage is of the quantity, not of its log."""
    if isinstance(given, str):
        if percentage := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", given):
            share = float(percentage[1]) / 100
            return math.log10(1 + share) if is_logarithm(column) else share * abs(value)
    elif is_number(given) and given >= 0:
        return float(given)
    raise InputError(
        f"The model_error of {column} must be a percentage such as '5%', or a number from 0 up "
        f"in the column's unit, not {given!r}."
    )
