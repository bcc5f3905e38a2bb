"""What a population file can answer, judged from what it holds. Every reader asks here.

A file may be a selection, lack tasks, join several runs, list chosen binaries, or keep the
histories of hits only. Each method gives a number that is right for such a file, or refuses it.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_flag
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.birth import BirthDistribution
from posydon_tracks.common.populations.plain_draws import (
    FEWEST_DRAWS,
    exceeds_one_run,
    unknown_schemes,
    why_no_plain_draws,
)
from posydon_tracks.common.populations.tables import (
    INITIAL_MASSES,
    SAMPLING_PREFIX,
    is_needed_for_weights,
    open_population,
    read_oneline,
    read_small_table,
    require_columns,
)
from posydon_tracks.common.populations.tally import require_whole_runs

logger = logging.getLogger(__name__)

KEEP_ALL = "keep_histories = 'all'"
_OTHER_WEIGHTS = "Ask for per='simulated', or pass your own weights."
_OF_A_DRAW = ("run", "index", "draws", "mean_mass", "share", "hit")


@dataclass(frozen=True)
class Contents:
    """The binaries of one metallicity in a population file.

    Attributes
    ----------
    oneline : DataFrame
        With the columns that `is_needed_for_weights` accepts.
    settings : mapping
        The file's ``ini_parameters``, which are those of the run that was exported last.
    mass_table : DataFrame
        The file's ``mass_per_metallicity``.
    """

    path: PathLike
    metallicity: float
    oneline: pd.DataFrame
    settings: Mapping[str, Any]
    mass_table: pd.DataFrame

    @property
    def is_sampled(self) -> bool:
        """Whether the draws are importance-sampled."""
        return "sampling_weight" in self.oneline

    @property
    def evolved_mass(self) -> float:
        """POSYDON's ``simulated_mass``: the initial masses in each exported file, added up."""
        return self.mass_table["simulated_mass"][self.metallicity]

    @cached_property
    def is_selection(self) -> bool:
        """Whether binaries that were evolved have been left out."""
        if self.is_sampled and len(self.oneline) == planned_draws(self.oneline):
            return False
        return bool(np.nansum(self.oneline[INITIAL_MASSES]) < self.evolved_mass * (1 - 1e-10))

    @cached_property
    def simulated_mass(self) -> float:
        """The mass in Msun that the draws stand for, within the simulated ranges."""
        n_listed = self.mass_table["number_of_systems"]
        if len(n_listed) == 1 and n_listed.iloc[0] != len(self.oneline):
            raise InputError(
                f"{self.path} has {len(self.oneline):,} oneline rows for {n_listed.iloc[0]:,} "
                "systems. POSYDON dropped rows while merging; the merge's log says why."
            )
        return self._sampled_mass() if self.is_sampled else self._plain_mass()

    def per_simulated_mass(self) -> pd.Series:
        """Return each binary's weight per `simulated_mass`."""
        weights = self.oneline.get("sampling_weight", 1.0) / self.simulated_mass
        return pd.Series(weights, self.oneline.index, name="weight_per_solar_mass")

    def per_mass_formed(self, wanted: BirthDistribution) -> pd.Series:
        """Return each binary's weight per Msun of the `wanted` population.

        That is the weight per simulated mass, times the ratio of the wanted to the drawn density,
        times the ratio of the drawn to the wanted mean mass.
        """
        weights = self.per_simulated_mass()
        require_columns(self.path, self.oneline, ["orbital_period_i"])
        # A step that fails may leave the two stars swapped.
        first, second = self.oneline[INITIAL_MASSES].to_numpy().T
        period = self.oneline["orbital_period_i"].to_numpy()
        births = np.fmax(first, second), np.minimum(first, second), period
        density, mean_mass = self._prior(*births)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = wanted.density(*births) / density * mean_mass / wanted.mean_mass
        return weights * np.where(np.isfinite(ratio), ratio, 0.0)

    def _prior(self, m1: Floats, m2: Floats, period: Floats) -> tuple[Floats, float]:
        """Return the density that each binary was drawn with, and the mean mass of a draw."""
        if self.is_sampled:
            require_columns(self.path, self.oneline, ["sampling_prior_density"])
            density = self.oneline["sampling_prior_density"].to_numpy()
            if np.isinf(density).any():
                raise InputError(
                    "Twins (secondary_mass_scheme = 'q=1') cannot stand for another population. "
                    "Pass population_parameters='simulated', or per='simulated'."
                )
            return density, self.oneline["sampling_mean_mass"].iloc[0]
        for key in unknown_schemes(self.settings):
            raise InputError(
                f"Cannot tell what share of all star formation a run with {key} = "
                f"{self.settings[key]!r} covers. {_OTHER_WEIGHTS}"
            )
        drawn = BirthDistribution(self.settings, drawn=True)
        if ((m1 < drawn.mass_range[0] * 0.999) | (m1 > drawn.mass_range[1] * 1.001)).any():
            raise InputError(
                f"The binaries lie outside the file's ini_parameters. {_OTHER_WEIGHTS}"
            )
        self.require_population(_OTHER_WEIGHTS)
        return drawn.density(m1, m2, period), drawn.mean_mass

    def require_population(self, remedy: str) -> None:
        """Refuse binaries that may be a chosen list, and so stand for no stars but themselves."""
        if self.is_sampled:
            return
        if self.settings.get("read_samples_from_file"):
            raise InputError(
                f"{self.path} was replayed from a list of chosen binaries, so it stands for no "
                f"population. {remedy}"
            )
        n = self.settings["number_of_binaries"] if self.is_selection else len(self.oneline)
        if n < FEWEST_DRAWS:
            raise InputError(
                f"{self.path} comes from {n:g} binaries, too few to tell a population from a list "
                f"given to read_samples_from_file. Run {FEWEST_DRAWS} or more. {remedy}"
            )
        if not self.is_selection and (reason := why_no_plain_draws(self.oneline, self.settings)):
            raise InputError(f"{self.path} {reason}, so it stands for no population. {remedy}")

    def require_all_histories(self, within_target: bool) -> None:
        """Refuse a run that followed only hits, unless the question is `within_target`."""
        require_flag(within_target, "within_target")
        rows = self.oneline
        if within_target:
            return
        if self.lacks_rows.any():
            found = f"lacks the histories and fates of {self.lacks_rows.sum():,} binaries"
        elif (
            "sampling_xrb_dropped" in rows  # Only `run` and `replay` write it.
            and self.is_selection
            and (rows["sampling_hit"] | (rows["FAILED"] > 0)).all()
        ):
            found = "holds only hits, of a run that may have kept no other history"
        else:
            return
        names = rows.filter(like="sampling_hit_").columns.str.removeprefix("sampling_hit_")
        raise InputError(
            f"{self.path} {found}. It can count only what lies within its target "
            f"({', '.join(names)}). If all that you select does, say within_target=True. "
            f"Otherwise run with that as the target, or with {KEEP_ALL}."
        )

    def require_no_selection(self, selection_is_complete: bool, which: str) -> None:
        """Refuse a selection, unless it is said to hold every binary `which` is asked about."""
        if self.is_selection and not selection_is_complete:
            raise InputError(
                f"{self.path} is a selection from a larger population. Use the whole file; or, if "
                f"every binary {which} is in it, say selection_is_complete."
            )

    def require_xray_binaries(self, selection_is_complete: bool) -> None:
        """Refuse a file that lacks the history of a binary that may have been an X-ray binary."""
        rows = self.oneline
        # Release 0.1.0 dropped the rows of failed binaries without looking at them.
        unexamined = (rows.get("FAILED", 0) > 0) | ("sampling_xrb_dropped" not in rows)
        lost = self.lacks_rows & (unexamined | rows.get("sampling_xrb_dropped", False))
        if lost.any():
            raise InputError(
                f"{self.path} lacks the histories of {lost.sum():,} binaries that were, or could "
                f"have become, X-ray binaries. Run it again with target = 'XRB', or {KEEP_ALL}."
            )
        self.require_no_selection(selection_is_complete, "that was ever an X-ray binary")
        if self.is_selection and self.is_sampled and rows["sampling_hit"].all():
            raise InputError(
                f"{self.path} holds only hits. A binary that failed is never a hit, though it may "
                "have been an X-ray binary first. Select those with FAILED too; if none failed, "
                "select any one miss."
            )

    @cached_property
    def lacks_rows(self) -> pd.Series:
        """Which binaries had their rows dropped, or their evolution cut, by the sampler."""
        return ~pd.Series(self.oneline.get("sampling_complete", True), self.oneline.index, bool)

    def _plain_mass(self) -> float:
        if self.settings["orbital_scheme"] not in ("period", "separation"):
            raise InputError(f"{self.path} is importance-sampled but has lost its sampling_weight.")
        self._require_original_mass(self.settings["number_of_binaries"])
        if self.is_selection and exceeds_one_run(self.evolved_mass, self.settings):
            raise InputError(
                f"{self.path} joins several selections at one metallicity, and POSYDON added up "
                "their simulated masses, which is wrong if they come from one run. Export a run "
                "in one call, and keep each run's selection in a file of its own."
            )
        return self.evolved_mass

    def _sampled_mass(self) -> float:
        """Return the draws' number times the prior's mean mass; their own masses are skewed."""
        path, rows = self.path, self.oneline
        mean_mass, planned = rows["sampling_mean_mass"].iloc[0], planned_draws(rows)
        if rows.duplicated(["sampling_run", "sampling_index"]).any():
            raise InputError(f"{path} holds some draws twice, which would count them twice.")
        if not np.allclose(rows["sampling_mean_mass"], mean_mass, rtol=1e-9):
            raise InputError(f"{path} mixes runs with different priors at one metallicity.")
        if rows.groupby("sampling_run")["sampling_draws"].nunique().max() > 1:
            raise InputError(f"{path} mixes a run with a longer one from the same seed.")
        self._require_original_mass(planned)
        if self.is_selection:
            require_whole_runs(path, rows, self.evolved_mass)
        elif len(rows) < planned:
            message = (
                "%s holds %s of %s draws: it was merged without some tasks, as its weights allow."
            )
            logger.warning(message, path, f"{len(rows):,}", f"{planned:,}")
            return rows["sampling_share"].sum() * mean_mass
        return planned * mean_mass

    def _require_original_mass(self, planned: int) -> None:
        # POSYDON leaves the index unnamed when it recomputes the table from the rows at hand.
        if (
            self.mass_table.index.name is None
            and len(self.oneline) < planned
            and not self.is_selection
        ):
            raise InputError(
                f"{self.path} holds {len(self.oneline):,} of {planned:,} draws, and opening it "
                "with Population(metallicity=, ini_file=) erased whether the others were lost or "
                "left out. Export the selection again."
            )


