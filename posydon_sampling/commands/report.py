"""Print the figures of an importance-sampled run, and draw how it went and what it found."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from posydon_sampling.population import SampledPopulation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("population", type=Path, metavar="POPULATION.h5")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="PICTURE",
        help="default: POPULATION_report.png here; the corner plot gets _progenitors added",
    )
    parser.add_argument("--target", help="the one to draw, of several (default: the first)")
    parser.add_argument("--no-plots", action="store_true", help="only print")


def run(args: argparse.Namespace) -> None:
    from posydon_sampling.core.report import rate_text
    from posydon_sampling.population import read_population
    from posydon_tracks.common.checks import require_known

    populations = read_population(args.population)
    output = args.output or Path(f"{args.population.stem}_report.png")
    for population in populations:
        written = []
        if args.target is not None:
            require_known(args.target, population.targets, "target")
        if not args.no_plots:
            mark = f"_{population.metallicity:g}_Zsun" if len(populations) > 1 else ""
            written = _draw(population, args.target, output.with_stem(output.stem + mark))
        print(f"{' and '.join(population.targets)} at {population.metallicity:g} Zsun")
        print(population.result.summary())
        for name in population.targets:
            rate = rate_text(population.result.target(name), per=population.mean_mass)
            print(f"{name} per Msun formed within the simulated ranges: {rate}")
        if misses := population.describe_misses():
            print(misses)
        if population.is_selection:
            print("This file is a selection: the draws that it lacks count as misses.")
        for path in written:
            print(f"Wrote {path}")


def _draw(population: "SampledPopulation", target: str | None, path: Path) -> list[Path]:
    from posydon_sampling import plots
    from posydon_sampling.core.report import effective_text, rate_text
    from posydon_tracks.plots.style import figure_file

    # One target only: the likelihoods of several are not on one scale.
    result = population.result.target(target or population.targets[0])
    values = plots.initial_conditions(population)
    title = f"{result.names[0]} at {population.metallicity:g} " + r"Z$_\odot$"
    with figure_file(path, (11, 8)) as figure:
        panels = figure.subplots(2, 2).ravel()
        for ax, name in zip(panels[:2], values.columns[1:], strict=False):
            plots.plot_hits(result, values, "S1_mass", name, ax)
        plots.plot_convergence(result, panels[2])
        plots.plot_weights(result, panels[3])
        figure.suptitle(
            f"{title}: rate {rate_text(result)}\n{result.n_hits:,} hits in {result.n:,} draws, "
            f"worth {effective_text(result.ess)}"
        )
        weights = result.posterior_weights[: len(values)]
        if not weights[values.notna().all(axis=1)].any():
            return [path]
        corner, size = path.with_stem(f"{path.stem}_progenitors"), values.shape[1]
        with figure_file(corner, (2.4 * size, 2.4 * size)) as progenitors:
            plots.plot_corner(values, weights, progenitors.subplots(size, size))
            progenitors.suptitle(f"Progenitors of {title}, with medians and 90% ranges")
    return [path, corner]
