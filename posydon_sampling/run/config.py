"""One metallicity of one ini file: its prior, targets and sampler, and its output columns."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from posydon_sampling.core.record import Draws, Record
from posydon_sampling.core.sampler import MAX_DRAWS, Sampler
from posydon_sampling.misses import miss_columns
from posydon_sampling.population import HIT_PREFIX, LIKELIHOOD_PREFIX, POINT_PREFIX, worth_column
from posydon_sampling.priors.features import SupernovaFeatures
from posydon_sampling.priors.prior import FALLBACK_OPTIONS, Prior, marked
from posydon_sampling.run.settings import SamplingSettings, read_settings
from posydon_sampling.run.streams import metallicity_key, run_seed
from posydon_sampling.run.warm_start import WarmStart, read_warm_start
from posydon_sampling.targets import Targets, Verdict
from posydon_tracks.common.checks import require_number, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION, check_stock_sections

_FEWEST_BINARIES_TO_GIVE_UP = 20
_CHANCE_OF_GIVING_UP_WRONGLY = 1e-5


@dataclass(frozen=True)
class RunConfig:
    """All that decides a run's draws and their weights.

    Parameters
    ----------
    settings : SamplingSettings
    options : mapping
        The values of ``[BinaryPopulation_options]``. They are kept with the marked
        ``orbital_scheme``, as a population file has to store them.
    metallicity : float
        In solar units.
    seed : int
    """

    settings: SamplingSettings
    options: Mapping[str, Any]
    metallicity: float
    seed: int

    def __post_init__(self) -> None:
        options = {"number_of_binaries": 100, **FALLBACK_OPTIONS, **self.options}
        options["orbital_scheme"] = marked(options["orbital_scheme"])
        object.__setattr__(self, "options", options)
        _ = self.n, self.prior, self.targets  # Each checks its own input.

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return RunConfig, (self.settings, self.options, self.metallicity, self.seed)

    @classmethod
    def from_ini(cls, ini: IniFile) -> list["RunConfig"]:
        """Return the checked configuration of each metallicity; they share one seed."""
        check_stock_sections(ini)
        settings, options = read_settings(ini), ini.section(OPTIONS_SECTION)
        seed = run_seed(options.get("entropy"))
        return [cls(settings, options, value, seed) for value in _metallicities(options)]

    @cached_property
    def n(self) -> int:
        """The number of binaries."""
        return require_whole(self.options["number_of_binaries"], "number_of_binaries", 1, MAX_DRAWS)

    @cached_property
    def prior(self) -> Prior:
        """The map from the unit cube to initial conditions."""
        return Prior(self.options, kicks=self.settings.kicks_are_dimensions)

    @cached_property
    def targets(self) -> Targets:
        """What counts as a hit."""
        return Targets(self.settings.target)

    @property
    def warm_start(self) -> Record | None:
        """The earlier run to learn from, if the settings name one."""
        return self._earlier.record if self._earlier else None

    @cached_property
    def _earlier(self) -> WarmStart | None:
        listed = _metallicities(self.options)
        earlier = listed[: listed.index(self.metallicity)] if self.metallicity in listed else []
        return read_warm_start(
            self.settings.warm_start, self.metallicity, earlier, self.prior, self.targets
        )

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the metallicity, prior, targets and way of sampling."""
        probe = np.linspace(0.01, 0.99, 9)[:, None].repeat(self.prior.n_dim, axis=1)
        drawn = [f"{value:.8e}" for value in np.ravel(list(self.prior.transform(probe).values()))]
        settings = self.settings
        sampling = settings.target, settings.method, settings.goal, settings.warm_start
        facts = float(self.metallicity), self.prior.dimensions, drawn, sampling
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def new_sampler(self, *salt: int, **more: Any) -> Sampler:
        """Return a sampler that knows the warm start; `more` goes to `Sampler`."""
        if self.warm_start is not None:
            # With the earlier run's random numbers, draws would land on the very hits it learnt.
            salt += (zlib.crc32(self.warm_start.points.tobytes()),)
        arguments: dict[str, Any] = {
            "method": self.settings.method,
            "seed": [self.seed, metallicity_key(self.metallicity), *salt],
            "goal": self.settings.goal,
            "n_optional": 0 if self.settings.steer_kicks else self.prior.n_kick_dim,
            "n_targets": len(self.targets),
            "features": partial(SupernovaFeatures, n_kick_dim=self.prior.n_kick_dim),
            "observed": [column for column, one in enumerate(self.targets) if one.system],
        }
        sampler = Sampler(self.prior.n_dim, self.n, **(arguments | more))
        if self._earlier is not None:
            record, is_alike = self._earlier
            sampler.teach(record, **record.outcomes, same_target=False)
            if is_alike:
                sampler.method = replace(sampler.method, stale_trust=1.0)
        return sampler

    def record(self, draws: Draws, verdicts: Sequence[Verdict], failed: ArrayLike) -> Record:
        """Join draws and the verdict on each."""
        joined = Verdict(*(np.array(part) for part in zip(*verdicts, strict=True)))
        return Record.of(draws, len(self.targets), failed=failed, **joined._asdict())

    def columns(self, draws: Draws, verdict: Verdict) -> dict[str, np.ndarray]:
        """Return the ``oneline`` columns of `draws`, each of shape (k,).

        `verdict` has arrays of shape (k, n_targets), or (n_targets,) for one verdict on all.
        """
        values = {
            "sampling_weight": draws.weights,
            **self.verdict_columns(verdict),
            "sampling_complete": True,
            "sampling_share": draws.shares,
            "sampling_generation": draws.generation,
            "sampling_index": draws.index,
            "sampling_seed": self.seed,
            "sampling_run": run_seed(self.seed, int(self.fingerprint, 16)),
            "sampling_draws": self.n,
            "sampling_mean_mass": self.prior.mean_mass,
            "sampling_prior_density": self.prior.density(draws.points),
        }
        for name, quantiles in zip(self.prior.dimensions, draws.points.T, strict=True):
            values[POINT_PREFIX + name] = quantiles
        return {name: np.full(len(draws), value) for name, value in values.items()}

    def verdict_columns(self, verdict: Verdict) -> dict[str, Any]:
        """Return those of the `columns` that depend on how the binaries evolved."""
        values = {"sampling_hit": verdict.hits.any(axis=-1)}
        for column, name in enumerate(self.targets.names):
            values[HIT_PREFIX + name] = verdict.hits.T[column]
            if name in self.targets.observed:
                values[LIKELIHOOD_PREFIX + name] = verdict.likelihood.T[column]
                values |= miss_columns(name, self.targets.observed[name], verdict, column)
        for column, target in enumerate(self.targets):
            for place in range(target.quantity.n_bins):
                values[worth_column(target.name, place)] = verdict.worth[..., column, place]
        return values

    def point_of(self, row: Mapping[str, Any]) -> np.ndarray:
        """Return the point of the unit cube that repeats a ``oneline`` row."""
        stored = {
            name.removeprefix(POINT_PREFIX): value
            for name, value in row.items()
            if name.startswith(POINT_PREFIX)
        }
        point = np.array(list(stored.values()), dtype=float)
        if tuple(stored) != self.prior.dimensions or not np.isclose(
            self.prior.density(point[None]).item(), row["sampling_prior_density"], 1e-9, 0
        ):
            raise InputError(
                "The population was drawn with another prior, method or steer_kicks than the "
                "ini file now has."
            )
        return point

    def check_failures(self, n_failed: int, n_done: int, commonest: str) -> None:
        """Raise `InputError` once the failed share is clearly above ``max_failed_share``."""
        limit = self.settings.max_failed_share
        if n_done < _FEWEST_BINARIES_TO_GIVE_UP or n_failed <= limit * n_done:
            return
        if special.bdtrc(n_failed - 1, n_done, limit) < _CHANCE_OF_GIVING_UP_WRONGLY:
            raise InputError(
                f"{n_failed:,} of {n_done:,} binaries failed, above max_failed_share = {limit:g}. "
                f"The commonest error: {commonest}"
            )


def _metallicities(options: Mapping[str, Any]) -> list[float]:
    given = options.get("metallicities", [1.0])
    listed = given if isinstance(given, list | tuple) else [given]
    values = [require_number(value, "Each of the metallicities", above=0) for value in listed]
    if not values or len(set(values)) < len(values):
        raise InputError(f"metallicities must list each metallicity once, unlike {given!r}.")
    return values
