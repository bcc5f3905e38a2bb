"""Spare POSYDON's initial-final interpolator the outputs that a run never reads."""

import copy
from typing import Any

from posydon.binary_evol.SN.step_SN import StepSN
from posydon.grids.SN_MODELS import SN_MODELS, get_SN_MODEL_NAME

_CLASSES_READ = ("interpolation_class", "mt_history")


def unread_models(properties: Any) -> frozenset[str]:
    """Return the supernova models that no step of a simulation can ask for."""
    read = set()
    for name, entry in properties.kwargs.items():
        step = getattr(properties, name, None)
        if isinstance(step, StepSN):
            read.add(get_SN_MODEL_NAME(vars(step)))
        elif step is None and isinstance(entry, tuple) and entry[0] is StepSN:
            read.add(get_SN_MODEL_NAME(StepSN.DEFAULT_KWARGS | entry[1]))
    # A supernova step of the user's own might read any of them.
    return frozenset(SN_MODELS.keys() - read if read else ())


class LeanInterpolator:
    """Stands in for an `IFInterpolator`, and skips `skipped_models` and the unread classifiers."""

    def __init__(self, whole: Any, skipped_models: frozenset[str]) -> None:
        self.whole, self.skipped_models = whole, skipped_models
        self._reduced = _without_models(whole, skipped_models)
        # These classes make POSYDON clear the skipped models on both stars.
        self._no_remnants = {
            f"S{star}_{model}_CO_type": "None" for model in skipped_models for star in (1, 2)
        }

    def evaluate(self, binary: Any) -> tuple[dict[str, float], dict[str, str]]:
        """Return a binary's final values and classes."""
        values, classes = self._reduced.evaluate(binary)
        return values, classes | self._no_remnants


def _without_models(interpolator: Any, models: frozenset[str]) -> Any:
    def is_read(key: str) -> bool:
        return not any(f"_{model}_" in key for model in models)

    reduced = copy.copy(interpolator)
    reduced.interpolators = []
    for part in map(copy.copy, interpolator.interpolators):
        classes = [
            key
            for key in part.classifiers
            if key in _CLASSES_READ or (key.endswith(("_CO_type", "_SN_type")) and is_read(key))
        ]
        if classes or any(map(is_read, [*part.out_keys, *part.out_nan_keys])):
            part.classifiers = {key: part.classifiers[key] for key in {*classes, part.c_key}}
            reduced.interpolators.append(part)
    return reduced
