"""Birth times as POSYDON draws them for each ``star_formation``."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.distributions import PiecewiseLinear, Uniform

SCHEMES = (
    "burst",
    "constant",
    "custom_linear",
    "custom_log10",
    "custom_linear_histogram",
    "custom_log10_histogram",
)


class BirthTimes(NamedTuple):
    """The map from a quantile to a birth time in yr, and its inverse."""

    time: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]


def birth_times(options: Mapping[str, Any]) -> float | BirthTimes:
    """Return the one birth time of a burst in yr, or else how the times are drawn."""
    scheme = str(options["star_formation"]).lower()
    require_known(scheme, SCHEMES, "star_formation")
    limit = require_number(options["max_simulation_time"], "max_simulation_time", above=0)
    if scheme == "burst":
        return require_number(options.get("burst_time", 0.0), "burst_time", below=limit)
    end = require_number(options.get("max_time", limit), "max_time")
    if scheme == "constant":
        start = require_number(options.get("min_time", 0.0), "min_time", below=end)
        return BirthTimes(Uniform(start, end).ppf, Uniform(start, end).cdf)
    ages = _read_ages(options.get("custom_ages_file"), histogram="histogram" in scheme)
    if "log10" in scheme:
        return BirthTimes(
            lambda quantile: end - 10 ** ages.ppf(quantile),
            lambda time: ages.cdf(np.log10(np.maximum(end - time, np.finfo(float).tiny))),
        )
    return BirthTimes(lambda quantile: end - ages.ppf(quantile), lambda time: ages.cdf(end - time))


def _read_ages(path: Any, histogram: bool) -> PiecewiseLinear:
    if not isinstance(path, str) or not Path(path).is_file():
        raise InputError(f"This star_formation needs custom_ages_file, and {path!r} is no file.")
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
        age, density = _histogram(lines) if histogram else _curve(lines)
        if not (np.isfinite([age, density]).all() and density.min() >= 0):
            raise ValueError("a value is negative or not finite")
        if not (np.diff(age) * (density[1:] + density[:-1])).sum() > 0:
            raise ValueError("no star is born")
    except ValueError as error:
        layout = (
            "a line of rising bin edges and a line of counts, separated by commas"
            if histogram
            else "two columns, age and density, separated by spaces"
        )
        raise InputError(f"custom_ages_file {path} must hold {layout}: {error}") from None
    return PiecewiseLinear(age, density)


def _curve(lines: list[str]) -> tuple[Floats, Floats]:
    age, density = np.loadtxt(lines, unpack=True, ndmin=2)
    order = np.argsort(age, kind="stable")
    return age[order], density[order]


def _histogram(lines: list[str]) -> tuple[Floats, Floats]:
    rows = [line.strip().rstrip(",") for line in lines if line.strip()[:1] not in ("", "#")]
    edges, counts = (np.loadtxt([row], delimiter=",", ndmin=1) for row in rows)
    if len(edges) != len(counts) + 1 or np.any(np.diff(edges) <= 0):
        raise ValueError(f"found {len(edges)} edges for {len(counts)} counts")
    return np.repeat(edges, 2)[1:-1], np.repeat(counts / np.diff(edges), 2)
