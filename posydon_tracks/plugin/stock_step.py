"""POSYDON's grid step, loaded without a download and asked only for what a run reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from posydon.binary_evol.MESA.step_mesa import MesaGridStep

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.columns import BASIC_COLUMNS, COLUMNS, MASS_1, PERIOD, TIME
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.model.cache import cached_model
from posydon_tracks.plugin.history import current_row, truncate_histories
from posydon_tracks.plugin.host import GET_DATA
from posydon_tracks.plugin.supernova_models import has_all_models, skip_unread_models


class StockEndState(MesaGridStep):
    """The part of a track step that leans on the inside of POSYDON's `MesaGridStep`.

    With ``end_state = 'track'`` it opens neither POSYDON's interpolator nor the grid's runs.
    Its methods work on ``self.binary``, with the stars in the grid's order.
    """

    def load_psyTrackInterp(self) -> None:
        """Leave the grid to `_find_boundaries`; POSYDON calls this only for some stop methods."""

    def load_Interp(self, filename: str) -> None:
        self._Interp = None
        if self.end_state == "posydon":
            super().load_Interp(_existing(filename))

    def _find_boundaries(self) -> None:
        self.model = cached_model(_existing(self.grid_name), self.track_method)
        if self.end_state == "posydon":
            super().load_psyTrackInterp()
        else:
            self._psyTrackInterp = SimpleNamespace(grid=_as_psygrid(self.model.grid))
        super()._find_boundaries()

    def foresee_end(self) -> tuple[float | None, str]:
        """Return how long POSYDON has the phase last, in yr, and its interpolation class."""
        if self.interpolation_method == "nearest_neighbour":
            return self.get_final_MESA_step_time(), self.termination_flags[0]
        # Only once, since variants cannot share a step that looks at the steps they change.
        if has_all_models(self):
            skip_unread_models(self.binary.properties)
        return self.get_final_MESA_step_time(), self.classes["interpolation_class"]

    def take_stock_step(self, columns: tuple[str, ...]) -> np.ndarray:
        """Move the binary to the foreseen end, adding no history; return that row."""
        binary = self.binary
        start_time, n_rows = binary.time, len(binary.time_history)
        self.step(binary)
        truncate_histories(binary, n_rows)
        row = current_row(binary)
        end = np.array([row.get(name) for name in columns], dtype=float)
        end[TIME] -= start_time
        return end

    @contextmanager
    def drawing_as_stock_stop(self, stops: bool) -> Iterator[None]:
        """If the binary `stops` inside the grid, leave the generator as POSYDON's stop would.

        POSYDON draws one number per row of the nearest run. Later binaries share the generator,
        and would otherwise all evolve differently.
        """
        if not (stops and self.star_2_CO):
            yield
            return
        run, _, (run_class, *_) = self._psyTrackInterp.evaluate(self.binary)
        n_rows = min(
            0 if rows is None else len(rows) for rows in (run.binary_history, run.history1)
        )
        state = self.RNG.bit_generator.state
        yield
        self.RNG.bit_generator.state = state
        if n_rows > 1 and run_class != "initial_MT":
            self.RNG.random(n_rows + bool(self.save_initial_conditions))


def _as_psygrid(grid: Grid) -> SimpleNamespace:
    """Return all that a stock step reads of a grid to find its bounds."""
    names = (COLUMNS[name].source for name in BASIC_COLUMNS[MASS_1 : PERIOD + 1])
    initial = dict(zip(names, grid.initial.T, strict=True))
    final = dict.fromkeys(initial, np.where(grid.final.is_finished, 0.0, np.nan))
    return SimpleNamespace(initial_values=initial, final_values=final)


def _existing(path: str) -> str:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. {GET_DATA}")
    return path
