"""Rates, ratios and differences of several populations, as a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.comparisons.counts import contrast
from posydon_sampling.comparisons.files import (
    Model,
    Populations,
    as_list,
    definition_of,
    read_groups,
)
from posydon_sampling.targets import Targets
from posydon_tracks.common.checks import require_flag, require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.weighted_sum import Estimate

REFERENCE = "reference"
UNITS = {
    "simulated": "per Msun formed within the simulated ranges",
    "formed": "per Msun of all stars formed",
}


def compare(
    populations: Populations,
    target: Any = None,
    reference: str | None = None,
    per: str | None = None,
    within_target: bool = False,
) -> pd.DataFrame:
    """Return the rate of a target in each population, and its ratio and difference to one of them.

    The errors allow for draws that two files share, as variants do, or runs with one seed.

    Parameters
    ----------
    populations : list of path, or dict of name to path
        Importance-sampled or plain population files. Those of one metallicity are compared with
        each other; if no two have the same, the metallicities are compared.
    target : str, dict, Target, or a list of these, optional
        By default the targets that all the runs had. Any other is looked for in the histories.
        A binary that failed is a miss.
    reference : str, optional
        The model, as the table names it, to divide by and subtract. By default the first.
    per : {'simulated', 'formed'}, optional
        Count per Msun formed within each run's own ranges, or per Msun of all stars, weighted as
        by `census`. The default is 'simulated', if the runs have the same ranges.
    within_target : bool
        Accept runs that kept the histories of hits only: `target` lies within theirs.

    Returns
    -------
    DataFrame
        A row for each ``target``, ``metallicity`` and ``model``. Each of ``rate``, ``ratio`` and
        ``difference`` comes with an ``_error`` and a 95% interval from ``_low`` to ``_high``.
        ``draws`` is 'reference', 'paired', 'same seed' or 'separate'. ``hits``,
        ``effective_binaries`` and the ``failed`` share of the prior say what the rate rests on.
    """
    require_flag(within_target, "within_target")
    if per is not None:
        require_known(per, UNITS, "mass to count per")
    groups = read_groups(populations)
    models = [model for group in groups for model in group]
    rows: list[dict[str, Any]] = []
    for name, wanted in _targets(target, models).items():
        for group in groups:
            if per is None:
                _require_same_ranges(group)
            rows += (
                {"target": name, **row}
                for row in _rows(group, wanted, reference, per or "simulated", within_target)
            )
    table = pd.DataFrame(rows)
    table.attrs["per"] = per or "simulated"
    return table


def _rows(
    group: Sequence[Model], target: Any, reference: str | None, per: str, within_target: bool
) -> Iterator[dict[str, Any]]:
    counts = {model.name: model.count(target, per, within_target) for model in group}
    reference = group[0].name if reference is None else reference
    require_known(reference, counts, "reference model")
    for model, count in zip(group, counts.values(), strict=True):
        if model.name == reference:
            one = 1.0 if count.result.n_hits else np.nan
            ratio, difference, draws = _exactly(one), _exactly(0.0), REFERENCE
        else:
            ratio, difference, draws = contrast(count, counts[reference])
        yield {
            "metallicity": model.contents.metallicity,
            "model": model.name,
            **_columns("rate", count.rate),
            **_columns("ratio", ratio),
            **_columns("difference", difference),
            "draws": draws,
            "hits": count.result.n_hits,
            "effective_binaries": float(count.rate.effective_binaries),
            "failed": count.result.failed_weight,
        }


def _exactly(value: float) -> Estimate:
    return Estimate(*np.array([value, 0, value, value, np.inf]))


def _columns(name: str, found: Estimate) -> dict[str, float]:
    ends = {"": found.value, "_error": found.error, "_low": found.low, "_high": found.high}
    return {name + end: float(value) for end, value in ends.items()}


def _targets(given: Any, models: Sequence[Model]) -> dict[str, Any]:
    """Return the targets by name, and refuse a name that means two things."""
    common = [
        name
        for name in models[0].stored_targets
        if all(name in model.stored_targets for model in models)
    ]
    if given is None and not common:
        raise InputError("The runs have no target in common. Name one, such as 'DCO'.")
    listed = common if given is None else as_list(given)
    found = {one if one in common else Targets(one).names[0]: one for one in listed}
    if not listed or len(found) < len(listed):
        raise InputError("Give one target or more, each with a 'name' of its own.")
    for name, target in found.items():
        meanings = [
            (model.definition(name) if target in model.stored_targets else definition_of(target))
            for model in models
        ]
        known = [(model, one) for model, one in zip(models, meanings, strict=True) if one]
        for model, meaning in known:
            if meaning != known[0][1]:
                raise InputError(
                    f"{name} means {known[0][1]} for {known[0][0].name}, and {meaning} for "
                    f"{model.name}. Give the target as a dict, to judge all the histories alike."
                )
    return found


def _require_same_ranges(group: Sequence[Model]) -> None:
    first = group[0].contents.settings
    for model in group:
        for key, value in model.contents.settings.items():
            if key.endswith(("_min", "_max")) and first.get(key, value) != value:
                raise InputError(
                    f"{key} is {first[key]} for {group[0].name} and {value} for {model.name}, so "
                    "their simulated masses are of different stars. Say per='formed' (--per "
                    "formed) if the target lies within both ranges, or per='simulated' if the "
                    "range is what you compare."
                )
