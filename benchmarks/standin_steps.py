"""Single POSYDON grid steps and hand-made binaries for them, on the stand-in grids."""

from pathlib import Path
from typing import Any

import numpy as np

# The state of the grid's star 1, and the event with which it enters.
GRIDS = {
    "HMS_HMS": ("H-rich_Core_H_burning", "ZAMS"),
    "CO_HMS_RLO": ("H-rich_Core_H_burning", "oRLO"),
    "CO_HeMS": ("stripped_He_Core_He_burning", None),
    "CO_HeMS_RLO": ("stripped_He_Core_He_burning", "oRLO"),
}
FOLDERS = {grid: grid.replace("_", "-", 1) for grid in GRIDS}


def simulation(
    ini: Path, grid: str, tracks: bool, paths: dict[str, str] | None = None, **options: Any
) -> Any:
    """Return `SimulationProperties` with the flow and one grid's step, stock or ours, loaded."""
    from posydon.binary_evol.simulationproperties import SimulationProperties

    properties = SimulationProperties.from_ini(str(ini))
    vars(properties).update(paths or {})
    step_class, defaults = properties.kwargs[f"step_{grid}"]
    if tracks:
        from posydon_tracks.plugin import steps

        step_class = getattr(steps, f"{grid}_TrackStep")
    entries = {"flow": properties.kwargs["flow"], f"step_{grid}": (step_class, defaults | options)}
    for name, entry in entries.items():
        properties.load_a_step(name, entry, metallicity=1.0, RNG=np.random.default_rng(0))
    return properties


def make_binary(
    properties: Any, grid: str, initial: Any, flipped: bool = False, time: float = 0.0
) -> Any:
    """Return a binary with the grid's (M1, M2, P), ready for its step; `flipped` swaps stars."""
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.binary_evol.singlestar import SingleStar

    m1, m2, period = map(float, initial)
    state, event = GRIDS[grid]
    compact = {"state": "NS" if m2 <= 2.5 else "BH", "spin": 0.1}
    stars = [
        SingleStar(mass=m1, state=state),
        SingleStar(mass=m2, **({"state": state} if grid == "HMS_HMS" else compact)),
    ]
    binary_state = "detached"
    if event == "oRLO":
        event, binary_state = f"oRLO{1 + flipped}", f"RLO{1 + flipped}"
    binary = BinaryStar(
        *(stars[::-1] if flipped else stars),
        index=0,
        properties=properties,
        time=time,
        state=binary_state,
        event=event,
        orbital_period=period,
    )
    return properties.pre_evolve(binary)


def take_step(binary: Any, grid: str) -> Any:
    """Put a binary through one grid's step as POSYDON's loop does, hooks included."""
    name, properties = f"step_{grid}", binary.properties
    properties.pre_step(binary, name)
    getattr(properties, name)(binary)
    binary.append_state()
    return properties.post_step(binary, name)


def random_binaries(grid: Any, n: int, seed: int) -> np.ndarray:
    """Return (M1, M2, P) of n binaries amid neighbouring nodes of a model's grid."""
    from scipy.spatial import KDTree

    rng = np.random.default_rng(seed)
    nodes = np.log(grid.initial[grid.has_track])
    first = nodes[rng.integers(len(nodes), size=n)]
    near = KDTree(nodes / nodes.std(axis=0)).query(first / nodes.std(axis=0), k=8)[1]
    weights = rng.dirichlet(np.ones(8), size=n)
    mixed = np.einsum("nk,nkd->nd", weights, nodes[near])
    return np.exp(0.99 * mixed + 0.01 * nodes.mean(axis=0))  # off the very edge


def phase_tracks(binaries: list[Any], columns: tuple[str, ...]) -> Any:
    """Return the rows that one step added to each binary's history, as `Tracks`."""
    from posydon_tracks.interpolation.tracks.table import Tracks

    def history(binary: Any, column: str) -> list:
        owner = {"S1_": binary.star_1, "S2_": binary.star_2}.get(column[:3])
        name = column if owner is None else column[3:]
        return getattr(owner or binary, f"{name}_history")[1:]

    tables = [np.array([history(b, name) for name in columns], dtype=float).T for b in binaries]
    return Tracks.from_rows(columns, np.concatenate(tables), np.cumsum([0, *map(len, tables)]))
