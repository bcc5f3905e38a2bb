"""A hook that makes a stock job faster, and changes no double compact object."""

from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.simulationproperties import EvolveHooks

from posydon_tracks.plugin.repeated_lookups import remember_lookups
from posydon_tracks.plugin.supernova_models import skip_unread_models


class ShortCuts(EvolveHooks):
    """Ends a binary once it has merged or is disrupted, and skips work that changes no digit."""

    def pre_evolve(self, binary: BinaryStar) -> BinaryStar:
        skip_unread_models(binary.properties)
        remember_lookups(binary.properties.step_detached)
        return binary

    def post_step(self, binary: BinaryStar, step_name: str) -> BinaryStar:
        if binary.state in ("merged", "disrupted"):
            binary.event = "END"
        return binary
