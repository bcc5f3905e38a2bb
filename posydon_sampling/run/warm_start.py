"""An earlier population file, as something for a new run's sampler to learn from.

All that is read here only guides the proposals. It may be inexact, since it enters no estimate.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from posydon_sampling.core.record import Draws, Record, side_by_side
from posydon_sampling.population import POINT_PREFIX, read_population
from posydon_sampling.priors.prior import KICK_DIMENSIONS, Prior, unmarked
from posydon_sampling.priors.stored import (
    SUPERNOVA_TYPES,
    describes_the_birth,
    kick_quantiles,
    stored_births,
    stored_kicks,
)
from posydon_sampling.run.saved_histories import SavedHistories
from posydon_sampling.targets import Targets, Verdict
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.birth import BirthDistribution
from posydon_tracks.common.populations.contents import Contents, contents_of
from posydon_tracks.common.populations.plain_draws import unknown_schemes
from posydon_tracks.common.populations.tables import (
    is_needed_for_weights,
    read_oneline,
    require_unique_index,
)
from posydon_tracks.ini.data_files import file_stem

logger = logging.getLogger(__name__)

PREVIOUS_METALLICITY = "previous"
_SPAN = 0.95  # A hundred draws from the same prior cover this much of each axis.


class WarmStart(NamedTuple):
    """Earlier binaries, and whether they have this run's metallicity and were judged afresh."""

    record: Record
    is_alike: bool


def read_warm_start(
    source: str | None,
    metallicity: float,
    earlier_metallicities: Sequence[float],
    prior: Prior,
    targets: Targets,
) -> WarmStart | None:
    """Return the binaries that the setting ``warm_start = source`` names, in this run's terms."""
    if source == PREVIOUS_METALLICITY:
        names = [f"{file_stem(value)}_population.h5" for value in earlier_metallicities]
        source = next((name for name in reversed(names) if Path(name).is_file()), None)
    if source is None:
        return None
    try:
        record, is_alike = _read(source, metallicity, prior, targets)
    except InputError as error:
        raise InputError(f"warm_start: {error}") from None
    hits = (f"{n:,} {name}" for name, n in zip(targets.names, record.hits.sum(axis=0), strict=True))
    logger.info("Learning from %s binaries in %s: %s", f"{len(record):,}", source, ", ".join(hits))
    return WarmStart(record, is_alike)


def _read(path: str, metallicity: float, prior: Prior, targets: Targets) -> WarmStart:
    oneline = read_oneline(path, _is_needed, texts=SUPERNOVA_TYPES)
    require_unique_index(path, oneline)
    nearest = min(
        contents_of(path, oneline), key=lambda one: abs(np.log(one.metallicity / metallicity))
    )
    if nearest.is_selection:
        raise InputError(f"{path} is a selection; the sampler needs the misses too.")
    own_output = Path(f"{file_stem(metallicity)}_population.h5")
    if not nearest.is_sampled and own_output.exists() and own_output.samefile(path):
        raise InputError(f"This run would write over {path}. Rename it, or run in another folder.")
    rows = nearest.oneline
    saved = SavedHistories.read(path, rows.index, targets, roughly=True)
    verdicts = [
        found if isinstance(found, Verdict) else _stored_verdict(nearest, name, found)
        for name, found in zip(targets.names, saved.verdicts, strict=True)
    ]
    outcomes = {
        name: side_by_side(name, parts)
        for name, parts in zip(Verdict._fields, zip(*verdicts, strict=True), strict=True)
    }
    draws = _as_draws(nearest, prior, saved)
    failed = rows["FAILED"] > 0 if "FAILED" in rows else None
    record = Record.of(draws, len(targets), failed=failed, stale=True, **outcomes)
    inside = ((draws.points > 0) & (draws.points < 1)).all(axis=1) & (draws.weights > 0)
    if not inside.any():
        raise InputError(f"No binary of {path} lies within the ranges of this run's prior.")
    if not inside.all():
        record = record[inside]
        record.weights[:] *= inside.mean()  # Each stands for the same share of the prior as before.
    # Binaries from a narrower prior, or pruned for another target, leave channels unexplored.
    is_alike = (
        np.isclose(nearest.metallicity, metallicity)
        and all(isinstance(found, Verdict) for found in saved.verdicts)
        and not nearest.lacks_rows.any()
        and _spans_the_cube(record.points)
    )
    return WarmStart(record, bool(is_alike))


def _spans_the_cube(points: Floats) -> bool:
    return bool((np.ptp(points, axis=0) > _SPAN).all())


