"""How the outcomes of default binaries shift between the stock steps and the track steps.

Each binary has the same birth and, step by step, the same random numbers in every run. So a
difference in its outcome can be traced to the first step after which the two differ.
"""

import logging
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, empty_folder, use_standin
from benchmarks.downsample import downsample_data
from benchmarks.standin_steps import FOLDERS
from posydon_tracks.common.physics.states import NS_OR_BH
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION


def evolve_all(ini: IniFile, n: int) -> pd.DataFrame:
    """Return each binary's outcome, and what each of its steps made of it."""
    from posydon.popsyn.binarypopulation import BinaryPopulation

    ini.write("params.ini")
    population = BinaryPopulation.from_ini("params.ini")
    properties, rng = population.population_properties, np.random.default_rng()
    properties.load_steps(metallicity=1.0, RNG=rng)

    def reseed(binary: Any, step: str) -> None:
        seed = binary.index, zlib.crc32(step.encode()), binary.step_names.count(step) > 0
        rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def note(binary: Any, step: str) -> None:
        kinds = [
            x.state if x.state in ("WD", *NS_OR_BH) else "star"
            for x in (binary.star_1, binary.star_2)
        ]
        found = getattr(binary, f"interp_class_{step.removeprefix('step_')}", None)
        if step == "step_SN":
            found = tuple(getattr(x, "SN_type", None) for x in (binary.star_1, binary.star_2))
        binary.course.append((step, found, binary.state in ("merged", "disrupted"), *kinds))

    properties.extra_pre_step, properties.extra_post_step = reseed, note
    rows = []
    for index in range(n):
        binary = population.manager.binary_generator.draw_initial_binary(
            index=index, **population.kwargs
        )
        binary.properties, binary.course, error = properties, [], ""
        try:
            binary.evolve()
        except Exception as failure:
            error = "".join(x for x in str(failure)[:40] if not x.isdigit())
        kinds = {binary.star_1.state, binary.star_2.state}
        outcome = "failed" if error else binary.state
        if outcome in ("contact", "detached") and kinds <= set(NS_OR_BH):
            outcome = "bound NS or BH pair"
        is_xrb = any(
            step[0].startswith("step_CO_") and set(step[3:]) & set(NS_OR_BH)
            for step in binary.course
        )
        rows.append({"outcome": outcome, "error": error, "xrb": is_xrb, "course": binary.course})
    return pd.DataFrame(rows)


def cause(stock: list[tuple], ours: list[tuple]) -> str:
    """Name the first difference between two courses of one binary."""
    for theirs, own in zip(stock, ours, strict=False):
        if theirs[0] != own[0]:
            return f"sent to {own[0]}, not {theirs[0]}"
        if theirs[1] != own[1]:
            return f"{'supernova type' if own[0] == 'step_SN' else 'class'} in {own[0]}"
        if theirs != own:
            return f"{'survival' if theirs[2] != own[2] else 'remnant type'} in {own[0]}"
    return "a failure" if len(stock) != len(ours) else "the final orbit"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--binaries", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    default_ini = use_standin(args.data)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    results = {}
    with empty_folder():
        released = downsample_data(
            args.data / "standin" / "POSYDON_data", Path("released").resolve()
        )
        for name in ("stock", "default", "downsampled"):
            ini = IniFile.read(default_ini)
            ini.set(OPTIONS_SECTION, "entropy", args.seed)
            if name != "stock":
                enable_tracks(ini)
            for grid, folder in FOLDERS.items() if name == "downsampled" else ():
                ini.set("grid_paths", f"{grid}_path", str(released / folder))
            results[name] = evolve_all(ini, 20 if args.quick else args.binaries)
    for column in ("outcome", "error", "xrb"):
        counts = {name: table[column].value_counts() for name, table in results.items()}
        print(pd.DataFrame(counts).fillna(0).astype(int).to_string(), end="\n\n")
    stock, ours = results["stock"], results["default"]
    changed = stock["outcome"] != ours["outcome"]
    causes = pd.Series(map(cause, stock["course"], ours["course"]), name="first difference")[
        changed
    ]
    net = [pd.crosstab(causes, table["outcome"][changed]) for table in (ours, stock)]
    print(f"{changed.sum()} binaries end otherwise. Net change of each outcome:")
    table = net[0].sub(net[1], fill_value=0).astype(int).assign(binaries=causes.value_counts())
    print(table.to_string())
    for name, step in [("class", "step_HMS_HMS"), ("first supernova", "step_SN")]:
        firsts = (
            pd.Series(
                [next((str(x[1]) for x in course if x[0] == step), "") for course in run["course"]]
            )
            for run in (stock, ours)
        )
        table = pd.crosstab(*firsts, rownames=[f"stock {name}"], colnames=["default"])
        print(f"\n{table.to_string()}")


if __name__ == "__main__":
    main()
