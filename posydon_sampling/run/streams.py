"""Random numbers: one stream for each binary, and kicks at chosen quantiles."""

import copy
import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from posydon_tracks.common.errors import InputError

_SEED_LIMIT = 2**63


def run_seed(entropy: Any, *salt: int) -> int:
    """Return a seed that fits an int64 column, from the ini's ``entropy``; fresh if None."""
    if entropy is not None:
        if isinstance(entropy, bool) or not isinstance(entropy, int | np.integer) or entropy < 0:
            raise InputError(f"entropy must be None or a whole number from 0 up, not {entropy!r}.")
        if entropy < _SEED_LIMIT and not any(salt):
            return int(entropy)
    sequence = np.random.SeedSequence(entropy, spawn_key=salt if any(salt) else ())
    return int(sequence.generate_state(1, np.uint64)[0]) % _SEED_LIMIT


def metallicity_key(metallicity: float) -> int:
    """Return a whole number that stands for a metallicity in a seed."""
    return int(np.float64(metallicity).view(np.uint64))


def reseed(generator: np.random.Generator, seed: int, metallicity: float, index: int) -> None:
    """Put `generator` at the start of one binary's own stream.

    The global generators are seeded too, or a step that uses them would draw the same numbers in
    every forked worker, and other ones in a replay.
    """
    key = (metallicity_key(metallicity), int(index))
    fresh = type(generator.bit_generator)(np.random.SeedSequence(int(seed), spawn_key=key))
    generator.bit_generator.state = fresh.state
    words = np.random.SeedSequence(int(seed), spawn_key=(*key, 0)).generate_state(4)
    np.random.seed(words)  # noqa: NPY002
    random.seed(words.tobytes())


class KickGenerator(np.random.Generator):
    """A generator that answers a supernova step's draws with chosen quantiles.

    For each kick the step draws a speed (chi-squared for a Maxwellian, normal for a
    log-normal, or none) and then three uniform angles. Each answer is the inverse
    distribution at one quantile, used once, so uniform quantiles leave any kick
    prescription as it is. Every other draw comes from the wrapped stream.
    """

    def __init__(self, stream: np.random.Generator) -> None:
        super().__init__(stream.bit_generator)
        self.load(())

    def load(self, quantiles: Sequence[float] | np.ndarray) -> None:
        """Set speed, azimuth, polar angle and mean anomaly for each kick of the next binary."""
        self._kicks = [
            ([kick[0]], list(kick[1:])) for kick in np.reshape(quantiles, (-1, 4)).tolist()
        ]

    def chisquare(self, df: Any, size: Any = None) -> Any:
        if np.size(df) != 1 or not self._speed_is_due(size):
            return super().chisquare(df, size)
        return _shaped(2 * special.gammaincinv(df / 2, self._kicks[0][0].pop()), size)

    def standard_normal(self, size: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not self._speed_is_due(size):
            return super().standard_normal(size, *args, **kwargs)
        return _shaped(special.ndtri(self._kicks[0][0].pop()), size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        is_single = size is None and np.ndim(low) == np.ndim(high) == 0
        is_angle = is_single and (low, high) != (0, 1)
        if not (self._kicks and is_angle):
            return super().uniform(low, high, size)
        angles = self._kicks[0][1]
        quantile = angles.pop(0)
        if not angles:
            del self._kicks[0]
        return low + quantile * (high - low)

    def _speed_is_due(self, size: Any) -> bool:
        return bool(self._kicks and self._kicks[0][0]) and np.prod(1 if size is None else size) == 1


class Bookmark(NamedTuple):
    """Where a `KickGenerator` and the global generators stand."""

    kicks: list[tuple[list[float], list[float]]]
    stream: Any
    of_numpy: Any
    of_python: Any

    @classmethod
    def of(cls, generator: KickGenerator) -> "Bookmark":
        """Return where they now stand."""
        own = copy.deepcopy(generator._kicks), generator.bit_generator.state
        return cls(*own, np.random.get_state(), random.getstate())  # noqa: NPY002

    def restore(self, generator: KickGenerator) -> None:
        """Put them back there."""
        generator._kicks, generator.bit_generator.state = copy.deepcopy(self.kicks), self.stream
        np.random.set_state(self.of_numpy)  # noqa: NPY002
        random.setstate(self.of_python)


def _shaped(value: Any, size: Any) -> Any:
    return value if size is None else np.full(size, value)
