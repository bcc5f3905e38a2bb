"""The description that is saved with a run, and the changes that keep the run from going on."""

import dataclasses
import re
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from posydon_sampling.core.record import Draws
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.inputs import RELEASE, code_of, first_change, is_free, settings_of
from posydon_sampling.run.settings import SECTION, SamplingSettings
from posydon_sampling.run.simulator import Outcomes, Simulator
from posydon_tracks import __version__
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.imports import imports

_LIBRARIES = ("posydon", "numpy", "scipy", "scikit-learn", "pandas")


def describe(
    ini: IniFile, config: RunConfig, simulator_inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """Return what is saved of a run with its checkpoint and its population file."""
    sections = ini.as_dict() | {SECTION: dataclasses.asdict(config.settings)}
    return {
        "seed": config.seed,
        "metallicity": config.metallicity,
        "settings": settings_of(sections),
        "inputs": {name: str(value) for name, value in simulator_inputs.items()}
        | code_of(sections),
        "budget": {
            "n": config.n,
            "stop_hits": config.settings.stop_at_hits,
            "stop_error": config.settings.stop_at_relative_error,
        },
        "first_n": config.n,
        "versions": {
            name: found.version
            for name in _LIBRARIES
            for found in metadata.distributions(name=name)
        }
        | {"posydon-plugins": __version__},
        "ini": ini.text,
    }


def changed_setting(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """Name a change of the ini file that keeps the `wanted` run from going on from the `saved`."""
    if change := first_change(_settings(saved), wanted["settings"]):
        return change
    if wanted["budget"]["n"] < saved["budget"]["n"]:
        return f"number_of_binaries was {saved['budget']['n']:,} and can only grow"
    return None


def changed_by_user(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """Name a change of the ini file, or of code or data that the `saved` run knew."""
    if (change := changed_setting(saved, wanted)) or "inputs" not in saved:
        return change
    return first_change(saved["inputs"] | {RELEASE: None}, wanted["inputs"] | {RELEASE: None})


def changed_physics(
    saved: Mapping[str, Any], sections: Sections, simulator_inputs: Mapping[str, str]
) -> str | None:
    """Name a step, setting or file of `sections` that evolves a binary unlike the `saved` run."""
    steps = tuple(f"[{step.section}]" for step in imports(sections) if step.section != SECTION)
    old, new = (
        {
            name: value
            for name, value in settings.items()
            if name.startswith(steps) or name.endswith("max_simulation_time")
        }
        for settings in (_settings(saved), settings_of(sections))
    )
    inputs, then = {**simulator_inputs, **code_of(sections)}, saved.get("inputs", {})
    common = [name for name in inputs if name in then and name != RELEASE]
    return first_change(
        old | {name: then[name] for name in common}, new | {name: inputs[name] for name in common}
    )


def changed_release(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """Say so if our own code would evolve or judge binaries otherwise than the `saved` run's."""
    if "inputs" not in saved:
        return "it was begun by posydon-plugins 0.1.0, which kept no record of its code and data"
    if saved["inputs"][RELEASE] != wanted["inputs"][RELEASE]:
        version = saved["versions"]["posydon-plugins"]
        return f"it was begun by posydon-plugins {version}, and that code has changed since"
    return None


@dataclasses.dataclass
class CheckedSimulator:
    """An `Evolver` that refuses to work if what it loads is not what the run's `description` says.

    A later metallicity, or a worker on another machine, loads long after the run was described.
    """

    simulator: Simulator
    ini: IniFile
    config: RunConfig
    description: Mapping[str, Any]

    def load(self) -> None:
        self.simulator.load()
        now = describe(self.ini, self.config, self.simulator.inputs)
        if change := first_change(self.description["inputs"], now["inputs"]):
            raise InputError(f"A worker found other inputs than the run began with: {change}.")

    def simulate(self, draws: Draws) -> Outcomes:
        return self.simulator.simulate(draws)

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        return self.simulator.abandon(draws, reason)


def _settings(saved: Mapping[str, Any]) -> dict[str, str]:
    """Return saved settings as this release has them: it has more keys, and more may change."""
    defaults = {field.name: field.default for field in dataclasses.fields(SamplingSettings)}
    return settings_of({SECTION: defaults}) | {
        name: value
        for name, value in saved["settings"].items()
        if (match := re.fullmatch(r"\[(.*)\] (.*)", name)) and not is_free(match[1], match[2])
    }
