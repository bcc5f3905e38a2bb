"""The one pass over each population file that answers a question."""

import logging
import math
from collections import Counter as Shares
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from posydon_tracks.analysis.census.cells import MISSING, Axis, Cells
from posydon_tracks.analysis.census.counter import AGE, FIRST_BIN, METALLICITY, Counter
from posydon_tracks.analysis.census.question import Question
from posydon_tracks.analysis.census.sums import Sums
from posydon_tracks.analysis.census.table import to_table
from posydon_tracks.analysis.census.weighting import Weighting
from posydon_tracks.analysis.census.windows import Windows
from posydon_tracks.analysis.chunks import Chunk, read_chunks
from posydon_tracks.analysis.columns import STARS, TEXT_VALUES
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import BOUND, FAILED_STATE, NOT_LIVING

logger = logging.getLogger(__name__)

# A binary has a piece in every window, so more windows need smaller chunks.
_FEWEST_PARTS, _WINDOWS_PER_PART = 2, 100


@dataclass(frozen=True)
class Galaxy:
    """Populations, and the `ages` at which each of them formed its stars.

    Attributes
    ----------
    lists_ages, lists_metallicities : bool
        Whether each of the windows' rows, and each population, has rows of its own in the result.
    is_open_ended : bool
        Whether the windows reach back as far as the histories do, because no end was asked for.
    """

    populations: Sequence[Weighting]
    ages: Sequence[Windows]
    lists_ages: bool = False
    lists_metallicities: bool = False
    is_open_ended: bool = False


def take_census(galaxy: Galaxy, question: Question) -> pd.DataFrame:
    """Return the table of `census`, with the shares of binaries that were not followed."""
    cells = _cells(galaxy, question)
    sums, shares = Sums(cells, question), Shares[str]()
    counters = {}
    for number, (weighting, ages) in enumerate(zip(galaxy.populations, galaxy.ages, strict=True)):
        if len(ages.start):
            weighting.require_ages(ages.start.max(), ages.end.max())
            place = number * galaxy.lists_metallicities
            counters[number] = Counter(question, cells, weighting, ages, place)

    def file_of(number: int) -> int:
        return id(galaxy.populations[number].everyone)

    for _, numbers in groupby(sorted(counters, key=file_of), file_of):
        _add_file(galaxy, question, {k: counters[k] for k in numbers}, sums, shares)
    largest = question.largest_weight or max(one.largest_weight for one in counters.values())
    table = to_table(question, cells, sums, _most(galaxy, question, cells, sums) * (largest or 1))
    for number, weighting in enumerate(galaxy.populations):
        if galaxy.lists_metallicities and number not in counters:  # No stars form at it.
            table.loc[table["metallicity"] == weighting.metallicity, ["error", "high"]] = 0.0
    for name in ("failed", "unfollowed"):
        table.attrs[f"{name}_share"] = float(shares[name] and shares[name] / shares["all"])
    if shares["failed"]:
        message = "Binaries that failed hold %.1f%% of the weight; they count until they failed."
        logger.warning(message, 100 * table.attrs["failed_share"])
    return table


def _add_file(
    galaxy: Galaxy, question: Question, counters: dict[int, Counter], sums: Sums, shares: dict
) -> None:
    first = galaxy.populations[min(counters)]
    oldest = max(galaxy.ages[number].end.max() for number in counters)
    n_histories = 0
    n_windows = max(len(galaxy.ages[number].start) for number in counters)
    n_windows *= 1 if question.before is None else len(question.before.start)
    n_parts = _FEWEST_PARTS * math.ceil(n_windows / _WINDOWS_PER_PART)
    for chunk in read_chunks(first.source, n_parts=n_parts):
        n_histories += len(chunk.first_rows)
        chunk.xray_model = question.model
        weights = {number: galaxy.populations[number].weights_of(chunk) for number in counters}
        weight = np.sum(list(weights.values()), axis=0)
        _add_shares(shares, chunk, weight)
        counted = (weight > 0) & ~chunk.is_partial
        if chunk.out_of_order.any():
            matters = counted[chunk.binary] & question.scope.rows_that_matter(chunk)
            chunk.require_time_order("give it a weight of 0 in `weights`", matters)
        intervals = None
        if question.of != "events" or question.before is not None:
            intervals = _intervals(chunk, oldest, first.birth_span)
        for number, counter in counters.items():
            weighting, own = galaxy.populations[number], counted & (weights[number] > 0)
            weighting.require_followed(chunk, own, galaxy.ages[number].end.max())
            # In units of each population's unseen binary, all of them share one sum.
            unit, masses = weighting.unseen_weight or 1.0, None
            found = counter.entries(chunk, intervals, own)
            if weighting.mass_shares is not None:
                index = chunk.index[chunk.first_rows]
                masses = weighting.mass_shares.reindex(index, fill_value=0.0).to_numpy()
            found = [one._replace(amount=one.amount * unit) for one in found]
            sums.add(found, weights[number] / unit, masses, number)
    if n_histories < len(first.everyone) and not question.scope.selection_is_complete:
        raise InputError(
            f"There is a history of only {n_histories:,} of the {len(first.everyone):,} binaries. "
            "If the others never count, say selection_is_complete."
        )


