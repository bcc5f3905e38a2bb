"""Which of POSYDON's steps have a twin that writes rows, and which phases of a run get none."""

from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.imports import Import, imports

STOCK_MODULE = "posydon.binary_evol.MESA.step_mesa"
TRACK_MODULE = "posydon_tracks.plugin.steps"
TRACK_STEPS = {
    "MS_MS_step": "HMS_HMS_TrackStep",
    "CO_HMS_RLO_step": "CO_HMS_RLO_TrackStep",
    "CO_HeMS_step": "CO_HeMS_TrackStep",
    "CO_HeMS_RLO_step": "CO_HeMS_RLO_TrackStep",
    "HMS_HMS_RLO_step": "HMS_HMS_RLO_TrackStep",
}
"""The track step for each grid step of `STOCK_MODULE`."""
_DETACHED = "posydon.binary_evol.DT"
DETACHED_TRACK_STEPS = {
    (f"{_DETACHED}.step_detached", "detached_step"): "DetachedTrackStep",
    (f"{_DETACHED}.step_disrupted", "DisruptedStep"): "DisruptedTrackStep",
    (f"{_DETACHED}.step_merged", "MergedStep"): "MergedTrackStep",
    (f"{_DETACHED}.step_initially_single", "InitiallySingleStep"): "InitiallySingleTrackStep",
}
"""The same for the steps that follow single-star tracks. An inspiral needs no rows."""

GRID_SECTIONS = ("step_HMS_HMS", "step_CO_HMS_RLO", "step_CO_HeMS", "step_CO_HeMS_RLO")
DETACHED_SECTIONS = ("step_detached", "step_disrupted", "step_merged", "step_initially_single")

_TWINS = {(STOCK_MODULE, stock): ours for stock, ours in TRACK_STEPS.items()} | DETACHED_TRACK_STEPS
_TWINS |= {(TRACK_MODULE, ours): ours for ours in _TWINS.values()}


def track_step(step: Import) -> str | None:
    """Return the track step that `step` is, or is the stock twin of."""
    return None if step.is_file else _TWINS.get((step.source, step.name))


def phases_without_rows(sections: Sections) -> list[str]:
    """Return the sections whose stock step writes only the end of its phase.

    ``posydon-tracks enable`` gives all of them rows. What a user's own step writes is not known.
    """
    return [
        step.section
        for step in imports(sections)
        if track_step(step) and step.source != TRACK_MODULE and not _asks_for_rows(step)
    ]


def _asks_for_rows(step: Import) -> bool:
    options = step.options
    many = (options.get("n_o_steps_history") or 0) > 1
    return bool(many or options.get("dt") or options.get("track_interpolation"))
