"""The steps that an ini file names. Each keeps its stock twin's routing and bounds."""

from typing import Any

from posydon_tracks.plugin.host import require_posydon

require_posydon()

from posydon.binary_evol.DT.step_detached import detached_step  # noqa: E402
from posydon.binary_evol.DT.step_disrupted import DisruptedStep  # noqa: E402
from posydon.binary_evol.DT.step_initially_single import InitiallySingleStep  # noqa: E402
from posydon.binary_evol.DT.step_merged import MergedStep  # noqa: E402
from posydon.binary_evol.MESA import step_mesa  # noqa: E402

from posydon_tracks.plugin.detached_rows import DetachedRows  # noqa: E402
from posydon_tracks.plugin.extensions import extend_posydon  # noqa: E402
from posydon_tracks.plugin.history import follow_swapped_stars  # noqa: E402
from posydon_tracks.plugin.track_step import TrackStep  # noqa: E402

extend_posydon()


# A stock step hands a binary inside its grid to the next class in line, which is `TrackStep`.
class HMS_HMS_TrackStep(step_mesa.MS_MS_step, TrackStep):
    """Two hydrogen-rich stars from the zero-age main sequence."""


class CO_HMS_RLO_TrackStep(step_mesa.CO_HMS_RLO_step, TrackStep):
    """A compact object and a hydrogen-rich star, from the onset of overflow."""


class CO_HeMS_TrackStep(step_mesa.CO_HeMS_step, TrackStep):
    """A compact object and a helium star."""


class CO_HeMS_RLO_TrackStep(step_mesa.CO_HeMS_RLO_step, TrackStep):
    """A compact object and a helium star, from the onset of overflow."""


class HMS_HMS_RLO_TrackStep(step_mesa.HMS_HMS_RLO_step, TrackStep):
    """Two hydrogen-rich stars from the onset of overflow, for orbits that were born eccentric."""


class DetachedTrackStep(DetachedRows, detached_step):
    """Two stars in orbit, one of which may be a compact object, with no overflow."""


class DisruptedTrackStep(DetachedRows, DisruptedStep):
    """A star whose companion's supernova has unbound the pair."""


class MergedTrackStep(DetachedRows, MergedStep):
    """The star that a merger leaves."""

    def __call__(self, binary: Any) -> None:
        second = binary.star_2
        try:
            super().__call__(binary)
        finally:
            if binary.star_1 is second:
                follow_swapped_stars(binary)


class InitiallySingleTrackStep(DetachedRows, InitiallySingleStep):
    """A star that was born single."""
