"""The built-in kinds of binary: which rows show one, and after which rows none can follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from posydon_sampling.targets.histories import Histories
from posydon_sampling.targets.names import STARS
from posydon_tracks.base.checks import require_known
from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.constants import DONOR_MASS_EDGES
from posydon_tracks.physics.states import NO_BINARY, NOT_LIVING, NS_OR_BH

RowTest = Callable[[Histories], np.ndarray]

ORBITING = ("detached", "RLO1", "RLO2")

XRB_LIMITS = {
    "XRB": (),
    "LMXB": (f"donor_mass < {DONOR_MASS_EDGES[0]}",),
    "HMXB": (f"donor_mass >= {DONOR_MASS_EDGES[1]}",),
    "BeXRB": (
        "state == 'detached'",
        "donor_state == 'H-rich_Core_H_burning'",
        "donor_mass >= 3",  # below the default of `XrayModel`, so that a run serves either
        "donor_surf_avg_omega_div_omega_crit >= 0.7",
        "10 <= orbital_period <= 300",
    ),
}
COMPACT_PAIRS = {
    "DCO": (NS_OR_BH, NS_OR_BH),
    "BBH": (("BH",), ("BH",)),
    "BHNS": (("BH",), ("NS",)),
    "BNS": (("NS",), ("NS",)),
}
KINDS = (*XRB_LIMITS, *COMPACT_PAIRS, "GRB")


@dataclass(frozen=True)
class Kind:
    """A class of binary.

    Attributes
    ----------
    shown : callable
        Marks the rows with the right states.
    ruled_out : callable
        Marks the rows after which no row can have them.
    limits : tuple of str
        What else the class demands of such a row.
    lasts : bool
        Whether it is a phase, as opposed to an instant such as a merger.
    """

    shown: RowTest
    ruled_out: RowTest
    limits: tuple[str, ...] = ()
    lasts: bool = True


def find_kind(name: str | None, at_end: bool = False, white_dwarf_donors: bool = False) -> Kind:
    """Return a built-in kind; None stands for any binary."""
    if name is not None:
        require_known(name, KINDS, "target")
    if white_dwarf_donors and name not in XRB_LIMITS:
        raise InputError("white_dwarf_donors applies only to X-ray binary targets.")
    if name is None:
        return Kind(partial(_constant, True), partial(_constant, False))
    if name in XRB_LIMITS:
        excluded = (*NS_OR_BH, "massless_remnant") if white_dwarf_donors else NOT_LIVING
        return Kind(partial(_is_xrb, excluded), partial(_xrb_ruled_out, excluded), XRB_LIMITS[name])
    if name in COMPACT_PAIRS:
        shown = _is_orbiting_pair if at_end else _is_merging_pair
        return Kind(partial(shown, COMPACT_PAIRS[name]), _pair_ruled_out, lasts=False)
    if at_end:
        raise InputError("A GRB lasts an instant, so its target cannot have when = 'end'.")
    return Kind(_is_burst, _both_stars_dead, lasts=False)


def require_roles_to_apply(name: str | None, columns: Sequence[str], narrowed: bool) -> None:
    """Refuse ``CO_*`` and ``donor_*`` where binaries that are meant would have no such star.

    `narrowed` says that a function of the user's picks the rows.
    """
    roles = [column for column in columns if column.startswith(("CO_", "donor_"))]
    if not roles or name in XRB_LIMITS:
        return
    if name is not None:
        raise InputError(
            f"{roles[0]} needs one compact object and one companion, and a {name} target can have "
            "two compact objects. Use heavier_*, lighter_*, S1_* or S2_*."
        )
    if not narrowed and not any(column.startswith("CO_") for column in roles):
        raise InputError(
            f"{roles[0]} is that of a compact object's companion, so two living stars never meet "
            "it. For those use S1_* or S2_* with \"state == 'RLO1'\" or 'RLO2'. Otherwise add the "
            "kind 'XRB', or a limit such as \"CO_state in ('WD', 'NS', 'BH')\"."
        )


def _constant(value: bool, rows: Histories) -> np.ndarray:
    return np.full(len(rows.binary), value)


def _stars_in(rows: Histories, states: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    return rows.is_one_of("S1_state", states), rows.is_one_of("S2_state", states)


def _is_xrb(excluded_donors: tuple[str, ...], rows: Histories) -> np.ndarray:
    accretor, excluded = _stars_in(rows, NS_OR_BH), _stars_in(rows, excluded_donors)
    paired = (accretor[0] & ~excluded[1]) | (accretor[1] & ~excluded[0])
    return paired & rows.is_one_of("state", ORBITING)


def _xrb_ruled_out(excluded_donors: tuple[str, ...], rows: Histories) -> np.ndarray:
    # POSYDON never turns a white dwarf into a neutron star.
    useless = _stars_in(rows, tuple(set(excluded_donors) - set(NS_OR_BH)))
    no_donor = np.logical_and(*_stars_in(rows, excluded_donors))
    no_accretor = np.logical_and(*_stars_in(rows, ("WD",)))
    unbound = rows.is_one_of("state", NO_BINARY)
    return unbound | useless[0] | useless[1] | no_donor | no_accretor


def _is_pair(pair: tuple[tuple[str, ...], ...], rows: Histories) -> np.ndarray:
    one, other = _stars_in(rows, pair[0]), _stars_in(rows, pair[1])
    return (one[0] & other[1]) | (one[1] & other[0])


def _is_merging_pair(pair: tuple[tuple[str, ...], ...], rows: Histories) -> np.ndarray:
    return _is_pair(pair, rows) & (rows["event"] == "CO_contact")


def _is_orbiting_pair(pair: tuple[tuple[str, ...], ...], rows: Histories) -> np.ndarray:
    return _is_pair(pair, rows) & (rows["state"] == "detached")


def _pair_ruled_out(rows: Histories) -> np.ndarray:
    useless = np.logical_or(*_stars_in(rows, ("WD", "massless_remnant")))
    return useless | rows.is_one_of("state", NO_BINARY)


def _is_burst(rows: Histories) -> np.ndarray:
    """Mark the birth of a black hole whose disc radiates, as POSYDON's `GRB_selection` does."""
    bursts = _constant(False, rows)
    continues = ~rows.is_last()[:-1]
    for star in STARS:
        is_hole = rows[f"{star}_state"] == "BH"
        radiates = rows[f"{star}_m_disk_radiated"] > 0
        bursts[1:] |= continues & is_hole[1:] & ~is_hole[:-1] & radiates[1:]
    return bursts


def _both_stars_dead(rows: Histories) -> np.ndarray:
    return np.logical_and(*_stars_in(rows, NOT_LIVING))
