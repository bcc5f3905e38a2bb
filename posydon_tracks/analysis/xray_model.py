"""The X-ray luminosity of a neutron star or black hole that is fed by its companion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_flag, require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics import accretion
from posydon_tracks.common.physics.columns import LG_OVERFLOW, ON_ABOVE
from posydon_tracks.common.physics.constants import MSUN, YEAR, C, separation_from_period
from posydon_tracks.common.physics.states import NS_OR_BH, TRANSFERRING

if TYPE_CHECKING:
    from posydon_tracks.analysis.rows import Rows

MODES = ("RLO", "wind", "Be")
SUPER_EDDINGTON = ("beamed", "isotropic", "capped")
WIND_DISCS = ("always", "angular_momentum", "filling_factor")
DISCS = ("persistent", "transient")

_MODE_TYPE = pd.CategoricalDtype(MODES)
_FRACTIONS = (
    "band_fraction",
    "beaming_floor",
    "min_filling_factor",
    "be_duty_cycle",
    "be_min_rotation",
)
_BEAMED_ABOVE = 8.5
_BE_PERIODS = (10.0, 300.0)
_BE_DISC_RADII = 100.0
# MESA's Kolb scheme gives every detached binary some rate, up to 1e-13 Msun/yr. It feeds no disc.
_LG_TRICKLE = -12.0


class Emission(NamedTuple):
    """What `XrayModel.emission` gives for each row; see `xray_luminosity`."""

    luminosity: Floats
    visibility: Floats
    mode: pd.Categorical
    supplied_rate: Floats
    eddington_ratio: Floats


@dataclass(frozen=True, kw_only=True)
class XrayModel:
    """The choices that turn an accretion rate into an observed luminosity.

    The defaults are those of POSYDON's 2026 teaching lab on luminosity functions.

    Attributes
    ----------
    band_fraction : float
        The share of the bolometric luminosity in the observed band. Be systems do not get it.
    super_eddington : {'beamed', 'isotropic', 'capped'}
        Above the Eddington rate, ``L_Edd (1 + ln m) / b``, the same with ``b = 1``, or ``L_Edd``.
    beaming_floor : float
        The smallest beaming factor ``b``.
    use_spin : bool
        Whether a black hole's efficiency follows its spin.
    wind_disc : {'always', 'angular_momentum', 'filling_factor'}
        When a wind-fed black hole has the disc that it needs to shine.
    min_filling_factor : float
        For ``'filling_factor'``, the donor's radius over its Roche lobe at periastron.
    be_min_mass, be_min_rotation : float
        The least mass (Msun), and share of critical rotation, of a Be star.
    be_duty_cycle : float
        The share of the time that a Be system shines.
    discs : {'persistent', 'transient'}
        Whether a disc fed by overflow below the critical rate shines only in outbursts.
    transient_duty_cycle : float, optional
        The share of the time in outburst; by default, that which uses up the supplied mass.
    function : callable, optional
        Takes a mapping of columns, with the fields of `Emission` among them, and returns the
        luminosity in erg/s, or that and the visibility.
    """

    band_fraction: float = 0.5
    super_eddington: str = "beamed"
    beaming_floor: float = 3.2e-3
    use_spin: bool = True
    wind_disc: str = "always"
    min_filling_factor: float = 0.8
    be_min_mass: float = 6.0
    be_min_rotation: float = 0.7
    be_duty_cycle: float = 0.3
    discs: str = "persistent"
    transient_duty_cycle: float | None = None
    function: Callable[[Rows], Any] | None = None

    def __post_init__(self) -> None:
        require_known(self.super_eddington, SUPER_EDDINGTON, "super_eddington")
        require_known(self.wind_disc, WIND_DISCS, "wind_disc")
        require_known(self.discs, DISCS, "discs")
        for name in _FRACTIONS:
            require_number(getattr(self, name), name, above=0, at_most=1)
        require_number(self.be_min_mass, "be_min_mass", above=0)
        if self.transient_duty_cycle is not None:
            require_number(self.transient_duty_cycle, "transient_duty_cycle", above=0, at_most=1)
            if self.discs != "transient":
                raise InputError("transient_duty_cycle needs discs='transient'.")
        require_flag(self.use_spin, "use_spin")
        if not (self.function is None or callable(self.function)):
            raise InputError(f"function must be callable, not {self.function!r}.")

    def luminosity(self, rows: Rows) -> Floats:
        """Return erg/s for the rows that a condition is given; 0 for what is no X-ray binary."""
        # Made from a column, so that a condition's comparisons with it are solved for crossings.
        luminosity = np.zeros_like(rows["S1_mass"], dtype=float)
        luminosity[:] = self.on_any_rows(rows).luminosity
        return luminosity

    def on_any_rows(self, rows: Rows) -> Emission:
        """Return the emission of `rows`: 0, and no mode, for what is no X-ray binary."""
        is_xrb = rows.is_one_of("accretor_state", NS_OR_BH)
        numbers, modes = np.zeros((4, len(is_xrb))), np.full(len(is_xrb), -1)
        if is_xrb.any():
            found = self.emission(rows.take(np.flatnonzero(is_xrb)))
            numbers[:, is_xrb], modes[is_xrb] = (*found[:2], *found[3:]), found.mode.codes
        luminosity, visibility, supplied, ratio = numbers
        mode = pd.Categorical.from_codes(modes, dtype=_MODE_TYPE)
        return Emission(luminosity, visibility, mode, supplied, ratio)

    def emission(self, rows: Rows) -> Emission:
        """Return the emission of rows that all hold a neutron star or black hole with a star."""
        # A binary made by hand may have a period and no separation.
        total_mass = rows["accretor_mass"] + rows["donor_mass"]
        rows["separation"] = separation_from_period(total_mass, rows["orbital_period"])
        lg_rate = rows["lg_mtransfer_rate"]
        transfer, wind = np.where(lg_rate > ON_ABOVE, 10**lg_rate, 0.0), self._wind_supply(rows)
        fills_lobe, streams = rows.is_one_of("state", TRANSFERRING), lg_rate > _LG_TRICKLE
        overflows = (fills_lobe & streams) | ((transfer > wind) & (fills_lobe | streams))
        is_be = ~overflows & self._is_be(rows)
        supplied = np.where(overflows, transfer, wind)

        mass = rows["accretor_mass"]
        spin = np.nan_to_num(rows["accretor_spin"]).clip(0, 1) if self.use_spin else 0.0
        kind = np.where(rows["accretor_state"] == "BH", "BH", "NS")
        eddington = accretion.eddington_luminosity(mass, rows["donor_surface_h1"])
        power = accretion.radiative_efficiency(kind, mass, spin) * supplied * MSUN / YEAR * C**2
        ratio = power / eddington
        brightness, visibility = self._steady_disc(ratio)
        if self.discs == "transient":
            outburst = np.minimum(1.0, rows["orbital_period"] * 24 / 10)
            # Written so that an unknown period leaves the luminosity unknown.
            unstable = overflows & streams & ~(supplied >= _critical_rate(rows))
            unstable &= ~(ratio >= outburst)
            duty_cycle = ratio / outburst
            if (fixed := self.transient_duty_cycle) is not None:
                # Without overflow, outbursts radiate no more than is supplied.
                is_fed = fills_lobe | (lg_rate > LG_OVERFLOW)
                duty_cycle = np.where(is_fed, fixed, np.minimum(fixed, duty_cycle))
            brightness = np.where(unstable, outburst, brightness)
            visibility = np.where(unstable, duty_cycle, visibility)

        be_luminosity = 10**39.53 * rows["orbital_period"] ** -1.5
        emission = Emission(
            np.where(is_be, be_luminosity, self.band_fraction * brightness * eddington),
            np.where(is_be, self.be_duty_cycle, visibility),
            pd.Categorical.from_codes(np.where(overflows, 0, 1 + is_be), dtype=_MODE_TYPE),
            supplied,
            ratio,
        )
        return _with_function(self.function, rows, emission) if self.function else emission

    def _wind_supply(self, rows: Rows) -> Floats:
        black_hole = rows["accretor_state"] == "BH"
        captured = accretion.wind_capture_rate(
            rows["accretor_mass"],
            rows["donor_mass"],
            rows["separation"],
            rows["eccentricity"],
            rows["donor_log_R"],
            rows["donor_log_L"],
            rows["donor_lg_wind_mdot"],
            rows["donor_surface_h1"],
            needs_disc=black_hole & (self.wind_disc == "angular_momentum"),
        )
        has_disc = rows["donor_lg_wind_mdot"] > ON_ABOVE
        if self.wind_disc == "filling_factor":
            has_disc &= ~black_hole | ~(rows["donor_roche_filling"] < self.min_filling_factor)
        supply = np.where(has_disc, np.minimum(captured, 10 ** rows["donor_lg_wind_mdot"]), 0.0)
        return np.where(np.isnan(rows["orbital_period"] + rows["eccentricity"]), np.nan, supply)

    def _is_be(self, rows: Rows) -> NDArray[np.bool_]:
        return (
            (rows["donor_state"] == "H-rich_Core_H_burning")
            & (rows["donor_mass"] >= self.be_min_mass)
            & (rows["donor_surf_avg_omega_div_omega_crit"] >= self.be_min_rotation)
            & (rows["orbital_period"] >= _BE_PERIODS[0])
            & (rows["orbital_period"] <= _BE_PERIODS[1])
            & (rows["donor_roche_filling"] * _BE_DISC_RADII >= 1)
        )

    def _steady_disc(self, ratio: Floats) -> tuple[Floats, Floats]:
        """Return the apparent luminosity over Eddington's, and the beaming factor."""
        excess = np.maximum(ratio, 1.0)
        beaming = np.ones_like(ratio)
        if self.super_eddington == "beamed":
            beaming = np.where(excess > _BEAMED_ABOVE, 73 / excess**2, 1.0)
            beaming = beaming.clip(self.beaming_floor, 1.0)
        boost = 1.0 if self.super_eddington == "capped" else (1 + np.log(excess)) / beaming
        return np.minimum(ratio, 1.0) * boost, beaming


