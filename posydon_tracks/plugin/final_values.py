"""Hand a track's envelope data and remnants to POSYDON's stars, as its own steps do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from posydon.binary_evol.singlestar import STARPROPERTIES
from posydon.grids.SN_MODELS import SN_MODELS

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import ENVELOPE_EVENTS
from posydon_tracks.interpolation.grids.final_values import (
    ENVELOPE_VALUES,
    NO_REMNANT,
    REMNANT_VALUES,
    STAR_VALUES,
    FinalValues,
)

_REMNANT_KEYS = ("state", "SN_type", *REMNANT_VALUES)
_AT_HE_DEPLETION = STAR_VALUES[len(ENVELOPE_VALUES) :]
_FORGOTTEN = dict.fromkeys([*SN_MODELS, *(x for x in STAR_VALUES if x not in STARPROPERTIES)])
_FROM_THE_GRID = "lambda_from_grid_final_values"


def forget_final_values(stars: Sequence[Any]) -> None:
    """Clear what an earlier phase left on these stars."""
    for star in stars:
        vars(star).update(_FORGOTTEN)


def give_final_values(stars: Sequence[Any], final: FinalValues, interpolation_class: str) -> None:
    """Give the living `stars`, in the grid's order, the `final` values of one binary."""
    forget_final_values(stars)
    models, type_names = final.models.astype(str).tolist(), final.type_names.astype(str).tolist()
    for k, star in enumerate(stars):
        vars(star).update(zip(STAR_VALUES, final.stars[0, k].tolist(), strict=True))
        if interpolation_class == "unstable_MT":
            vars(star).update(dict.fromkeys(_AT_HE_DEPLETION))
        remnants = models, final.remnant_types[0, k].tolist(), final.remnants[0, k].tolist()
        for model, kind, values in zip(*remnants, strict=True):
            if kind != NO_REMNANT:
                setattr(
                    star, model, dict(zip(_REMNANT_KEYS, type_names[kind] + values, strict=True))
                )


def require_envelope(binary: Any, grid_name: str) -> None:
    """Refuse a common envelope without data, which POSYDON would eject for nothing."""
    if binary.event not in ENVELOPE_EVENTS:
        return
    donor = getattr(binary, f"star_{binary.event[-1]}")
    lambdas_masses_radii = np.reshape([getattr(donor, name) for name in ENVELOPE_VALUES], (3, -1))
    if not np.isnan(lambdas_masses_radii).all(axis=1).any():
        return  # Variants of step_CE share this step only while it does not look at theirs.
    step = getattr(binary.properties, "step_CE", None)
    if getattr(step, "common_envelope_option_for_lambda", None) == _FROM_THE_GRID:
        raise InputError(
            f"The runs of {grid_name} near this binary have no common-envelope data. Add them "
            "with POSYDON's post_process_grid, or set common_envelope_option_for_lambda = "
            "'default_lambda' in [step_CE]."
        )
