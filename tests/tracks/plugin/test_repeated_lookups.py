"""The short cuts in POSYDON's detached step change no digit."""

import itertools

import numpy as np
import pytest

from posydon_tracks.plugin.repeated_lookups import QUICK_NUMPY

NUMBERS = [0, 1, 0.5, *np.array([-0.0, 0.0, 0.5, -3.0, 1e300, np.inf, np.nan]), np.float32(0.1)]


@pytest.mark.parametrize("name", ["max", "min"])
def test_the_extreme_of_a_pair_is_numpys_in_value_sign_and_type(name):
    quick, own = getattr(QUICK_NUMPY, name), getattr(np, name)
    for pair in map(list, itertools.product(NUMBERS, repeat=2)):
        assert (repr(quick(pair)), type(quick(pair))) == (repr(own(pair)), type(own(pair)))
    assert quick([[1, 4], [3, 2]], axis=0).tolist() == own([[1, 4], [3, 2]], axis=0).tolist()
