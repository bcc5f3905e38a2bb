"""The ``[importance_sampling]`` section of a POSYDON ini file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from posydon_sampling.core.sampler import DEFAULT_METHOD, GOALS, METHODS
from posydon_tracks.common.checks import (
    require_flag,
    require_fraction,
    require_known,
    require_number,
    require_whole,
)
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile

SECTION = "importance_sampling"
# Keys that POSYDON itself reads, in order to hand the section to the hook.
LOADER_KEYS = ("import", "absolute_import")


@dataclass(frozen=True)
class SamplingSettings:
    """The section's keys, checked; ``docs/reference/sampling-settings.md`` describes each."""

    target: Any
    method: str = DEFAULT_METHOD
    goal: str = "precision"
    steer_kicks: bool | None = None
    warm_start: str | None = None
    max_failed_share: float = 0.5
    stop_at_hits: int | None = None
    stop_at_relative_error: float | None = None
    prune: bool = True
    keep_histories: str = "hits"
    binary_time_limit: float = 600.0
    output_files: Sequence[str] = ()
    variants: Mapping[str, Mapping[str, Any]] | None = None  # `variant_inis` checks it.

    def __post_init__(self) -> None:
        require_known(self.method, METHODS, "method")
        require_known(self.goal, GOALS, "goal")
        require_known(self.keep_histories, ("hits", "all"), "keep_histories")
        require_flag(self.prune, "prune")
        require_number(self.max_failed_share, "max_failed_share", at_least=0, at_most=1)
        require_number(self.binary_time_limit, "binary_time_limit", above=0)
        if self.steer_kicks is not None:
            require_flag(self.steer_kicks, "steer_kicks")
        if self.stop_at_hits is not None:
            require_whole(self.stop_at_hits, "stop_at_hits", 1)
        if self.stop_at_relative_error is not None:
            require_fraction(self.stop_at_relative_error, "stop_at_relative_error")
        if self.warm_start == "" or not isinstance(self.warm_start, str | None):
            raise InputError(f"warm_start must be a path or None, not {self.warm_start!r}.")
        files = self.output_files
        if not (isinstance(files, list | tuple) and all(isinstance(one, str) for one in files)):
            raise InputError(f"output_files must be a list of file names, not {files!r}.")

    @classmethod
    def from_section(cls, section: Mapping[str, Any]) -> "SamplingSettings":
        """Check the keys and values of the section."""
        values = {key: value for key, value in section.items() if key not in LOADER_KEYS}
        for key in values:
            require_known(key, (field.name for field in fields(cls)), f"key in [{SECTION}]")
        if "target" not in values:
            raise InputError(f"[{SECTION}] needs a target, such as target = 'DCO'.")
        return cls(**values)

    @property
    def kicks_are_dimensions(self) -> bool:
        """Whether the sampler is offered the kicks; the paper's method leaves them alone."""
        return self.method == "adaptive" if self.steer_kicks is None else self.steer_kicks


def read_settings(ini: IniFile) -> SamplingSettings:
    """Return the checked settings of an ini file."""
    if SECTION not in ini.sections():
        raise InputError(
            f"{ini.name} has no [{SECTION}] section. Add it with: "
            "posydon-sampling enable PARAMS.ini --target DCO"
        )
    return SamplingSettings.from_section(ini.section(SECTION))


def require_saved_masses(*star_outputs: Mapping[str, Any] | None) -> None:
    """Raise `InputError` unless each star's output section saves the mass, as weights need."""
    for star, output in enumerate(star_outputs, start=1):
        if (
            output is None
            or not output.get(f"include_S{star}", True)
            or "mass" not in (output.get("only_select_columns") or ["mass"])
            or (
                not output.get("only_select_columns") and "mass" in output.get("ignore_columns", ())
            )
        ):
            raise InputError(
                f"Weights per solar mass need the initial masses. In [SingleStar_{star}_output], "
                f"set include_S{star} = True and keep 'mass' among the columns."
            )
