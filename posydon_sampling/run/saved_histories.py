"""What the histories in a population file tell about a new run's targets, read in one pass."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_sampling.targets import Targets, Verdict
from posydon_sampling.targets.phases import require_saved_rows
from posydon_tracks.analysis.chunks import Chunk, read_chunks
from posydon_tracks.analysis.columns import SCALARS, STARS
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.states import NS_OR_BH


@dataclass(frozen=True)
class SavedHistories:
    """The outcomes of some binaries. One whose history was not kept is a miss.

    Attributes
    ----------
    verdicts : list
        For each target, a `Verdict` of arrays (k, 1, ...), or why the rows cannot answer it.
    remnant_masses : (k, 2) float
        Of each star's neutron star or black hole when it formed, in Msun; NaN for none.
    is_black_hole : (k, 2) bool
    collapse_rows : (k, 2) float
        Rising with the time of that collapse within one binary; infinite for none.
    """

    verdicts: list[Verdict | InputError]
    remnant_masses: Floats
    is_black_hole: NDArray[np.bool_]
    collapse_rows: Floats

    @classmethod
    def read(
        cls, path: PathLike, binaries: pd.Index, targets: Targets, roughly: bool = False
    ) -> "SavedHistories":
        """Judge these `binaries` of a file, a chunk of rows at a time.

        If they are judged `roughly`, phases without rows may hide some hits.
        """
        each, shape = [Targets(target) for target in targets], (len(binaries), len(STARS))
        misses = [
            Verdict(*(np.repeat(part[None], len(binaries), axis=0) for part in one.miss()))
            for one in each
        ]
        saved = cls(
            [*misses], np.full(shape, np.nan), np.zeros(shape, bool), np.full(shape, np.inf)
        )
        try:
            for chunk in read_chunks(path, whole=False):
                places = binaries.get_indexer(chunk.index[chunk.first_rows])
                usable = (places >= 0) & ~chunk.is_partial & ~chunk.any_row(chunk.out_of_order)
                if usable.any():
                    part = chunk if usable.all() else chunk.select(usable)
                    saved._add(part, places[usable], each, roughly)
                if not any(isinstance(verdict, Verdict) for verdict in saved.verdicts):
                    break
        except InputError as error:
            saved.verdicts[:] = [error] * len(each)
        return saved

    def _add(
        self, chunk: Chunk, places: NDArray[np.intp], each: list[Targets], roughly: bool
    ) -> None:
        with_oneline = chunk.alike(chunk.__getitem__, [*chunk.names, *SCALARS])
        for number, (target, verdict) in enumerate(zip(each, self.verdicts, strict=True)):
            if isinstance(verdict, Verdict):
                try:
                    if not roughly:
                        require_saved_rows(next(iter(target)), chunk)
                    found = target.judge_many(with_oneline, chunk.binary, len(places))
                except InputError as error:
                    self.verdicts[number] = error
                    continue
                for whole, part in zip(verdict, found, strict=True):
                    whole[places] = part
        for number, star in enumerate(STARS):
            if f"{star}_state" in chunk:
                rows = np.flatnonzero(chunk.is_one_of(f"{star}_state", NS_OR_BH))
                binaries, first = np.unique(chunk.binary[rows], return_index=True)
                cells, rows = (places[binaries], number), rows[first]
                self.remnant_masses[cells], self.collapse_rows[cells] = (
                    chunk[f"{star}_mass"][rows],
                    rows,
                )
                self.is_black_hole[cells] = chunk.is_one_of(f"{star}_state", ["BH"])[rows]
