"""The final values that go with predicted tracks, whichever method made them."""

import numpy as np

from posydon_tracks.common.physics.columns import BASIC_COLUMNS, positions
from posydon_tracks.interpolation.grids.final_values import STAR_VALUES, FinalValues
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.methods.envelopes import blend_envelopes
from posydon_tracks.interpolation.methods.remnants import FINAL_STAR, RemnantInterpolator

_OF_STARS = [f"S{star}_{name}" for star in (1, 2) for name in (*FINAL_STAR, "log_R")]
_MASS, _LOG_R = FINAL_STAR.index("mass"), len(FINAL_STAR)


class FinalValueInterpolator:
    """Predicts the `FinalValues` of a grid's binaries from the ends of their tracks."""

    def __init__(self, grid: Grid) -> None:
        self._final, self._positions = grid.final, positions(grid.columns, _OF_STARS)
        columns = tuple(
            dict.fromkeys([*BASIC_COLUMNS, *(x for x in _OF_STARS if x in grid.columns)])
        )
        self._in_history = positions(
            grid.columns, [f"S{k}_{x}" for k in (1, 2) for x in STAR_VALUES]
        )
        stars = np.full((len(grid), 2, _LOG_R + 1), np.nan)
        stars[grid.has_track] = _stars(grid.last_rows(columns), positions(columns, _OF_STARS))
        self._masses = stars[..., _MASS].copy()
        self._remnants = RemnantInterpolator(grid.final, stars[..., :_LOG_R].copy())

    def predict(self, last_rows: np.ndarray, nodes: np.ndarray, weights: np.ndarray) -> FinalValues:
        """Return the final values of tracks with these last rows, which are in the grid's order.

        `nodes` and `weights` are those of the tracks' `Blend`. No label is ever blended:
        ``mt_history`` is that of the first node, whose episodes the track has.
        """
        known, stars = self._final, _stars(last_rows, self._positions)
        masses, radii = stars[..., _MASS].copy(), 10 ** stars[..., _LOG_R] * (1 - 1e-15)
        envelopes = blend_envelopes(known.stars, self._masses, nodes, weights, masses, radii)
        # Where the final values have no lambda, the history's stands.
        own = _stars(last_rows, self._in_history)
        return FinalValues(
            np.ones(len(nodes), dtype=bool),
            known.mt_history[nodes[:, 0]],
            np.where(np.isnan(envelopes), own, envelopes),
            *self._remnants.predict(stars[..., :_LOG_R], nodes, weights),
            known.type_names,
            known.models,
        )


def _stars(rows: np.ndarray, found_at: np.ndarray) -> np.ndarray:
    return np.where(found_at >= 0, rows[:, found_at], np.nan).reshape(
        len(rows), 2, len(found_at) // 2
    )
