"""A census beside integrals and brute-force snapshots, and how often its intervals cover."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import quad
from scipy.stats import qmc

from benchmarks.common import argument_parser
from benchmarks.population_file import sampling_columns, write_population
from benchmarks.star_simulator import N_DIM, draw, histories, lifetime, spread_over_stages, stars_at
from posydon_sampling import sample
from posydon_tracks import census

N = 2000
AGES = np.geomspace(3.2e6, 4e7, 12)
DURATION = 5e7
AGE_EDGES = np.geomspace(3e6, DURATION, 9)
DIAGRAM = {"star_log_Teff": np.linspace(3.4, 5.4, 9), "star_log_L": np.linspace(3.5, 7, 8)}
GROUPS = {
    "WR": "star_log_Teff > 4.9 and star_log_L > 5",
    "RSG": "star_log_Teff < 3.8 and star_log_L > 4.5",
}
RATIO = {"groups": GROUPS, "ratio_to": {"group": "RSG"}}
CONSTANT = {"of": "stars", "duration": DURATION}
QUESTIONS = {
    "ages": {"of": "stars", "age": AGES, "totals": "age", **RATIO},
    "age bins": {"bins": {"age": AGE_EDGES}, "totals": "age", **RATIO, **CONSTANT},
    "HR diagram": {"bins": DIAGRAM, "totals": [*DIAGRAM, tuple(DIAGRAM)], **CONSTANT}
    | {"fraction_of": list(DIAGRAM)},
    "supernovae": {
        "of": "events",
        "bins": {"age": AGE_EDGES},
        "totals": "age",
        "fraction_of": "age",
    },
}


def by_brute_force(points: np.ndarray, precise: bool = False) -> dict[str, pd.DataFrame]:
    """Answer the questions from the formulae alone. The last coordinate is a time of birth.

    If `precise`, it favours the brief stages, and each star is weighted to make up for that.
    """
    binaries, ages, years = (
        draw(points),
        DURATION * points[:, -1],
        np.full((2, len(points)), DURATION),
    )
    if precise:
        ages, years = spread_over_stages(binaries, points[:, -1])
    mass = binaries[["S1_mass", "S2_mass"]].to_numpy().sum()
    now = (
        stars_at(binaries, ages).assign(weight=years.ravel() / DURATION).query(f"age < {DURATION}")
    )

    def grouped(stars: pd.DataFrame) -> list[pd.DataFrame]:
        return [stars.query(condition.replace("star_", "")) for condition in GROUPS.values()]

    def with_total(counts: np.ndarray, axis: int = -1) -> np.ndarray:
        return np.concatenate([counts, counts.sum(axis, keepdims=True)], axis)

    at_ages = np.transpose([list(map(len, grouped(stars_at(binaries, age)))) for age in AGES])
    in_bins = np.array(
        [np.histogram(one["age"], AGE_EDGES, weights=one["weight"])[0] for one in grouped(now)]
    )
    diagram = np.histogram2d(
        now["log_Teff"], now["log_L"], list(DIAGRAM.values()), weights=now["weight"]
    )[0]
    deaths = np.histogram(lifetime(binaries[["S1_mass", "S2_mass"]].to_numpy()), AGE_EDGES)[0]
    counted = {
        "ages": (with_total(at_ages), 1),
        "age bins": (with_total(in_bins), DURATION),
        "HR diagram": (with_total(with_total(diagram), 0), DURATION),
        "supernovae": (with_total(deaths), 1),
    }
    answers = {}
    for name, (counts, years) in counted.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = counts / (counts[1] if "ratio_to" in QUESTIONS[name] else counts.flat[-1])
        columns = {"number": counts * years / mass, "share": shares, "stars": counts}
        answers[name] = pd.DataFrame({key: values.ravel() for key, values in columns.items()})
    return answers


def by_census(points: np.ndarray, columns: dict | None = None) -> dict[str, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        path = write_population(Path(folder) / "population.h5", [histories(draw(points))], columns)
        return {name: census(path, per="simulated", **one) for name, one in QUESTIONS.items()}


def off_from_integrals(n: int) -> dict[str, float]:
    """Return the largest relative error of some counts, for `n` evenly spread primaries."""
    points = qmc.Sobol(N_DIM, seed=0).random(n)
    points[:, 0] = (np.arange(n) + 0.5) / n
    rows, weights = histories(draw(points)), pd.Series(1 / n, range(n))

    def share_above(mass):
        return (np.clip(mass, 7, 150) ** -1.3 - 150**-1.3) / (7**-1.3 - 150**-1.3)

    def alive(age):
        return 1 - share_above((np.maximum(age - 3e6, 1) / 1e10) ** (-1 / 2.7))

    def over_ages(integrand, end=DURATION):
        return quad(integrand, 0, end, points=[lifetime(150.0)])[0]

    living, log_L = "S1_state not in ['NS', 'BH']", np.array([3.5, 4, 4.5, 5])
    declining = pd.DataFrame({"age": [0, DURATION], "rate": [0, 1]})
    cases = {
        "Living primaries at 12 ages": (living, {"age": AGES}, alive(AGES)),
        "For a constant rate": (living, {"duration": DURATION}, over_ages(alive)),
        "For a declining rate": (
            living,
            {"star_formation": declining},
            over_ages(lambda age: alive(age) * age / DURATION),
        ),
        "Their supernovae in 8 bins of age": (
            "event == 'CC1'",
            {"of": "events", "bins": {"age": AGE_EDGES}},
            -np.diff(alive(AGE_EDGES)),
        ),
        "Their luminosities 1,000 years before": (
            "event == 'CC1'",
            {"of": "events", "before": 1e3, "bins": {"star_log_L": log_L + 0.6}},
            -np.diff(share_above(10 ** (log_L / 3.6))),
        ),
    }
    return {
        name: np.abs(census(rows, condition, weights=weights, **how)["number"] / truth - 1).max()
        for name, (condition, how, truth) in cases.items()
    }


def deviations(found: dict[str, pd.DataFrame], counted: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the differences in standard errors, where the snapshots hold 20 stars or more."""
    rows = {}
    for name, table in found.items():
        other = counted[name]
        error = np.hypot(table["error"], other["number"] / np.sqrt(other["stars"]))
        sigmas = ((table["number"] - other["number"]) / error)[other["stars"] >= 20]
        rows[name] = {"counts": len(sigmas), "rms": np.sqrt(np.mean(sigmas**2))}
        rows[name]["largest"] = sigmas.abs().max()
    return pd.DataFrame(rows).T


