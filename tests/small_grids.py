"""Small parts of the data folder, for tests that edit a grid; real ones are too large to copy."""

import h5py
import numpy as np

from tests.environment import GRIDS, grid_file, interpolator_file

AXES = ["star_1_mass", "star_2_mass", "period_days"]


def part_of(name, folder, n_runs, around=None):
    """Write a grid's `n_runs` runs `around` an (M1, M2, P), or random ones, into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / grid_file(name).name
    with h5py.File(grid_file(name)) as whole, h5py.File(path, "w") as part:
        initial = whole["grid/initial_values"][()]
        order = np.random.default_rng(0).permutation(len(initial))
        if around is not None:
            offsets = np.log(np.column_stack([initial[axis] for axis in AXES]) / around)
            order = np.argsort(np.square(offsets / np.nanstd(offsets, axis=0)).sum(axis=1))
        runs = np.sort(order[:n_runs])
        part.attrs.update(whole.attrs)
        models = [f"grid/SN_MODELS/{model}" for model in whole.get("grid/SN_MODELS", ())]
        for table in ("relative_file_paths", "grid/initial_values", "grid/final_values", *models):
            part.create_dataset(table, data=whole[table][()][runs], dtype=whole[table].dtype)
        for number, run in enumerate(runs):
            tables = {name: table[()] for name, table in whole[f"grid/run{run}"].items()}
            part.create_group(f"grid/run{number}").update(tables)
    return path


def linked(name, folder):
    """Make `folder` a grid's folder that has links to the solar files, and no others."""
    for file in (grid_file(name), interpolator_file(name)):
        link = folder / file.relative_to(GRIDS / name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    return folder
