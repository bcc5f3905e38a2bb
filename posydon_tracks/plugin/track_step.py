"""One passage of a binary through a grid: its track, and the state in which it leaves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from posydon.binary_evol.MESA.step_mesa import MesaGridStep
from posydon.binary_evol.singlestar import STARPROPERTIES
from posydon.utils.common_functions import flip_stars
from posydon.utils.posydonerror import GridError

from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.columns import MASS_2, TIME
from posydon_tracks.ini.step_options import TRACK_DEFAULTS, check_step_options
from posydon_tracks.interpolation.grids.grid import NO_TRACK_CLASS
from posydon_tracks.interpolation.model.interpolator import BEYOND_GRID_CLASS, POSYDON_CLASSES
from posydon_tracks.interpolation.tracks.cut import age_of_crossing, cut_at, strictly_inside, up_to
from posydon_tracks.interpolation.tracks.pin import pin, start_at
from posydon_tracks.interpolation.tracks.table import Tracks
from posydon_tracks.interpolation.tracks.thinning import rows_to_keep
from posydon_tracks.plugin import history
from posydon_tracks.plugin.final_values import (
    forget_final_values,
    give_final_values,
    require_envelope,
)
from posydon_tracks.plugin.states import final_event
from posydon_tracks.plugin.stock_step import StockEndState

_MOST_STRETCH = 1.5  # beyond the likely error of a lifetime, the grid cannot say what happens


class TrackStep(StockEndState):
    """Evolves a binary that a stock step has found to be inside its grid."""

    DEFAULT_KWARGS = MesaGridStep.DEFAULT_KWARGS | TRACK_DEFAULTS

    def __init__(self, **options: Any) -> None:
        where = type(self).__name__
        check_step_options(options, where)
        # This also fails POSYDON's retry without arguments, which follows any TypeError.
        if options.get("grid_path") is None or options.get("metallicity") is None:
            raise InputError(
                f"{where} needs a metallicity and a grid_path. POSYDON supplies the path only "
                "under a stock section name; elsewhere set grid_path to the grid's folder."
            )
        try:
            super().__init__(**options)
            self._compile()
        except TypeError as error:
            raise RuntimeError(f"{where} could not be built: {error}") from error
        if self.stop_method == "stop_at_condition":
            require_known(_stop_column(vars(self)), self.model.columns, f"column of {where}'s grid")

    def _compile(self) -> None:
        """Run the compiled code once, so that no binary pays for it under POSYDON's alarm."""
        grid, columns = self.model.grid, self.model.columns
        node = np.argmax(grid.final.remnant_types.any(axis=(1, 2)) | 2 * grid.has_track)
        m1, m2, period = grid.initial[node]
        track = self.model.predict(m1, m2, period, classes=grid.classes[node]).values
        rows_to_keep(cut_at(pin(track, columns, track[-1])[0], columns, track[-1, TIME]), columns)
        if self.end_state == "track":
            self.model.evolve(grid.initial[[node]])

    def __call__(self, binary: Any) -> None:
        entry = history.current_row(binary)
        name = binary.get_next_step_name() if hasattr(binary, "step_names") else None
        if self.end_state == "track":
            self._follow_own_track(binary, entry, name)
        else:
            with _grid_order(binary, self.flip_stars_before_step):
                track, stop_event = self._pinned_track(binary)
            if track is not None and len(track):
                self._write_history(binary, track, entry, name, stop_event, move=bool(stop_event))
        limit = binary.properties.max_simulation_time
        if binary.time >= limit:
            binary.event = "maxtime" if binary.time == limit else "MaxTime_exceeded"
        if self.verbose:
            print(f"End of {type(self).__name__}:\n", binary)

    def _follow_own_track(self, binary: Any, entry: history.Row, name: str | None) -> None:
        """Move the binary along its track, with nothing from POSYDON's interpolator."""
        flipped = self.flip_stars_before_step
        stars = (binary.star_2, binary.star_1) if flipped else (binary.star_1, binary.star_2)
        initial = np.array([[stars[0].mass, stars[1].mass, binary.orbital_period]], dtype=float)
        found, final = self.model.evolve(initial)
        _flag(binary, found)
        interpolation_class, track = str(found.classes[0]), found.values
        if interpolation_class == BEYOND_GRID_CLASS:
            raise GridError(f"The binary {initial[0]} lies beyond the runs of {self.grid_name}.")
        setattr(binary, f"interp_class_{self.grid_type}", interpolation_class)
        setattr(binary, f"mt_history_{self.grid_type}", final.mt_history[0].decode())
        if interpolation_class == NO_TRACK_CLASS:
            binary.state, binary.event, binary.mass_transfer_case = "initial_RLOF", None, "None"
            return

        if self.star_2_CO:  # POSYDON gives no spin to one that has lost mass, even by rounding.
            track[:, MASS_2] = np.maximum.accumulate(track[:, MASS_2])
        track = self._until_time_limit(binary, track, interpolation_class)
        age, stop_event = self._stop(binary, track, entry["time"])
        track = up_to(track, self.model.columns, age)
        rows = self._write_history(binary, track, entry, name, stop_event, move=True)
        if stop_event:
            forget_final_values(stars)
        else:
            binary.event = final_event(rows, interpolation_class, flipped)
            give_final_values(stars[: 2 - self.star_2_CO], final, interpolation_class)
            require_envelope(binary, self.grid_name)

    def _until_time_limit(
        self, binary: Any, track: np.ndarray, interpolation_class: str
    ) -> np.ndarray:
        """Stretch a track to the time limit if, like its neighbours, it ran until about then.

        The grids' runs stop at the age of the universe, and POSYDON has no step for a binary
        that comes out of one still transferring mass.
        """
        left = binary.properties.max_simulation_time - binary.time
        if not track[-1, TIME] < left < _MOST_STRETCH * track[-1, TIME]:
            return track
        columns, entry = self.model.columns, history.current_row(binary)
        last = history.history_rows(track[-1:], columns, entry, self.flip_stars_before_step)
        if last["state"][0] == "detached" or final_event(last, interpolation_class, False):
            return track
        end = np.append(np.nextafter(left, np.inf), track[-1, 1:])
        return pin(track, columns, end, self.star_2_CO)[0]

    def _pinned_track(self, binary: Any) -> tuple[np.ndarray | None, str | None]:
        """Take the stock step; return the track to its end, if any, and the event of a stop."""
        duration, interpolation_class = self.foresee_end()
        if duration is None or pd.isna(duration):
            binary.state = "initial_RLOF"
            return None, None

        columns, start_time = self.model.columns, binary.time
        track = self._predict(binary, interpolation_class)
        stars = [(star, vars(star).copy()) for star in (binary.star_1, binary.star_2)]
        out_of_time = self._is_out_of_time(binary, start_time + duration)
        with self.drawing_as_stock_stop(out_of_time):
            end = self.take_stock_step(columns)
        if binary.state == "initial_RLOF":
            return None, None
        if track is None:
            if out_of_time:
                raise GridError("The binary runs out of time where the grid has no track.")
            return None, None
        if end[TIME] > 0:
            track, unphysical = pin(track, columns, end, self.star_2_CO)
            binary.track_unphysical_end |= bool(unphysical)

        age, stop_event = self._stop(binary, track, start_time, duration)
        if stop_event is None:
            return strictly_inside(track, end[TIME]), None
        # The stars never reach the end, so they forget its supernova and envelope data.
        for star, attributes in stars:
            star.__dict__ = attributes
        return up_to(track, columns, age), stop_event

    def _predict(self, binary: Any, interpolation_class: str) -> np.ndarray | None:
        initial = binary.star_1.mass, binary.star_2.mass, binary.orbital_period
        # The nearest run can be of a class that no track has, such as 'unknown'.
        classes = interpolation_class if interpolation_class in POSYDON_CLASSES else None
        found = next(self.model.predict_batches(*initial, classes=classes))
        _flag(binary, found)
        if len(found.values) == 1:
            return None
        return start_at(found.values, found.columns, initial, self.star_2_CO)

    def _is_out_of_time(self, binary: Any, end_time: float) -> bool:
        limit = binary.properties.max_simulation_time
        return self.stop_method == "stop_at_max_time" and end_time >= limit

    def _stop(
        self, binary: Any, track: np.ndarray, start_time: float, duration: float | None = None
    ) -> tuple[float, str | None]:
        """Return the age at which the binary leaves its track, and the event if that is early."""
        if self._is_out_of_time(binary, start_time + (duration or track[-1, TIME])):
            return binary.properties.max_simulation_time - start_time, "maxtime"
        age = self._age_of_condition(track, start_time)
        return (track[-1, TIME], None) if age is None else (age, "END")

    def _age_of_condition(self, track: np.ndarray, start_time: float) -> float | None:
        if self.stop_method != "stop_at_condition":
            return None
        column = self.model.columns.index(_stop_column(vars(self)))
        level = self.stop_value - (start_time if column == TIME else 0.0)
        return age_of_crossing(track[:, TIME], track[:, column], level, self.stop_interpolate)

    def _write_history(
        self,
        binary: Any,
        track: np.ndarray,
        entry: history.Row,
        name: str | None,
        stop_event: str | None,
        move: bool,
    ) -> Columns:
        """Add a track to the history; with `move`, its last row becomes the binary's state."""
        columns = self.model.columns
        rows = history.history_rows(track, columns, entry, self.flip_stars_before_step)
        kept = history.thinned_rows(track, columns, rows, self.track_tolerance)
        if stop_event == "maxtime":
            rows["time"][-1] = binary.properties.max_simulation_time
        history.append_rows(binary, rows, kept, entry, name, move)
        if stop_event:
            binary.event = stop_event
        # A binary that was restored to an earlier row leaves its later phases behind.
        earlier = [p for p in getattr(binary, "unthinned_rows", ()) if p["time"][0] < entry["time"]]
        binary.unthinned_rows = [*earlier, rows]
        return rows


def _flag(binary: Any, found: Tracks) -> None:
    binary.track_quality = float(np.fmax(binary.track_quality, found.quality[0]))
    binary.track_single_neighbour |= bool(found.single_neighbour[0])
    binary.track_outside_grid |= bool(found.outside_grid[0])


def _stop_column(options: Mapping[str, Any]) -> str:
    name = options["stop_var_name"]
    is_star = name in STARPROPERTIES or name == "log_Teff"
    return f"S{options.get('stop_star', 'star_1')[-1]}_{name}" if is_star else name


@contextmanager
def _grid_order(binary: Any, flip: bool) -> Iterator[None]:
    """Order the stars as the grid does, and put them back whatever happens."""
    if flip:
        flip_stars(binary)
    try:
        yield
    finally:
        if flip:
            flip_stars(binary)
