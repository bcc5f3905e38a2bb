"""The keys of POSYDON's own steps, checked before the first of them loads a grid."""

import inspect

from posydon.binary_evol.simulationproperties import SimulationProperties
from posydon.binary_evol.track_match import TrackMatcher

from posydon_tracks.base.checks import require_flag, require_known


def check_step_keys(properties: SimulationProperties) -> None:
    """Raise `InputError` for a key that a stock step lacks, and for a switch in quotes."""
    for name, entry in properties.kwargs.items():
        if not isinstance(entry, tuple):
            continue
        step, options = entry
        defaults = getattr(step, "DEFAULT_KWARGS", None)
        if not (defaults and step.__module__.startswith("posydon.")):
            continue
        if "track_matcher" in defaults:
            defaults = TrackMatcher.DEFAULT_KWARGS | defaults
        arguments = inspect.signature(step.__init__).parameters
        for key, value in options.items():
            # POSYDON hands the metallicity to steps by their section's name.
            require_known(key, [*defaults, *arguments, "metallicity"], f"key in [{name}]")
            if isinstance(defaults.get(key), bool) and isinstance(value, str):
                require_flag(value, f"{key} in [{name}]")
