"""COSMIC as a fast simulator, with POSYDON's priors going in and its column names coming out."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_sampling.priors.prior import Prior
from posydon_sampling.targets import Targets
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.errors import InputError

METALLICITY = 0.00142
LAST_AGE_MYR = 13_700.0
# Coarse time steps for speed, and kicks and accretion chosen to be like POSYDON's defaults.
SETTINGS = {
    "pts1": 0.05,
    "pts2": 0.05,
    "pts3": 0.05,
    "kickflag": 1,
    "bhflag": 2,
    "ussn": 0,
    "eddfac": 1,
}
COLUMNS = [
    *("tphys", "mass_1", "mass_2", "kstar_1", "kstar_2"),
    *("sep", "porb", "ecc", "RRLO_1", "RRLO_2", "evol_type"),
]
# By COSMIC's stellar type, 0 to 15.
STAR_STATES = np.array(
    2 * ["H-rich_Core_H_burning"]
    + 2 * ["H-rich_Shell_H_burning"]
    + ["H-rich_Core_He_burning"]
    + 2 * ["H-rich_Core_He_depleted"]
    + ["stripped_He_Core_He_burning"]
    + 2 * ["stripped_He_Core_He_depleted"]
    + 3 * ["WD"]
    + ["NS", "BH", "massless_remnant"]
)
FIRST_COMPACT_TYPE, MASSLESS_TYPE = 10, 15
BEGIN_OVERFLOW, CONTACT, COALESCENCE, FAILURE = 3, 5, 6, 100


class CosmicSimulator:
    """Evolves points of POSYDON's default prior with COSMIC, and judges them.

    It is the `is_hit` of `sample`. Kicks are COSMIC's own random draws. The histories hold time,
    states, masses and the orbit, at COSMIC's changes of phase.

    Parameters
    ----------
    target : str, dict, Target, or a list of these
    seed : int, optional
    """

    def __init__(self, target: object, seed: int | None = None) -> None:
        self.prior = Prior()
        self.targets = Targets(target)  # type: ignore[arg-type]
        self._rng = np.random.default_rng(seed)
        self._fortran = _prepare_cosmic()

    def __call__(self, points: Floats) -> dict[str, np.ndarray]:
        """Return `hits`, `closeness`, `likelihood` (k, n_targets) and `failed` (k,)."""
        seeds = self._rng.integers(1, 2**31 - 1, len(points))
        table, binary = self.evolve(points, seeds)
        verdict = self.targets.judge_many(_as_history(table), binary, len(points))
        failed = np.bincount(binary, table["evol_type"] == FAILURE, len(points)) > 0
        return {**verdict._asdict(), "failed": failed}

    def evolve(
        self, points: Floats, seeds: NDArray[np.int64]
    ) -> tuple[dict[str, Floats], NDArray[np.intp]]:
        """Evolve binaries without judging them.

        Parameters
        ----------
        points : (k, 3) float
        seeds : (k,) int
            Positive; one for the kicks of each binary.

        Returns
        -------
        table : dict of (n_rows,) float
            COSMIC's table of phases, in its names and units.
        binary : (n_rows,) int
            Which point each row belongs to.
        """
        fortran, start = self._fortran, self.prior.transform(points)
        masses = np.column_stack([start["S1_mass"], start["S2_mass"]])
        tables, metallicity_terms = [], np.zeros(20)
        for mass, period, seed in zip(masses, start["orbital_period"], seeds, strict=True):
            fortran.rand1.idum1 = -seed
            fortran.snvars.natal_kick_array = 2 * [[-100.0, -100.0, -100.0, -100.0, 0.0]]
            metallicity_terms, _, n_rows, _ = fortran.evolv2(
                [1, 1],
                mass.copy(),
                period,
                0.0,
                METALLICITY,
                LAST_AGE_MYR,
                LAST_AGE_MYR,
                mass.copy(),
                *np.zeros((13, 2)),  # Radii, cores, spins and so on: COSMIC fills them in.
                0.0,
                metallicity_terms,
                np.zeros((2, 19)),
            )
            tables.append(fortran.binary.bpp[:n_rows, : len(COLUMNS)].copy())
        binary = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        return dict(zip(COLUMNS, np.concatenate(tables).T, strict=True)), binary


def evolve_publicly(start: dict[str, Floats], seeds: NDArray[np.int64]) -> pd.DataFrame:
    """Return the table of phases from COSMIC's public interface, which is slower."""
    from cosmic.evolve import Evolve
    from cosmic.sample.initialbinarytable import InitialBinaryTable
    from cosmic.utils import get_default_BSE_settings

    one = np.ones(len(seeds))
    binaries = InitialBinaryTable.InitialBinaries(
        m1=start["S1_mass"],
        m2=start["S2_mass"],
        porb=start["orbital_period"],
        ecc=0 * one,
        tphysf=LAST_AGE_MYR * one,
        kstar1=one,
        kstar2=one,
        metallicity=METALLICITY * one,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The prior holds binaries that are born in contact.
        return Evolve.evolve(
            binaries.assign(randomseed=-seeds),
            pool=SimpleNamespace(map=map),
            bpp_columns=COLUMNS,
            bcm_columns=COLUMNS[:1],
            dt_mass_modifiers=[],
            BSEDict={**get_default_BSE_settings(), **SETTINGS},
        )[0]


def _prepare_cosmic() -> SimpleNamespace:
    """Return COSMIC's Fortran module, with our settings left in it by one ordinary run."""
    try:
        from cosmic import _evolvebin
    except ImportError as error:
        raise InputError(
            "This needs COSMIC: in the clone, pip install '.[cosmic]'. COSMIC requires numpy 2, "
            "so install it in a virtual environment of its own, not in POSYDON's."
        ) from error
    evolve_publicly(Prior().transform(np.full((1, 3), 0.5)), np.ones(1, np.int64))
    return _evolvebin


def _as_history(table: dict[str, Floats]) -> dict[str, np.ndarray]:
    """Translate COSMIC's table into POSYDON's history columns."""
    types = np.array([table["kstar_1"], table["kstar_2"]], dtype=int)
    both_exist = (types < MASSLESS_TYPE).all(axis=0)
    touching = np.isin(table["evol_type"], (BEGIN_OVERFLOW, CONTACT, COALESCENCE))
    compact_merger = touching & both_exist & (types >= FIRST_COMPACT_TYPE).all(axis=0)
    unbound = (table["sep"] <= 0) | (table["ecc"] < 0) | (table["ecc"] > 1)
    state = np.select(
        [
            ~both_exist,
            unbound,
            compact_merger | np.isin(table["evol_type"], (CONTACT, COALESCENCE)),
            table["RRLO_1"] > 1,
            table["RRLO_2"] > 1,
        ],
        ["merged", "disrupted", "contact", "RLO1", "RLO2"],
        "detached",
    )
    return {
        "time": table["tphys"] * 1e6,
        "state": state,
        "event": np.where(compact_merger & ~unbound, "CO_contact", ""),
        "S1_state": STAR_STATES[types[0]],
        "S2_state": STAR_STATES[types[1]],
        "S1_mass": table["mass_1"],
        "S2_mass": table["mass_2"],
        "S1_roche_filling": table["RRLO_1"],
        "S2_roche_filling": table["RRLO_2"],
        "orbital_period": np.where(unbound, np.nan, table["porb"]),
        "separation": np.where(unbound, np.nan, table["sep"]),
        "eccentricity": np.where(unbound, np.nan, table["ecc"]),
    }