def checked_model(model: XrayModel | None) -> XrayModel:
    """Return the model that a user passed, or the default one."""
    if not isinstance(model, XrayModel | None):
        raise InputError("The model must be an XrayModel; a function goes in XrayModel(function=).")
    return model or XrayModel()


def _critical_rate(rows: Rows) -> Floats:
    """The least rate in Msun/yr that keeps an irradiated disc ionised."""
    hours = rows["orbital_period"] * 24
    grams_per_second = 2e15 * rows["accretor_mass"] ** 0.5 * rows["donor_mass"] ** -0.2 * hours**1.4
    return grams_per_second * YEAR / MSUN


def _with_function(function: Callable[[Rows], Any], rows: Rows, emission: Emission) -> Emission:
    for name, column in emission._asdict().items():
        rows[name] = column
    result = function(rows)
    pair = result if isinstance(result, tuple) else (result, 1.0)
    try:
        luminosity, visibility = (
            np.broadcast_to(np.asarray(part, dtype=float), emission.mode.shape) for part in pair
        )
    except (TypeError, ValueError):
        raise InputError(
            "The luminosity function must return one number per row, or a pair of such arrays."
        ) from None
    valid = (luminosity >= 0) & (luminosity < np.inf) & (visibility >= 0) & (visibility <= 1)
    if not np.all(valid | (np.isnan(luminosity) & np.isnan(emission.luminosity))):
        raise InputError(
            "The luminosity function must return finite luminosities of 0 or more, and "
            "visibilities from 0 to 1."
        )
    return emission._replace(luminosity=luminosity, visibility=visibility)
