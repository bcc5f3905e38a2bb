"""The binaries that came nearest to an observed system, and the measurements that they fail."""

from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.core.approach import Approach
from posydon_tracks.analysis.columns import ALL_COLUMNS
from posydon_tracks.common.errors import InputError

DISTANCE_PREFIX, MISS_PREFIX = "sampling_distance_", "sampling_miss_"
SHOWN, TALLIED = 5, 30  # So many of the nearest misses are listed, and counted by what they fail.


def miss_columns(target: str, measured: list[str], verdict: Any, place: int) -> dict[str, Any]:
    """Return the ``oneline`` columns that say how binaries miss the target at this `place`."""
    packed = verdict.approach[..., place, :]
    if not packed.shape[-1]:  # Release 0.1.0 did not record it.
        return {}
    misses = Approach.unpack(packed, len(measured)).misses.T
    names = [f"{MISS_PREFIX}{target}_{column}" for column in measured]
    distance = {DISTANCE_PREFIX + target: 0.0 - verdict.closeness[..., place]}
    return distance | dict(zip(names, misses, strict=True))


def nearest_misses(oneline: pd.DataFrame, target: str, n: int) -> pd.DataFrame:
    """Return the table of `SampledPopulation.nearest_misses`."""
    if DISTANCE_PREFIX + target not in oneline:
        raise InputError(
            f"The file has no nearest misses for {target}. They need a target with observed "
            "values, and a run of a release after 0.1.0."
        )
    distance = oneline[DISTANCE_PREFIX + target]
    nearest = distance[(distance > 0) & (distance < np.inf)].nsmallest(n)
    prefix = f"{MISS_PREFIX}{target}_"
    names = {name: name.removeprefix(prefix) for name in oneline if name.startswith(prefix)}
    names = {name: column for name, column in names.items() if column in ALL_COLUMNS}
    misses = oneline.loc[nearest.index, list(names)].rename(columns=names)
    return pd.concat([nearest.rename("distance"), misses], axis=1)


def describe_misses(oneline: pd.DataFrame, target: str) -> str:
    """Return the nearest misses in words, with the measurement that most of them fail."""
    misses = nearest_misses(oneline, target, TALLIED).drop(columns="distance")
    if misses.empty:
        return f"No miss of {target} was ever of its kind, or met those limits that are no ranges."
    lines = [f"The nearest misses of {target}, by how far they lie outside the allowed ranges:"]
    for binary, row in misses.head(SHOWN).iterrows():
        fails = (
            f"{column} too {'high' if miss > 0 else 'low'} by {abs(miss):.2g}"
            for column, miss in row[row != 0].items()
        )
        lines.append(f"  binary {binary}: {'; '.join(fails)}")
    counts = (misses != 0).sum()
    lines.append(
        f"{counts.max()} of the nearest {len(misses)} fail on {counts.idxmax()}. Draw more, or "
        "allow for the models' own error with the target's model_error."
    )
    return "\n".join(lines)
