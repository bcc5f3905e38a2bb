"""The built-in kinds of binary: which rows show one, and after which rows none can follow."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from posydon_sampling.targets.phases import ALL_PHASES, XRB_PHASES
from posydon_sampling.targets.worth import NAMED_QUANTITIES
from posydon_tracks.analysis.columns import STARS
from posydon_tracks.analysis.conditions import Condition
from posydon_tracks.common.arrays import Mask
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.constants import DONOR_MASS_EDGES
from posydon_tracks.common.physics.states import NO_BINARY, NOT_LIVING, NS_OR_BH

# In Msun. POSYDON makes a white dwarf of any lighter core, with each of its ECSN options.
LIGHTEST_COLLAPSING_CORE = 1.37
# In Msun: well below the masses, from about 5 up, of the stars that grow such a core.
ALWAYS_A_WHITE_DWARF = 4.0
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
ORBIT_SIZES = frozenset({"orbital_period", "separation", "gw_frequency"})
"""A compact pair with one of these measured is seen in orbit, and not as it merges."""
KINDS = (*XRB_LIMITS, *COMPACT_PAIRS, "GRB")


@dataclass(frozen=True)
class Kind:
    """A class of binary.

    Attributes
    ----------
    conditions : tuple
        What a row of such a binary meets.
    ruled_out : str or None
        The condition for a row after which none can.
    lasts : bool
        Whether it is a phase, as opposed to an instant such as a merger.
    phases : tuple of str
        The ini's steps that evolve such a binary, and need rows to show how.
    passing : tuple of str
        Those `conditions` that may hold only in the middle of such a step.
    """

    conditions: tuple[Condition, ...] = ()
    ruled_out: str | None = None
    lasts: bool = True
    phases: tuple[str, ...] = ()
    passing: tuple[str, ...] = ()


def find_kind(
    name: str | None, at_end: bool, white_dwarf_donors: bool, measured: Collection[str] = ()
) -> Kind:
    """Return a built-in kind; None stands for any binary. `measured` are the observed columns."""
    if name is None:
        return Kind(phases=ALL_PHASES)
    require_known(name, (*KINDS, *NAMED_QUANTITIES), "target")
    if name in XRB_LIMITS:
        # POSYDON never turns a white dwarf into a neutron star.
        useless = ("massless_remnant",) if white_dwarf_donors else ("WD", "massless_remnant")
        dead = (*NS_OR_BH, *useless)
        pair = _pair(f"in {NS_OR_BH}", f"not in {dead}"), f"state in {ORBITING}"
        hopeless = f"{_broken(useless)} or {_both(dead)} or {_both(('WD',))}"
        # A donor only loses mass, so it is at its heaviest on the row of the supernova.
        passing = () if name == "HMXB" else XRB_LIMITS[name]
        phases = ("step_detached",) if name == "BeXRB" else XRB_PHASES
        return Kind((*pair, *XRB_LIMITS[name]), hopeless, True, phases, passing)
    if white_dwarf_donors:
        raise InputError(f"white_dwarf_donors applies to X-ray binaries, not to a {name} target.")
    if name in COMPACT_PAIRS:
        objects = _pair(*(f"in {states}" for states in COMPACT_PAIRS[name]))
        orbits = at_end or not ORBIT_SIZES.isdisjoint(measured)
        moment = "state == 'detached'" if orbits else "event == 'CO_contact'"
        return Kind((objects, moment), _never_two_collapses(), lasts=orbits)
    if at_end:
        raise InputError("A GRB lasts an instant, so its target cannot have when = 'end'.")
    return Kind((_is_burst,), _both(NOT_LIVING), lasts=False)


def _pair(one: str, other: str) -> str:
    orders = dict.fromkeys([(one, other), (other, one)])
    return " or ".join(f"(S1_state {first} and S2_state {second})" for first, second in orders)


def _both(states: tuple[str, ...]) -> str:
    return f"(S1_state in {states} and S2_state in {states})"


def _broken(useless: tuple[str, ...]) -> str:
    return f"state in {NO_BINARY} or S1_state in {useless} or S2_state in {useless}"


def _never_two_collapses() -> str:
    """A light main-sequence star stays light unless its companion has mass to spare."""
    light = (
        f"({star}_state == 'H-rich_Core_H_burning' and {star}_mass < {ALWAYS_A_WHITE_DWARF} "
        f"and {star}_mass_i < {ALWAYS_A_WHITE_DWARF} and ({other}_state in {NS_OR_BH} "
        f"or total_mass < {ALWAYS_A_WHITE_DWARF + LIGHTEST_COLLAPSING_CORE}))"
        for star, other in (STARS, STARS[::-1])
    )
    return " or ".join([_broken(("WD", "massless_remnant")), *light])


def _is_burst(rows: Any) -> Mask:
    """Mark the birth of a black hole whose disc radiates, as POSYDON's `GRB_selection` does."""
    bursts = np.zeros(len(rows.binary), dtype=bool)
    for star in STARS:
        is_hole = rows.is_one_of(f"{star}_state", ["BH"])
        bursts[1:] |= is_hole[1:] & ~is_hole[:-1] & (rows[f"{star}_m_disk_radiated"][1:] > 0)
    return bursts & ~rows.is_first
