"""The edits that make a POSYDON ini file importance-sample."""

import logging
from contextlib import chdir
from pathlib import Path
from typing import Any

from posydon_sampling.priors.prior import FALLBACK_OPTIONS, marked
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.settings import SECTION, SamplingSettings, require_saved_masses
from posydon_sampling.run.variants import variant_inis
from posydon_sampling.run.warm_start import PREVIOUS_METALLICITY
from posydon_sampling.targets.phases import require_rows
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.mistakes import check_ini
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION, check_stock_sections, make_runnable

logger = logging.getLogger(__name__)

HOOK_MODULE = "posydon_sampling.plugin.hook"

_OFFERED_KEYS = {
    "method": "'adaptive', 'stroopwafel' or 'prior'",
    "goal": "'precision' (the smallest error of the rate) or 'hits' (the most hits)",
    "steer_kicks": "None (where it pays), True or False",
    "warm_start": "None, any earlier population file, or 'previous' (the metallicity before)",
}


def enable_sampling(ini: IniFile, target: Any = None, **settings: Any) -> None:
    """Add the hook, its section and the mark on ``orbital_scheme``; check the result.

    Parameters
    ----------
    ini : IniFile
        Edited in place. A second call changes only what it is given.
    target : str, dict or list, optional
        Needed unless the file has one.
    **settings
        Other keys of ``[importance_sampling]``.
    """
    check_stock_sections(ini)
    scheme = {**FALLBACK_OPTIONS, **ini.section(OPTIONS_SECTION)}["orbital_scheme"]
    require_saved_masses(*(ini.section(f"SingleStar_{star}_output") for star in (1, 2)))
    if target is None and (target := ini.get(SECTION, "target")) is None:
        raise InputError(f"{ini.name} has no target yet. Give one, such as --target DCO.")

    make_runnable(ini)
    ini.add_hook(HOOK_MODULE, "SamplingHook", {})
    ini.set(OPTIONS_SECTION, "orbital_scheme", marked(scheme))
    ini.set(
        SECTION, "import", [HOOK_MODULE, "SamplingSection"], "makes POSYDON pass this section on"
    )
    ini.set(SECTION, "target", target, "a name, a dict with limits, or a list of these")
    for key, comment in _OFFERED_KEYS.items():
        ini.set(SECTION, key, ini.get(SECTION, key, getattr(SamplingSettings, key)), comment)
    for key, value in settings.items():
        ini.set(SECTION, key, value)
    check_ini(ini)
    variant_inis(ini)
    config = RunConfig.from_ini(ini)[0]
    _check_warm_start(config, Path(ini.name).parent)
    try:
        require_rows(config.targets, ini.as_dict())
    except InputError as error:  # The two `enable` commands may come in either order.
        logger.warning("%s Until then the run is refused.", error)


def _check_warm_start(config: RunConfig, ini_folder: Path) -> None:
    """Read the file as a job would that starts here, or else beside the ini file."""
    source = config.settings.warm_start
    if source is not None and source != PREVIOUS_METALLICITY:
        is_beside = not Path(source).exists() and (ini_folder / source).exists()
        with chdir(ini_folder if is_beside else "."):
            _ = config.warm_start
