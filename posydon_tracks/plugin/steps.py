"""The grid steps that an ini file names. Each keeps its stock twin's routing and bounds."""

from posydon_tracks.plugin.host import require_posydon

require_posydon()

from posydon.binary_evol.MESA import step_mesa  # noqa: E402

from posydon_tracks.plugin.extensions import extend_posydon  # noqa: E402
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