def planned_draws(oneline: pd.DataFrame) -> int:
    """Return the budget of the sampled runs that have rows here."""
    return oneline.drop_duplicates("sampling_run")["sampling_draws"].sum()


def contents_of(path: PathLike, oneline: pd.DataFrame) -> list[Contents]:
    """Return the contents at each metallicity, in rising order, given the file's `oneline`."""
    table = read_small_table(path, "mass_per_metallicity")
    settings = read_small_table(path, "ini_parameters").iloc[0]
    if unlisted := set(oneline["metallicity"].unique()) - set(table.index):
        raise InputError(f"{path} gives no simulated mass for metallicity {min(unlisted):g}.")
    require_columns(path, oneline, INITIAL_MASSES)
    if "sampling_weight" in oneline:
        require_columns(path, oneline, [SAMPLING_PREFIX + name for name in _OF_A_DRAW])
    return [
        Contents(path, metallicity, rows, settings, table)
        for metallicity, rows in oneline.groupby("metallicity")
    ]


def read_contents(
    path: PathLike, keep: Callable[[str], bool] = is_needed_for_weights
) -> list[Contents]:
    """Read the contents at each metallicity, with the ``oneline`` columns that `keep` accepts."""
    return contents_of(path, read_oneline(path, keep))


def binaries_without_rows(path: PathLike) -> pd.Index:
    """Return the binaries whose whole history the sampler did not keep."""
    with open_population(path) as store:
        if "oneline" not in store or "sampling_complete" not in store.select("oneline", stop=0):
            return pd.Index([])
    complete = read_oneline(path, "sampling_complete".__eq__)["sampling_complete"]
    return complete.index[~complete]
