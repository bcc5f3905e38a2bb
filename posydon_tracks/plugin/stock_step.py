"""POSYDON's grid step, loaded without a download and asked only for what a run reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from posydon.binary_evol.MESA.step_mesa import MesaGridStep
from posydon.interpolation.constraints import sanitize_interpolated_quantities

from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.columns import COLUMNS, TIME
from posydon_tracks.plugin.history import current_row, truncate_histories
from posydon_tracks.plugin.host import GET_DATA
from posydon_tracks.plugin.supernova_models import LeanInterpolator, unread_models


class StockEndState(MesaGridStep):
    """The part of a track step that leans on the inside of POSYDON's `MesaGridStep`.

    Its methods work on ``self.binary``, with the stars in the grid's order.
    """

    def load_psyTrackInterp(self) -> None:
        _require_file(self.grid_name)
        super().load_psyTrackInterp()

    def load_Interp(self, filename: str) -> None:
        _require_file(filename)
        super().load_Interp(filename)
        self._Interp: LeanInterpolator = LeanInterpolator(self._Interp, frozenset())

    def _find_boundaries(self) -> None:
        # POSYDON needs the grid here, but loads it only for some stop methods.
        if not hasattr(self, "_psyTrackInterp"):
            self.load_psyTrackInterp()
        super()._find_boundaries()

    def foresee_end(self) -> tuple[float | None, str]:
        """Return how long POSYDON has the phase last, in yr, and its interpolation class."""
        if self.interpolation_method == "nearest_neighbour":
            return self.get_final_MESA_step_time(), self.termination_flags[0]
        skipped = unread_models(self.binary.properties)
        if skipped != self._Interp.skipped_models:
            self._Interp = LeanInterpolator(self._Interp.whole, skipped)
        return self.get_final_MESA_step_time(), self.classes["interpolation_class"]

    def replace_end(self, row: np.ndarray, columns: tuple[str, ...]) -> None:
        """Put a track's last row in place of the foreseen values that have a time series."""
        own = {}
        for name, value in zip(columns, row.tolist(), strict=True):
            table, source, _, star = COLUMNS[name]
            key = source if table == "binary_history" else f"S{star}_{source}"
            if not (np.isnan(value) or source.startswith("lambda_CE")):
                own[key] = value
        if self.star_2_CO:  # POSYDON gives no spin to one that has lost mass, even by rounding.
            own["star_2_mass"] = max(own["star_2_mass"], self.binary.star_2.mass)
        # This keeps POSYDON's common-envelope cores inside the track's star.
        constraints = self._Interp.whole.interpolators[0].constraints
        merged = sanitize_interpolated_quantities(self.final_values | own, constraints)
        self.final_values: dict[str, float] = merged | own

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
        and would otherwise all meet other fates.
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


def _require_file(path: str) -> None:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. {GET_DATA}")
