"""Grids of any size from a toy model of a binary, whose true track is known everywhere."""

import itertools
from collections.abc import Iterator

import numpy as np

from benchmarks.grid_files import Run
from posydon_tracks.common.physics.columns import COLUMNS, OFF, Kind
from posydon_tracks.common.physics.constants import log_temperature, separation_from_period

LOW = np.array([np.log10(8.0), 0.2, 0.0])  # log M1, q, log P
HIGH = np.array([np.log10(40.0), 0.95, 3.6])


def initial_values(points: np.ndarray) -> np.ndarray:
    """Return (M1, M2, P) for rows of (log M1, q, log P)."""
    log_m1, q, log_period = np.atleast_2d(points).T
    return np.column_stack([10**log_m1, q * 10**log_m1, 10**log_period])


def random_binaries(n: int, seed: int = 0) -> np.ndarray:
    """Return (M1, M2, P) of n binaries inside the toy grid."""
    return initial_values(np.random.default_rng(seed).uniform(LOW, HIGH, (n, 3)))


def toy_runs(shape: tuple[int, ...], n_rows: int = 40, all_columns: bool = False) -> Iterator[Run]:
    """Yield the runs of a lattice with this many values of M1, q and P."""
    lattice = np.array(list(itertools.product(*map(np.linspace, LOW, HIGH, shape))))
    for initial in initial_values(lattice):
        yield toy_run(*initial, n_rows, all_columns)


def toy_run(
    m1: float, m2: float, period: float, n_rows: int = 40, all_columns: bool = False
) -> Run:
    """Return a star that swells until it overflows, once or in a close orbit twice."""
    zams_log_r = 0.6 * np.log10(m1)
    lobe = np.log10(0.4 * separation_from_period(m1 + m2, period)) - zams_log_r
    if lobe < 0.05:
        return Run((m1, m2, period), "initial_MT", {})
    name = "no_MT" if lobe > 2 else "unstable_MT" if m2 < 0.35 * m1 else "stable_MT"
    onset = 0.7 * (lobe / 2) ** 0.25
    episodes = [(onset, onset + 0.1, 0.5)] if lobe <= 2 else []  # start, end, share of M1
    if name == "stable_MT" and lobe < 0.6:
        episodes.append((0.85, 0.9, 0.1))

    # Rows are even in a phase variable, with one at each end of each episode.
    end = onset + 0.04 if name == "unstable_MT" else 1.0
    edges = [edge for episode in episodes for edge in episode[:2] if edge < end]
    phase = np.union1d(np.linspace(0, end, n_rows - len(edges)), edges)
    lifetime = 3e6 + 1e10 * m1**-2.5
    given, rate = np.zeros((2, len(phase)))
    for start, stop, share in episodes:
        given += share * m1 * np.clip((phase - start) / (stop - start), 0, 1)
        rate[(phase >= start) & (phase <= stop)] = share * m1 / ((stop - start) * lifetime)

    rows = {
        "time": lifetime * phase,
        "S1_mass": m1 * (1 - 0.01 * phase) - given,
        "S2_mass": m2 + 0.5 * given,
        "lg_mtransfer_rate": np.log10(rate.clip(10**OFF)),
        "S1_log_R": zams_log_r
        + np.minimum(2 * (phase.clip(0, 0.7) / 0.7) ** 4, lobe)
        - 2 * given / m1,
        "S1_log_L": 3 * np.log10(m1) + 0.6 * phase - 0.5 * given / m1,
        "S1_center_h1": 0.7 * (1 - phase / 0.6).clip(0),
        "S1_he_core_mass": 0.36 * m1 * ((phase - 0.6) * 10).clip(0, 1),
    }
    rows["orbital_period"] = period * (m1 * m2 / (rows["S1_mass"] * rows["S2_mass"])) ** 1.5
    rows["S2_log_R"] = 0.6 * np.log10(rows["S2_mass"]) + 0.1 * phase
    rows["S2_log_L"] = 3 * np.log10(rows["S2_mass"]) + 0.1 * phase
    for star in ("S1", "S2"):
        rows[f"{star}_log_Teff"] = log_temperature(rows[f"{star}_log_L"], rows[f"{star}_log_R"])
    if all_columns:
        fillers = _fillers(phase, rows)
        rows = {name: fillers[column.kind, column.star] for name, column in COLUMNS.items()} | rows
    return Run((m1, m2, period), name, rows)


def _fillers(phase: np.ndarray, rows: dict[str, np.ndarray]) -> dict[tuple[Kind, int], np.ndarray]:
    """Return values for any column, by kind and star, that touch the bounds of their kind."""
    share = (1.5 * phase - 0.2).clip(0, 1)
    fillers = {}
    for star in (0, 1, 2):
        mass, log_r = rows[f"S{star or 1}_mass"], rows[f"S{star or 1}_log_R"]
        by_kind = {
            Kind.PLAIN: log_r,
            Kind.INITIAL: mass,
            Kind.SWITCHED: np.where(share > 0, log_r - 8, OFF),
            Kind.HUGE: 1e55 * mass * 100**log_r,
            Kind.ABUNDANCE: share,
            Kind.INNER_MASS: share * mass,
            Kind.CORE_RADIUS: share * 10**log_r,
        }
        fillers |= {(kind, star): values for kind, values in by_kind.items()}
    return fillers
