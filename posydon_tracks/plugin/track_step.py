"""One passage of a binary through a grid: POSYDON's end state, and the track that leads to it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from posydon.binary_evol.MESA.step_mesa import MesaGridStep
from posydon.binary_evol.singlestar import STARPROPERTIES
from posydon.utils.common_functions import flip_stars
from posydon.utils.posydonerror import GridError

from posydon_tracks.base.checks import require_known
from posydon_tracks.base.errors import InputError
from posydon_tracks.ini.step_options import TRACK_DEFAULTS, check_step_options
from posydon_tracks.model.cache import cached_model
from posydon_tracks.physics.columns import COLUMNS, TIME
from posydon_tracks.plugin import history
from posydon_tracks.plugin.states import IN_FLOW_CHART
from posydon_tracks.plugin.stock_step import StockEndState
from posydon_tracks.tracks.cut import age_of_crossing, cut_at, strictly_inside
from posydon_tracks.tracks.pin import pin, start_at
from posydon_tracks.tracks.thinning import rows_to_keep


class TrackStep(StockEndState):
    """Evolves a binary that a stock step has found to be inside its grid."""

    DEFAULT_KWARGS = MesaGridStep.DEFAULT_KWARGS | TRACK_DEFAULTS

    @classmethod
    def check_options(cls, options: Mapping[str, Any], where: str) -> None:
        """Raise `InputError` for a bad option, without loading anything."""
        check_step_options(options, where)
        if options.get("stop_method") == "stop_at_condition":
            require_known(_stop_column(options), COLUMNS, f"column to stop on in {where}")

    def __init__(self, **options: Any) -> None:
        where = type(self).__name__
        self.check_options(options, where)
        # This also fails POSYDON's retry without arguments, which follows any TypeError.
        if options.get("grid_path") is None or options.get("metallicity") is None:
            raise InputError(
                f"{where} needs a metallicity and a grid_path. POSYDON supplies the path only "
                "under a stock section name; elsewhere set grid_path to the grid's folder."
            )
        try:
            super().__init__(**options)
            self.model = cached_model(self.grid_name, self.track_method)
            self._compile()
        except TypeError as error:
            raise RuntimeError(f"{where} could not be built: {error}") from error
        if self.stop_method == "stop_at_condition":
            require_known(_stop_column(vars(self)), self.model.columns, f"column of {where}'s grid")

    def _compile(self) -> None:
        """Run the compiled code once, so that no binary pays for it under POSYDON's alarm."""
        grid, columns = self.model.grid, self.model.columns
        node = np.argmax(grid.has_track)
        m1, m2, period = grid.initial[node]
        track = self.model.predict(m1, m2, period, classes=grid.classes[node]).values
        rows_to_keep(cut_at(pin(track, columns, track[-1])[0], columns, track[-1, TIME]), columns)

    def __call__(self, binary: Any) -> None:
        entry = history.current_row(binary)
        name = binary.get_next_step_name() if hasattr(binary, "step_names") else None
        with _grid_order(binary, self.flip_stars_before_step):
            track, stop_event = self._evolve(binary)
        if track is not None:
            self._write_history(binary, track, stop_event, entry, name)
        limit = binary.properties.max_simulation_time
        if binary.time >= limit:
            binary.event = "maxtime" if binary.time == limit else "MaxTime_exceeded"
        if self.verbose:
            print(f"End of {type(self).__name__}:\n", binary)

    def _evolve(self, binary: Any) -> tuple[np.ndarray | None, str | None]:
        """Return the binary's track, if it has one, and the event if it stops on the way."""
        duration, interpolation_class = self.foresee_end()
        if duration is None or pd.isna(duration):
            binary.state = "initial_RLOF"
            return None, None

        columns, start_time = self.model.columns, binary.time
        track = self._predict(binary, interpolation_class)
        if self.end_state == "track" and track is not None:
            self.replace_end(track[-1], columns)
            duration = track[-1, TIME]
        stars = [(star, vars(star).copy()) for star in (binary.star_1, binary.star_2)]
        limit = binary.properties.max_simulation_time
        out_of_time = self.stop_method == "stop_at_max_time" and start_time + duration >= limit
        with self.drawing_as_stock_stop(out_of_time):
            end = self.take_stock_step(columns)
        if binary.state == "initial_RLOF":
            return None, None
        if track is None:
            if out_of_time:
                raise GridError("The binary runs out of time where the grid has no track.")
            return None, None
        if self.end_state == "track":
            for star in (binary.star_1, binary.star_2):
                star.state = IN_FLOW_CHART.get(star.state, star.state)
        elif end[TIME] > 0:
            track, unphysical = pin(track, columns, end, self.star_2_CO)
            binary.track_unphysical_end |= unphysical

        age = limit - start_time if out_of_time else self._age_of_condition(track, start_time)
        if age is None:
            return strictly_inside(track, end[TIME]), None
        # The stars never reach the end, so they forget its supernova and envelope data.
        for star, attributes in stars:
            star.__dict__ = attributes
        track = cut_at(track, columns, age)
        before = strictly_inside(track, track[-1, TIME])[:-1]
        return np.concatenate([before, track[-1:]]), "maxtime" if out_of_time else "END"

    def _predict(self, binary: Any, interpolation_class: str) -> np.ndarray | None:
        initial = binary.star_1.mass, binary.star_2.mass, binary.orbital_period
        found = self.model.predict(*initial, classes=interpolation_class)
        binary.track_quality = float(np.fmax(binary.track_quality, found.quality[0]))
        binary.track_single_neighbour |= bool(found.single_neighbour[0])
        binary.track_outside_grid |= bool(found.outside_grid[0])
        if len(found.values) == 1:
            return None
        return start_at(found.values, found.columns, initial, self.star_2_CO)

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
        stop_event: str | None,
        entry: history.Row,
        name: str | None,
    ) -> None:
        if not len(track):
            return
        columns = self.model.columns
        rows = history.history_rows(track, columns, entry, self.flip_stars_before_step)
        keep = rows_to_keep(
            track, columns, self.track_tolerance, required=history.changes_of_state(rows)
        )
        if stop_event == "maxtime":
            rows["time"][-1] = binary.properties.max_simulation_time
        if stop_event:
            history.move_to_last_row(binary, rows, entry)
            binary.event = stop_event
            keep[-1] = False  # POSYDON appends it
        history.append_rows(binary, rows, np.flatnonzero(keep), entry, name)
        # A binary that was restored to an earlier row leaves its later phases behind.
        earlier = [p for p in getattr(binary, "unthinned_rows", ()) if p["time"][0] < entry["time"]]
        binary.unthinned_rows = [*earlier, rows]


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