def _is_needed(column: str) -> bool:
    return is_needed_for_weights(column) or describes_the_birth(column)


def _stored_verdict(contents: Contents, name: str, reason: InputError) -> Verdict:
    """Return a sampled run's verdict on its target of this name, or else on any of its targets."""
    if not contents.is_sampled:
        raise InputError(f"The histories in {contents.path} cannot tell a {name}. {reason}")
    logger.info("Taking the earlier run's own hits for %s. %s", name, reason)
    runs = {one.metallicity: one for one in read_population(contents.path)}
    result = runs[contents.metallicity].result
    hits, nothing = result.hits[:, None], np.zeros((result.n, 1, 0))
    likelihood, worth = 1.0 * hits, nothing
    if name in result.names:
        own = result.target(name)
        hits, likelihood, worth = own.target_hits, own.target_likelihood, own.target_worth
    return Verdict(hits, np.full(hits.shape, -np.inf), likelihood, worth, nothing)


def _as_draws(contents: Contents, prior: Prior, saved: SavedHistories) -> Draws:
    """Return the binaries as draws from this run's cube, with uniform numbers for what is open."""
    rows, n = contents.oneline, len(contents.oneline)
    uniform = np.random.default_rng(0).random((n, prior.n_dim))
    points = uniform.copy()
    for name, column in zip(prior.dimensions, points.T, strict=True):
        column[:] = rows.get(POINT_PREFIX + name, column)
    kicks, are_steered = stored_kicks(rows), POINT_PREFIX + KICK_DIMENSIONS[0] in rows
    if prior.n_kick_dim and kicks is not None and not (are_steered or contents.lacks_rows.any()):
        columns = slice(-prior.n_kick_dim, None)
        points[:, columns] = _kick_points(rows, kicks, saved, uniform[:, columns])

    weights, shares, generation = (
        np.broadcast_to(rows.get(f"sampling_{name}", plain), n)
        for name, plain in {"weight": 1.0, "share": 1.0, "generation": 0}.items()
    )
    if not _has_this_prior(rows, prior, points):
        by_period = unmarked(contents.settings["orbital_scheme"]) == "period"
        births = stored_births(contents.path, rows, by_period)
        # A value that all share, such as a circular orbit, tells nothing about the others.
        shared = [
            name for name in births.filter(["eccentricity", "time"]) if births[name].std() == 0
        ]
        uniform[:, prior.n_dim - prior.n_kick_dim :] = points[:, prior.n_dim - prior.n_kick_dim :]
        points = prior.locate(births.drop(columns=shared), uniform)
        weights = weights * _density_ratio(contents, prior, births)
    return Draws(np.arange(n), points, weights, shares, generation)


def _has_this_prior(rows: pd.DataFrame, prior: Prior, points: Floats) -> bool:
    drawn = {name.removeprefix(POINT_PREFIX) for name in rows if name.startswith(POINT_PREFIX)}
    return not (drawn ^ {*prior.dimensions}) - {*KICK_DIMENSIONS} and np.allclose(
        prior.density(points), rows["sampling_prior_density"], rtol=1e-9, atol=0
    )


def _density_ratio(contents: Contents, prior: Prior, births: pd.DataFrame) -> Floats:
    """Return this run's prior over the file's at each binary, or 1 where that is unknown."""
    at = births[["S1_mass", "S2_mass", "orbital_period"]].to_numpy().T
    earlier = contents.oneline.get("sampling_prior_density", np.nan)
    if not contents.is_sampled and not unknown_schemes(contents.settings):
        earlier = BirthDistribution(contents.settings, drawn=True).density(*at)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = prior.births.density(*at) / np.asarray(earlier)
    return np.where(np.isfinite(ratio) & (ratio > 0), ratio, 1.0)


def _kick_points(
    rows: pd.DataFrame, kicks: Floats, saved: SavedHistories, uniform: Floats
) -> Floats:
    """Return the quantiles of each binary's first and second kick, (k, 8)."""
    is_electron_capture = (rows.reindex(columns=SUPERNOVA_TYPES) == "ECSN").to_numpy()
    kinds = 2 * is_electron_capture + saved.is_black_hole
    by_star = kick_quantiles(kicks, kinds, saved.remnant_masses, uniform.reshape(kicks.shape))
    order = np.argsort(saved.collapse_rows, axis=1, kind="stable")
    return np.take_along_axis(by_star, order[..., None], axis=1).reshape(uniform.shape)