def _are_dead(chunk: Chunk, rows: np.ndarray) -> Mask:
    return np.all([chunk[f"{star}_state"][rows].isin(NOT_LIVING) for star in STARS], axis=0)


def _add_shares(shares: dict, chunk: Chunk, weight: Floats) -> None:
    """Add up the weight of all binaries, of failures, and of others that end with a living star."""
    failed = chunk.any_row(chunk["state"] == FAILED_STATE)
    followed = _are_dead(chunk, chunk.last_rows) | chunk.reached_time_limit | chunk.is_partial
    for name, which in (("all", ...), ("failed", failed), ("unfollowed", ~followed & ~failed)):
        shares[name] += weight[which].sum()


def _intervals(chunk: Chunk, oldest: float, birth_span: float | None) -> Intervals:
    """Return the intervals, in which remnants that orbit nothing outlast their history's end."""
    last = chunk.last_rows
    stays = (chunk["step_names"][last] == "step_end") & (chunk["event"][last] == "END")
    stays &= _are_dead(chunk, last) & ~chunk["state"][last].isin((*BOUND, FAILED_STATE))
    time = chunk["time"].copy()
    until = birth_span or time[chunk.first_rows[stays]] + oldest
    time[last[stays]] = np.maximum(time[last[stays]], until)
    chunk["time"] = time
    intervals = Intervals(chunk)
    intervals.resolved = intervals.resolved | (
        chunk.is_last[intervals.row] & stays[intervals.binary]
    )
    return intervals


def _cells(galaxy: Galaxy, question: Question) -> Cells:
    def timed(name: str, windows: Windows | None) -> Axis:
        if windows is None:
            return Axis(name, None)
        return Axis(name, windows.start, None if windows.are_instants else windows.end)

    metallicities = np.array([one.metallicity for one in galaxy.populations])
    binned = sorted(question.bins, key=lambda name: name == question.cumulative)
    axes = [
        Axis("group", None if None in question.groups else np.array([*question.groups], object)),
        Axis("metallicity", metallicities if galaxy.lists_metallicities else None),
        timed("age", galaxy.ages[0] if galaxy.lists_ages else None),
        timed("before", question.before),
    ]
    for name in binned:
        edges = question.bins[name]
        ends = np.full(len(edges) - 1, edges[-1]) if name == question.cumulative else edges[1:]
        axes.append(Axis(name, edges[:-1], ends))
    splits = [*question.by, *(axis.name for axis in axes if axis.values is not None)]
    for name in pd.Index(splits)[pd.Index(splits).duplicated()]:
        raise InputError(f"The census is split by {name} twice.")
    summed = frozenset().union(*question.totals, question.fraction_of)
    for name in (*summed, *question.ratio_to):
        if not splits:
            raise InputError(f"The census is not split by {name}, nor by anything else.")
        require_known(name, splits, "split of this census")
    for name in {*question.ratio_to} & {*TEXT_VALUES} - {*question.columns}:
        require_known(question.ratio_to[name], [*TEXT_VALUES[name], MISSING], f"value of {name}")
    cells = Cells(question.by, axes, summed)
    for axis in axes:
        if axis.values is not None and axis.name in question.ratio_to:
            axis.place_of(question.ratio_to[axis.name])
    return cells


def _most(galaxy: Galaxy, question: Question, cells: Cells, sums: Sums) -> Floats:
    """Return what a binary that was not drawn can add by lasting all the time, or by one event.

    The labels and the bins share one value. Without an end to the time, the histories set it.
    """
    most = np.zeros((1, *cells.shape[:FIRST_BIN], *(1 for _ in question.bins)))
    if galaxy.is_open_ended and question.of != "events" and sums.is_seen().any():
        return most
    own = np.zeros((len(cells.axes[METALLICITY]), len(cells.axes[AGE])))
    for number, (weighting, ages) in enumerate(zip(galaxy.populations, galaxy.ages, strict=True)):
        amounts = np.zeros(own.shape[1])
        if question.of == "events":
            np.maximum.at(amounts, ages.row, np.maximum(ages.start_rate, ages.end_rate))
        elif len(ages.start):
            amounts = ages.row_totals
        place = number * galaxy.lists_metallicities
        own[place] = np.maximum(own[place], weighting.unseen_weight * amounts)
    # A total takes the largest of its parts.
    for axis, size in enumerate(cells.shape[METALLICITY : AGE + 1]):
        own = np.concatenate([own, own.max(axis, keepdims=True)], axis).take(range(size), axis)
    return most + own.reshape(*own.shape, *(1 for _ in most.shape[2 + AGE :]))
