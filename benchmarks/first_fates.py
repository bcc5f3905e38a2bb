"""What the first supernova or common envelope makes of true runs, and of each step's end state."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, empty_folder, use_standin
from benchmarks.standin_steps import make_binary, simulation, take_step
from posydon_tracks import read_grid

N_KICKS = 20


def fates(properties: Any, later: Any, initial: np.ndarray) -> list[str]:
    """Return a fate for each binary and kick; the same random numbers go to every step."""
    found = []
    for index, values in enumerate(initial):
        binary = take_step(make_binary(properties, "HMS_HMS", values), "HMS_HMS")
        name, binary.properties = binary.get_next_step_name(), None
        for kick in range(N_KICKS if name == "step_SN" else 1):
            after = copy.deepcopy(binary)
            later.step_SN.RNG, after.properties = np.random.default_rng([index, kick]), later
            try:
                getattr(later, name)(after)
                fate = "bound" if after.state in ("detached", "contact") else after.state
            except Exception:
                fate = "failed"
            found += [f"{name}: {fate}"] * (1 if name == "step_SN" else N_KICKS)
    return found


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    ini, source = use_standin(args.data), args.data.resolve() / "standin/validation/HMS-HMS.h5"
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    initial, later = (
        read_grid(source).initial[: 10 if args.quick else None],
        simulation(ini, "HMS_HMS", False),
    )
    for name in ("step_SN", "step_CE", "step_end"):
        later.load_a_step(name, later.kwargs[name], metallicity=1.0)
    with empty_folder():
        Path("1e+00_Zsun.h5").symlink_to(source)
        true = simulation(ini, "HMS_HMS", True, {"HMS_HMS_path": "."})  # exact at its own runs
        steps = {"true": true, "stock": later, "default": simulation(ini, "HMS_HMS", True)}
        table = pd.DataFrame({name: fates(step, later, initial) for name, step in steps.items()})
    shares = table.apply(pd.Series.value_counts, normalize=True).fillna(0)
    shares.loc["not the true fate"] = table.ne(table["true"], axis=0).mean()
    print(f"{len(initial)} binaries, in per cent:\n{(100 * shares).round(1)}")


if __name__ == "__main__":
    main()
