"""Spare POSYDON's initial-final interpolators the supernova models that a run never reads."""

import copy
from typing import Any

from posydon.binary_evol.simulationproperties import SimulationProperties
from posydon.binary_evol.SN.step_SN import StepSN
from posydon.grids.SN_MODELS import SN_MODELS, get_SN_MODEL_NAME
from posydon.interpolation.IF_interpolation import IFInterpolator

from posydon_tracks.ini.enable import STOCK_MODULE, TRACK_MODULE

_CLASSES_READ = ("interpolation_class", "mt_history")


def skip_unread_models(*properties: SimulationProperties) -> None:
    """Reduce the interpolator of each loaded grid step, but for the user's own steps.

    Several `properties` may share steps, which then keep the models that any of them reads.
    """
    steps: list[Any] = []
    unread = set(SN_MODELS)
    for one in properties:
        steps += (own := [getattr(one, name, None) for name in one.kwargs])
        read = {get_SN_MODEL_NAME(vars(step)) for step in own if isinstance(step, StepSN)}
        # A supernova step of the user's own might read any of them.
        unread = unread - read if read else set()
    for step in steps:
        if has_all_models(step) and type(step).__module__ in (STOCK_MODULE, TRACK_MODULE):
            step._Interp = _ReducedInterpolator(step._Interp, unread)


def has_all_models(step: Any) -> bool:
    """Say whether `step` has an interpolator that is still whole."""
    return isinstance(getattr(step, "_Interp", None), IFInterpolator)


class _ReducedInterpolator:
    """Stands in for an `IFInterpolator`, and skips the `unread` models and classifiers."""

    def __init__(self, whole: Any, unread: set[str]) -> None:
        def is_read(key: str) -> bool:
            return not any(f"_{model}_" in key for model in unread)

        self._reduced = copy.copy(whole)
        self._reduced.interpolators = []
        for part in map(copy.copy, whole.interpolators):
            classes = [
                key
                for key in part.classifiers
                if key in _CLASSES_READ or (key.endswith(("_CO_type", "_SN_type")) and is_read(key))
            ]
            if classes or any(map(is_read, [*part.out_keys, *part.out_nan_keys])):
                part.classifiers = {key: part.classifiers[key] for key in {*classes, part.c_key}}
                self._reduced.interpolators.append(part)
        # These classes make POSYDON clear the skipped models on both stars.
        self._no_remnants = {f"S{n}_{model}_CO_type": "None" for model in unread for n in (1, 2)}

    def evaluate(self, binary: Any) -> tuple[dict[str, float], dict[str, str]]:
        values, classes = self._reduced.evaluate(binary)
        return values, classes | self._no_remnants
