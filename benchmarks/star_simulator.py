"""A cheap simulator of two massive stars, whose state is a formula of their age.

It stands in for POSYDON where a benchmark needs the truth, and is no astrophysical model.
"""

import numpy as np
import pandas as pd

from posydon_tracks.common.physics.constants import log_temperature

N_DIM = 3
# A star's life is straight between these shares of it. It leaves the main sequence at the second.
_SHARES = np.array([0, 0.9, 0.92, 1])
_BRIGHTENING = np.array([0, 0.3, 0.4, 0.6])
_SWELLING = {False: np.array([0, 0.3, 1.9, 2.2]), True: np.array([0, 0.3, -0.5, -0.7])}
_STATES = np.array(
    ["H-rich_Core_H_burning", "H-rich_Core_He_burning", "stripped_He_Core_He_burning", "NS", "BH"]
)


def draw(points: np.ndarray) -> pd.DataFrame:
    """Return one binary per point of the unit cube, with POSYDON's default range of primaries."""
    primary = (7**-1.3 + points[:, 0] * (150**-1.3 - 7**-1.3)) ** (-1 / 1.3)
    masses = {"S1_mass": primary, "S2_mass": primary * (0.3 + 0.69 * points[:, 1])}
    return pd.DataFrame(masses | {"orbital_period": 10 ** (3.5 * points[:, 2])})


def lifetime(mass):
    return 3e6 + 1e10 * mass**-2.7


def star_at(binaries: pd.DataFrame, star: int, age) -> dict[str, np.ndarray]:
    """Return the columns of one star. Close orbits strip star 1, and strong winds strip any."""
    mass = binaries[f"S{star}_mass"].to_numpy()
    used = age / lifetime(mass)
    is_stripped = (mass > 40) | ((star == 1) & (binaries["orbital_period"].to_numpy() < 30))
    swelling = [np.interp(used, _SHARES, _SWELLING[kind]) for kind in (True, False)]
    log_R = 0.6 * np.log10(mass) + np.where(is_stripped, *swelling)
    log_L = np.minimum(3.6 * np.log10(mass), 2.7 + 1.8 * np.log10(mass))
    log_L += np.interp(used, _SHARES, _BRIGHTENING)
    is_dead = used > 1 + 1e-12
    stage = np.where(used < _SHARES[1] - 1e-12, 0, 1 + is_stripped)
    return {
        "state": pd.Categorical.from_codes(np.where(is_dead, 3 + (mass > 20), stage), _STATES),
        "mass": np.where(is_dead, np.where(mass > 20, mass / 4, 1.4), mass),
        "log_R": np.where(is_dead, np.nan, log_R),
        "log_L": np.where(is_dead, np.nan, log_L),
    }


def stars_at(binaries: pd.DataFrame, age) -> pd.DataFrame:
    """Return all first stars and then all second ones, at an age that broadcasts to (2, n)."""
    ages = np.broadcast_to(age, (2, len(binaries)))
    stars = pd.concat([pd.DataFrame(star_at(binaries, k, ages[k - 1])) for k in (1, 2)])
    return stars.assign(age=ages.ravel(), log_Teff=log_temperature(stars["log_L"], stars["log_R"]))


def spread_over_stages(binaries: pd.DataFrame, quantiles: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return (2, n) ages, a third of them in each stage of life, and the years each stands for."""
    lives = lifetime(binaries[["S1_mass", "S2_mass"]].to_numpy().T)
    shares = np.interp(3 * quantiles, range(4), _SHARES)
    return lives * shares, lives * 3 * np.diff(_SHARES)[(3 * quantiles).astype(int)]


def histories(binaries: pd.DataFrame) -> pd.DataFrame:
    """Return the whole lives, with a row at each corner of either star's track."""
    lives = [lifetime(binaries[f"S{k}_mass"].to_numpy())[:, np.newaxis] for k in (1, 2)]
    corners = np.hstack([life * _SHARES[1:] for life in lives])
    ages = np.hstack([0 * lives[0], 0 * lives[0], corners, *lives, lives[1]])
    steps = ["initial_cond", *["step_HMS_HMS"] * 9, "step_end"]
    events = ["ZAMS", "", "", "", "CC1", "", "", "CC2", "", "", "END"]
    order = np.argsort(ages, axis=1, kind="stable").ravel()
    rows, age = binaries.loc[binaries.index.repeat(len(steps))], np.sort(ages, axis=1).ravel()
    just_after = age * np.where(order >= 8, 1 + 1e-9, 1)  # The last three hold a new remnant.
    columns = {"state": np.where(just_after > lives[1].repeat(len(steps)), "disrupted", "detached")}
    columns |= {"event": np.array(events)[order], "step_names": np.array(steps)[order], "time": age}
    columns |= {"orbital_period": rows["orbital_period"].to_numpy(), "lg_mtransfer_rate": -99.0}
    for k in (1, 2):
        columns |= {f"S{k}_{name}": one for name, one in star_at(rows, k, just_after).items()}
        columns[f"S{k}_state"] = np.asarray(columns[f"S{k}_state"])
    return pd.DataFrame(columns, rows.index.rename("binary_index"))