def coverage(runs: list[dict[str, pd.DataFrame]], truths: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return, for each kind of result, how often the intervals cover: in all, and at worst."""
    results = []
    for name, truth in truths.items():
        tables = pd.concat([run[name] for run in runs])
        true, share = truth.loc[tables.index], "ratio" if "ratio" in tables else "fraction"
        for value, prefix, column in (("number", "", "number"), (share, f"{share}_", "share")):
            kind = (
                np.where(tables["is_total"], "sums of bins", "bins") if not prefix else value + "s"
            )
            result = pd.DataFrame(
                {"kind": kind, "cell": name + tables.index.astype(str)}, true.index
            )
            low, high = tables[f"{prefix}low"], tables[f"{prefix}high"]
            result["covers"] = (low <= true[column]) & (true[column] <= high)
            result["error"], result["value"] = tables[f"{prefix}error"], tables[value]
            result["effective"] = tables["effective_binaries"]
            is_trivial = (true[column] == 0) | ~np.isfinite(true[column]) | (result["error"] == 0)
            results.append(result[~is_trivial & ((true[column] != 1) | (not prefix))])
    cells = pd.concat(results).groupby(["kind", "cell"])
    each = cells[["covers", "error", "effective"]].mean()
    each["error_over_scatter"] = (each["error"] / cells["value"].std()).where(
        each["effective"] > 30
    )
    return each.groupby("kind").agg(
        cells=("covers", "size"),
        covered=("covers", "mean"),
        worst_cell=("covers", "min"),
        error_over_scatter=("error_over_scatter", "median"),
    )


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    logging.disable(logging.WARNING)
    n_seeds, n_large, log2_snapshots = (5, 5000, 17) if args.quick else (100, 100_000, 20)
    for name, error in off_from_integrals(2**11 if args.quick else 2**14).items():
        print(f"{name}: within {error:.3%} of the integral")
    rng = np.random.default_rng(0)
    counted = by_brute_force(rng.random((10 * n_large, N_DIM + 1)))
    print(f"{n_large:,} histories against {10 * n_large:,} snapshots, in standard errors")
    print(deviations(by_census(rng.random((n_large, N_DIM))), counted).round(2))

    even = qmc.Sobol(N_DIM + 1, seed=0).random_base2(log2_snapshots)
    truths, mean_mass = (
        by_brute_force(even, precise=True),
        draw(even)[["S1_mass", "S2_mass"]].mean().sum(),
    )
    plain = [by_census(np.random.default_rng(1000 + k).random((N, N_DIM))) for k in range(n_seeds)]
    steered = (sample(lambda u: draw(u)["S2_mass"] > 40, N_DIM, N, seed=k) for k in range(n_seeds))
    sampled = [by_census(run.points, sampling_columns(run.weights, mean_mass)) for run in steered]
    for name, runs in (("plain", plain), ("sampled", sampled)):
        print(f"{n_seeds} {name} runs of {N:,} binaries")
        print(coverage(runs, truths).round(3))


if __name__ == "__main__":
    main()
