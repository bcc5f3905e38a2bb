"""The populations to compare: their names, their weights, and the hits of a target in each."""

import ast
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.comparisons.counts import Count
from posydon_sampling.core.result import Result
from posydon_sampling.population import POINT_PREFIX, SampledPopulation
from posydon_sampling.run.population_file import read_description
from posydon_sampling.run.saved_histories import SavedHistories
from posydon_sampling.run.settings import SECTION
from posydon_sampling.targets import Targets
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.birth import BirthDistribution, all_stars
from posydon_tracks.common.populations.contents import Contents, read_contents
from posydon_tracks.common.populations.tables import require_columns, require_unique_index

logger = logging.getLogger(__name__)

Populations = Iterable[PathLike] | Mapping[str, PathLike]

# Keys of a target that steer the draws, and decide no hit.
_STEERING = ("name", "prune", "worth", "even_over", "bins", "cumulative")


@dataclass(frozen=True)
class Model:
    """One metallicity of one population file, under the `name` that the table gives it."""

    name: str
    contents: Contents

    @property
    def stored_targets(self) -> list[str]:
        """The targets that an importance-sampled run has marked the hits of."""
        return self._sampled.targets if self.contents.is_sampled else []

    def definition(self, name: str) -> dict[str, Any] | None:
        """Return what a stored target's hits are, if the file says."""
        saved = read_description(self.contents.path)
        try:
            listed = as_list(ast.literal_eval((saved or {})["settings"][f"[{SECTION}] target"]))
        except (KeyError, ValueError, SyntaxError):
            return None
        return definition_of(listed[self.stored_targets.index(name)])

    def count(self, target: Any, per: str, within_target: bool) -> Count:
        """Return the hits of a stored target, by its name, or of any other in the histories."""
        contents, rows = self.contents, self.contents.oneline
        contents.require_population("Compare whole runs.")
        if per == "simulated":
            weights = contents.per_simulated_mass()
        else:
            stars = all_stars(contents.settings)
            weights = contents.per_mass_formed(BirthDistribution(stars, drawn=False))
        if contents.is_sampled:
            drawn = self._sampled.result
            origins = pd.MultiIndex.from_frame(
                rows[["sampling_seed", "sampling_index", "metallicity"]]
            )
            births = rows.filter(like=POINT_PREFIX).to_numpy()
        else:
            drawn = self._plain_draws()
            # A step that fails may leave the two stars swapped.
            first, second, period = rows[["S1_mass_i", "S2_mass_i", "orbital_period_i"]].T.values
            births = np.nan_to_num([np.fmax(first, second), np.fmin(first, second), period]).T
            origins = pd.MultiIndex.from_arrays(births.T)
        if target in self.stored_targets:
            hits = drawn.target(target).hits
        else:
            hits = np.zeros(drawn.n, bool)
            hits[: len(rows)] = self._judged(target, within_target)
        result = Result(
            drawn.points, hits, drawn.weights, drawn.shares, drawn.generation, drawn.failed
        )
        return Count(result, weights.to_numpy(), origins, births)

    @property
    def _sampled(self) -> SampledPopulation:
        own = self.contents
        return SampledPopulation(own.metallicity, own.oneline, own.simulated_mass, own)

    def _plain_draws(self) -> Result:
        rows = self.contents.oneline
        n = len(rows)
        if self.contents.is_selection:
            n = max(n + 1, int(self.contents.settings["number_of_binaries"]))
        is_kept, failed = np.arange(n) < len(rows), np.zeros(n, bool)
        failed[is_kept] = rows["FAILED"] > 0
        return Result(np.zeros((n, 0)), np.zeros(n, bool), 1.0 * is_kept, failed=failed)

    def _judged(self, target: Any, within_target: bool) -> np.ndarray:
        path, targets = self.contents.path, Targets(target)
        self.contents.require_all_histories(within_target)
        [verdict] = SavedHistories.read(path, self.contents.oneline.index, targets).verdicts
        if isinstance(verdict, InputError):
            raise InputError(f"{path} cannot be searched for {targets.names[0]}. {verdict}")
        return verdict.hits[:, 0]


def as_list(targets: Any) -> list[Any]:
    """Return one target, or several, as a list."""
    return list(targets) if isinstance(targets, list | tuple) else [targets]


def definition_of(target: Any) -> dict[str, Any] | None:
    """Return those keys of a target that decide its hits, if it is a name or a dict."""
    keys = {"kind": target} if isinstance(target, str) else target
    if not isinstance(keys, Mapping):
        return None
    return {key: value for key, value in keys.items() if key not in _STEERING}


def read_groups(populations: Populations) -> list[list[Model]]:
    """Return the models of each metallicity; or all in one group, if no two have the same."""
    if isinstance(populations, str | Path) or not isinstance(populations, Iterable):
        populations = [populations]
    if isinstance(populations, Mapping):
        labelled = [(str(label), path) for label, path in populations.items()]
    else:
        labelled = [("", path) for path in populations]
    groups: dict[float, list[tuple[str, Contents]]] = {}
    for label, path in labelled:
        parts = read_contents(path)
        require_unique_index(path, pd.concat([contents.oneline[[]] for contents in parts]))
        for contents in parts:
            needed = ["sampling_generation", "sampling_seed"] * contents.is_sampled
            require_columns(path, contents.oneline, ["FAILED", *(needed or ["orbital_period_i"])])
            if contents.is_selection:
                logger.warning("%s is a selection: the draws that it lacks count as misses.", path)
            groups.setdefault(contents.metallicity, []).append((label, contents))
    everyone = [one for group in groups.values() for one in group]
    if len(everyone) < 2:
        raise InputError("Name two population files or more, or one with several metallicities.")
    return [
        _named(group) for group in ([everyone] if len(everyone) == len(groups) else groups.values())
    ]


def _named(group: Sequence[tuple[str, Contents]]) -> list[Model]:
    """Call each by its label, or else by the first thing in which all differ."""
    choices = []
    for label, contents in group:
        path, metallicity = Path(contents.path), f"{contents.metallicity:g} Zsun"
        folder = path.absolute().parent.name
        choices.append((label, metallicity, path.stem, folder, str(path.parent), str(path)))
    if len(group) == 1:
        return [Model(choices[0][0] or choices[0][-1], group[0][1])]
    for names in zip(*choices, strict=True):
        if len(set(names)) == len(names):
            return [Model(name, one) for name, (_, one) in zip(names, group, strict=True)]
    paths = [one[-1] for one in choices]
    raise InputError(f"{max(paths, key=paths.count)} is named twice.")
