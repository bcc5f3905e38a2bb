"""POSYDON's cosmic rates and weighted histograms, with their sampling errors."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from posydon_sampling.cosmic_rates import CosmicEvents, draw_weights
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.plugin.host import require_posydon

if TYPE_CHECKING:
    from posydon.popsyn.synthetic_population import Rates


def rate_density(
    rates: "Rates", by: str | Sequence[str] = (), normalise: bool = False
) -> pd.DataFrame:
    """Return the intrinsic rate density against redshift, with its sampling error.

    The rates are those of ``rates.calculate_intrinsic_rate_density``. The file may be plain or
    importance-sampled.

    Parameters
    ----------
    rates : Rates
        From POSYDON's ``calculate_cosmic_weights``.
    by : str or list of str, optional
        Columns of the transient population to split by, such as ``'channel'`` or
        ``'metallicity'``. A value that no event has gets no rows.
    normalise : bool
        Give each part's share of the total at its redshift.

    Returns
    -------
    DataFrame
        A row for each part and shell: the columns `by`; ``z_min`` and ``z_max``; ``rate`` per
        Gpc^3 per year; its ``error``; the 95% interval from ``low`` to ``high``; and
        ``effective_binaries``. Shells share binaries, so their errors are not independent.
    """
    by = _names(by)
    return _events(rates, by).density(by, normalise)


def rate_histogram(
    rates: "Rates",
    column: str,
    bins: int | ArrayLike = 20,
    by: str | Sequence[str] = (),
    redshift: float | None = None,
    observable: str | None = None,
    normalise: bool = False,
) -> pd.DataFrame:
    """Return a histogram of the events, with their cosmic weights and its sampling error.

    By default the bins hold the events per year from all redshifts, as in
    ``rates.plot_hist_properties``. The file may be plain or importance-sampled.

    Parameters
    ----------
    rates : Rates
        From POSYDON's ``calculate_cosmic_weights``.
    column : str
        Of the transient population, such as ``'chirp_mass'`` or ``'chi_eff'``.
    bins : int or array
        The number of bins, or their edges. One bin around all values gives the total.
    by : str or list of str, optional
        Columns of the transient population to split by.
    redshift : float, optional
        Give the rate per Gpc^3 per year in the shell of `rate_density` that holds this redshift.
    observable : str, optional
        Count detections: the name that ``rates.calculate_observable_population`` was given.
    normalise : bool
        Give each bin's share of all events, including those outside the bins.

    Returns
    -------
    DataFrame
        A row for each part and bin: the columns `by`; ``<column>_min`` and ``<column>_max``;
        ``rate``, which is not divided by the width; its ``error``; the 95% interval from ``low``
        to ``high``; and ``effective_binaries``. ``attrs['unit']`` names the unit.
    """
    by = _names(by)
    events = _events(rates, [column, *by], observable)
    return events.histogram(column, bins, by, redshift, normalise)


def _names(by: str | Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys([by] if isinstance(by, str) else by or ()))


def _events(rates: "Rates", columns: Sequence[str], observable: str | None = None) -> CosmicEvents:
    require_posydon(cosmology=True)
    if not hasattr(rates, "select_rate_slice"):
        raise InputError(
            f"Expected the Rates from calculate_cosmic_weights, not a {type(rates).__name__}."
        )
    for name in columns:
        require_known(name, rates.columns, f"column of {rates.transient_name!r}")
    table = rates.select(columns=list(dict.fromkeys(["metallicity", *columns])))
    detected = None if observable is None else _detections(rates, observable, len(table))

    def read(events: slice) -> tuple[Floats, Floats]:
        z = rates.select_rate_slice("z_events", events.start, events.stop)
        if detected is None:
            per_year = rates.select_rate_slice("weights", events.start, events.stop)
        else:
            per_year = detected.iloc[events]
        return per_year.to_numpy(), z.to_numpy()

    return CosmicEvents(table, read, draw_weights(rates.filename), *shells(rates.MODEL["delta_t"]))


def _detections(rates: "Rates", observable: str, n_events: int) -> pd.DataFrame:
    require_known(observable, rates.observable_population_names, "observable population")
    detected = rates.observable_population(observable)
    # POSYDON keeps these under the name alone, whatever history of star formation they are for.
    if detected.shape != (n_events, len(rates.z_birth)):
        raise InputError(
            f"The observable population {observable!r} was made from other cosmic weights. Call "
            "calculate_observable_population again."
        )
    return detected


@cache
def shells(delta_t: float) -> tuple[Floats, Floats]:
    """Return the edges and the volumes of POSYDON's shells, which take it a second or two."""
    from posydon.popsyn.rate_calculation import get_redshift_bin_edges, get_shell_comoving_volume

    edges = get_redshift_bin_edges(delta_t)
    return edges, np.array([get_shell_comoving_volume(*shell) for shell in pairwise(edges)])
