"""`posydon-sampling run` with a simulator that costs nothing, to measure the driver itself."""

import argparse
import logging
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from posydon_sampling.core.record import Draws
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.run import run_metallicities
from posydon_sampling.run.simulator import Outcomes, summary_type
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile

RADIUS = 0.15
EXACT_RATE = 4 / 3 * np.pi * RADIUS**3


def cheap_ini(n: int, **settings: Any) -> IniFile:
    """Return an ini with the least that the driver reads."""
    ini = IniFile(
        f"[BinaryPopulation_options]\nnumber_of_binaries = {n}\nentropy = 1\n"
        "[importance_sampling]\ntarget = 'DCO'\nsteer_kicks = False\n"
    )
    for key, value in settings.items():
        ini.set("importance_sampling", key, value)
    return ini


class BallSimulator:
    """Hits lie in a ball of the unit cube, and have 10 history rows where misses have 2."""

    inputs: Mapping[str, Any] = {}
    text_widths: Mapping[str, int] = {}
    n_more_columns = 0

    def __init__(self, ini: IniFile, config: RunConfig) -> None:
        self.config = config
        self.ini_parameters = {"orbital_scheme": config.options["orbital_scheme"]}

    def load(self) -> None:
        pass

    def simulate(self, draws: Draws) -> Outcomes:
        hits = np.linalg.norm(draws.points[:, :3] - 0.6, axis=1) < RADIUS
        return self.outcomes(draws, hits, [])

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        return self.outcomes(draws, np.zeros(len(draws), bool), [reason] * len(draws))

    def outcomes(self, draws: Draws, hits: np.ndarray, errors: list[str]) -> Outcomes:
        """Return tables for draws of which all failed, or none."""
        summary = np.zeros(len(draws), summary_type(1))
        summary["index"], summary["n_rows"] = draws.index, np.where(hits, 10, 2)
        summary["failed"], summary["complete"] = bool(errors), hits
        summary["hits"][:, 0] = summary["likelihood"][:, 0] = hits
        summary["closeness"][:, 0] = np.where(hits, 0, -np.inf)
        initial = self.config.prior.transform(draws.points)
        state = np.array([b"a_longer_label_for_hits" if hit else b"miss" for hit in hits])
        columns = {
            "state_f": state,
            "S1_mass_i": initial["S1_mass"],
            "S2_mass_i": initial["S2_mass"],
            "FAILED": summary["failed"].astype(int),
            **{f"more_{k}": k % 2 * k * draws.points[:, 0] for k in range(self.n_more_columns)},
        }
        oneline = np.rec.fromarrays(list(columns.values()), names=list(columns))
        masses = initial["S1_mass"], initial["S2_mass"]
        history = np.rec.fromarrays(
            [np.repeat(column, summary["n_rows"]) for column in (state, *masses)],
            names=["state", "S1_mass", "S2_mass"],
        )
        return Outcomes(summary, np.asarray(oneline), np.asarray(history), np.array(errors, "S"))


class WideBallSimulator(BallSimulator):
    """Has about as many bytes per binary as POSYDON's default columns; half compress well."""

    n_more_columns = 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", type=int, nargs="?", default=2000)
    parser.add_argument("--method", default="adaptive")
    parser.add_argument("-j", "--workers", type=int, default=1)
    parser.add_argument("--mpi", action="store_true")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    ini = cheap_ini(args.n, method=args.method)
    try:
        if not args.mpi:
            run_metallicities(ini, BallSimulator, args.workers)
            return
        from mpi4py.futures import MPICommExecutor

        with MPICommExecutor() as executor:
            if executor is not None:
                run_metallicities(ini, BallSimulator, executor=executor)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
