"""The description that is saved with a run, and the changes that keep the run from going on."""

import dataclasses
import re
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from posydon_sampling.core.record import Draws
from posydon_sampling.run.inputs import RELEASE, code_of, first_change, is_free, settings_of
from posydon_sampling.run.settings import SECTION, SamplingSettings, read_settings
from posydon_sampling.run.side_by_side import SideBySide
from posydon_sampling.run.simulator import Outcomes
from posydon_sampling.run.user_code import OUTPUT
from posydon_sampling.run.variants import variant_inis
from posydon_tracks import __version__
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.imports import imports

_LIBRARIES = ("posydon", "numpy", "scipy", "scikit-learn", "pandas")
_OF_VARIANT = " of the variant {!r}"


def describe(ini: IniFile, variants: SideBySide) -> dict[str, Any]:
    """Return what is saved of a run with its checkpoint and its population files."""
    config = variants.config
    return {
        "seed": config.seed,
        "metallicity": config.metallicity,
        "settings": settings_of(_with_defaults(ini)),
        "inputs": _inputs(variants),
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


def description_of_variant(description: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return the description of a variant's file: that of a run of the variant's own ini.

    With ``whole_run`` put back over it, it is the `description` of the run of all variants.
    """
    if not name:
        return dict(description)
    ini, suffix = variant_inis(IniFile(description["ini"]))[name], _OF_VARIANT.format(name)
    inputs = {
        key.removesuffix(suffix): value
        for key, value in description["inputs"].items()
        if key.endswith(suffix) or key == RELEASE
    }
    own = {"ini": ini.text, "settings": settings_of(_with_defaults(ini)), "inputs": inputs}
    whole_run = {key: description[key] for key in own}
    return {**description, **own, "variant": name, "whole_run": whole_run}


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

    simulator: SideBySide
    description: Mapping[str, Any]

    def load(self) -> None:
        self.simulator.load()
        if change := first_change(self.description["inputs"], _inputs(self.simulator)):
            raise InputError(f"A worker found other inputs than the run began with: {change}.")

    def simulate(self, draws: Draws) -> Outcomes:
        return self.simulator.simulate(draws)

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        return self.simulator.abandon(draws, reason)


def _with_defaults(ini: IniFile) -> Sections:
    return ini.as_dict() | {SECTION: dataclasses.asdict(read_settings(ini))}


def _inputs(variants: SideBySide) -> dict[str, str]:
    """Return the checksums of code and data, each under the name of the variant that reads it."""
    found, releases = {}, set()
    for name, inputs in variants.inputs.items():
        code, suffix = code_of(_with_defaults(variants.inis[name])), _OF_VARIANT.format(name)
        releases.add(code.pop(RELEASE))
        for key, value in {**inputs, **code}.items():
            found[key + suffix if name and value != OUTPUT else key] = str(value)
    return found | {RELEASE: " ".join(sorted(releases))}


def _settings(saved: Mapping[str, Any]) -> dict[str, str]:
    """Return saved settings as this release has them: it has more keys, and more may change."""
    defaults = {field.name: field.default for field in dataclasses.fields(SamplingSettings)}
    return settings_of({SECTION: defaults}) | {
        name: value
        for name, value in saved["settings"].items()
        if (match := re.fullmatch(r"\[(.*)\] (.*)", name)) and not is_free(match[1], match[2])
    }
