"""Rows for a phase that POSYDON evolves along single-star tracks, read off its own solution."""

import copy
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from posydon.binary_evol.DT.step_detached import detached_step
from posydon.binary_evol.DT.step_isolated import IsolatedStep

from posydon_tracks.analysis.inspirals import ORBIT
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.physics.columns import OFF
from posydon_tracks.common.physics.states import COMPACT, NOT_LIVING
from posydon_tracks.ini.step_options import TRACK_DEFAULTS, check_tolerance
from posydon_tracks.interpolation.tracks.cut import TICK
from posydon_tracks.interpolation.tracks.thinning import rows_to_keep
from posydon_tracks.plugin import history
from posydon_tracks.plugin.repeated_lookups import remember_lookups
from posydon_tracks.plugin.states import star_states

# POSYDON's curves are cubic between the models of a track and the steps of its solver.
_TIMES_PER_STEP = 4
_TIMES_PER_CHANGE_OF_STATE = 64
# Multiples of the tolerance. Straight lines overstate a giant's runaway growth, always the same
# way, and the X-rays from a wind or a Be star depend on the others.
_ALSO_FOLLOWED = (
    *((f"S{star}_log_R", 0.2) for star in (1, 2)),
    ("eccentricity", 0.2),
    *((f"S{star}_lg_wind_mdot", 1.0) for star in (1, 2)),
    *((f"S{star}_surf_avg_omega_div_omega_crit", 0.4) for star in (1, 2)),
)


class DetachedRows:
    """Comes before one of POSYDON's detached steps, and writes the rows before that step's last.

    The stock step still finds the end of the phase as if it had no rows, so it draws the same
    random numbers and leaves the binary in the same state, digit for digit.
    """

    DEFAULT_KWARGS = detached_step.DEFAULT_KWARGS | {
        "track_tolerance": TRACK_DEFAULTS["track_tolerance"]
    }
    track_tolerance: float
    track_matcher: Any
    res: Any
    dt: float | None
    n_o_steps_history: int | None

    def __init__(self, **options: Any) -> None:
        check_tolerance(options, type(self).__name__)
        super().__init__(**options)
        remember_lookups(self)

    def __call__(self, binary: Any) -> None:
        self._name = binary.get_next_step_name() if hasattr(binary, "step_names") else None
        super().__call__(binary)  # type: ignore[misc]

    def get_time_after_evo(self, binary: Any) -> Floats:
        """Write the rows, now that the orbit is solved, and leave POSYDON the last."""
        start, end = binary.time + TICK, self.res.t[-1] - TICK
        if end - start >= TICK:
            self._write_rows(binary, start, end)
        return self.res.t[-1:].copy()

    def _write_rows(self, binary: Any, start: float, end: float) -> None:
        required = self._even_times(start, end)
        times = np.union1d(self._candidate_times(binary, start, end), required)
        entry = history.current_row(binary)
        rows = self._rows_at(binary, times)
        for star in (1, 2):
            if entry[f"S{star}_state"] in COMPACT and entry[f"S{3 - star}_state"] not in NOT_LIVING:
                # Averaged over the orbit, where POSYDON would draw an orbital phase for each row.
                rows[f"S{star}_mass"] = np.full(len(times), float(entry[f"S{star}_mass"]))
                rows[f"S{star}_lg_mdot"] = np.fmax(history.lg_accretion_rate(rows, star), OFF)

        numbers = [name for name, row in rows.items() if row.dtype == float and row.ndim == 1]
        columns = list(dict.fromkeys(["time", *numbers]))
        keep = rows_to_keep(
            np.column_stack([rows[name] for name in columns]),
            columns,
            self.track_tolerance,
            required=history.changes_of_state(rows) | np.isin(times, required),
            also=_ALSO_FOLLOWED,
        )
        history.append_rows(binary, rows, np.flatnonzero(keep), entry, self._name, move=False)

    def _even_times(self, start: float, end: float) -> Floats:
        """Return the times that POSYDON's own keys ask for, or else the middle of the phase.

        Readers take a phase of fewer than three rows for one that wrote only its ends.
        """
        step = self.dt or (end - start) / (self.n_o_steps_history or 1)
        times = np.arange(start + step, end - TICK, step)
        return times if len(times) else np.array([(start + end) / 2])

    def _candidate_times(self, binary: Any, start: float, end: float) -> Floats:
        """Return times that resolve the orbit, the stars' tracks and each change of state."""
        stars = [star for star in (binary.star_1, binary.star_2) if not star.co]
        steps = np.concatenate([[start, end], self.res.t, *map(self._model_times, stars)])
        steps = np.unique(steps.clip(start, end))
        times = np.unique(np.r_[_divide(steps[:-1], steps[1:], _TIMES_PER_STEP).ravel(), end])
        found = [times]
        for star in stars:
            states = _states_at(star, times)
            change = np.flatnonzero(states[1:] != states[:-1])
            if len(change):
                finer = _divide(times[change], times[change + 1], _TIMES_PER_CHANGE_OF_STATE)
                states = _states_at(star, finer.ravel()).reshape(finer.shape)
                changes = states[:, 1:] != states[:, :-1]
                found += [finer[:, :-1][changes], finer[:, 1:][changes]]
        return np.unique(np.concatenate(found))

    def _model_times(self, star: Any) -> Floats:
        matcher = self.track_matcher
        grid = matcher.grid_Hrich if star.htrack else matcher.grid_strippedHe
        return grid.get("age", star.interp1d.m0) + star.t_offset

    def _rows_at(self, binary: Any, times: Floats) -> dict[str, np.ndarray]:
        """Let POSYDON compute every column of the orbit and of each living star."""
        step: Any = copy.copy(self)
        # Its solution can dip below 0, which it would set right with a warning on the binary.
        step.res = SimpleNamespace(sol=lambda t: np.maximum(self.res.sol(t), 0.0))
        rows: dict[str, np.ndarray] = {}
        view = _Recorder(binary, "", rows)
        stars = [_Recorder(getattr(binary, f"star_{k}"), f"S{k}_", rows) for k in (1, 2)]
        vars(view).update(star_1=stars[0], star_2=stars[1])
        primary, secondary = stars if step.evo.primary is binary.star_1 else stars[::-1]
        with np.errstate(all="ignore"):
            step.update_after_evo(times, view, primary, secondary)

        del rows["event"]
        for number, star in enumerate(stars, 1):
            state = np.full(len(times), star.state, dtype=object)
            rows[f"S{number}_state"] = state if star.co else star_states(rows, number, star.state)
        if isinstance(self, IsolatedStep):
            rows |= dict.fromkeys(ORBIT, np.full(len(times), np.nan))
        return rows


class _Recorder:
    """Stands in for a binary or a star, and puts what is added to its history into `rows`."""

    def __init__(self, original: Any, prefix: str, rows: dict[str, np.ndarray]) -> None:
        self._original, self._prefix, self._rows = original, prefix, rows

    def __getattr__(self, name: str) -> Any:
        if not name.endswith("_history"):
            return getattr(self._original, name)
        column = self._prefix + name.removesuffix("_history")
        return SimpleNamespace(extend=partial(self._rows.__setitem__, column))


def _divide(starts: Floats, ends: Floats, parts: int) -> Floats:
    return np.linspace(starts, ends, parts + 1, axis=1)


def _states_at(star: Any, times: Floats) -> np.ndarray:
    rows = {f"S1_{name}": values for name, values in star.interp1d(times).items()}
    return star_states(rows, 1, star.state)
