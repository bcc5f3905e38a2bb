"""Formation channels, named as POSYDON's ``calculate_formation_channels`` names them."""

from collections.abc import Sequence

# The HMS-HMS grid writes no event for stable transfer, so its class supplies one.
_FIRST_TRANSFER = {"stable_MT": "oRLO1", "stable_reverse_MT": "oRLO1-reverse"}
_STABLE_CONTACT = "Stable contact phase"


def channel_name(events: Sequence[str], interp_class: object, mt_history: object) -> str:
    """Return the channel of a binary with these `events`, and this outcome of the HMS-HMS grid."""
    kept = [one for one in events if one != "CO_contact" and not one.startswith("redirect")]
    if interp_class in _FIRST_TRANSFER:
        kept.insert(1, _FIRST_TRANSFER[str(interp_class)])
    name = "_".join(kept)
    return name.replace("oRLO1", "oRLO1-contact") if mt_history == _STABLE_CONTACT else name
