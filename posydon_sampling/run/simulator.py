"""What the driver asks of a simulator, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from posydon_sampling.core.record import OUTCOMES, Draws
from posydon_sampling.run.config import RunConfig
from posydon_sampling.targets import Targets
from posydon_tracks.ini import IniFile


@dataclass(frozen=True)
class Outcomes:
    """What became of a batch of draws, as structured arrays whose text fields are bytes.

    Attributes
    ----------
    summary : ndarray, shape (k,)
        Has the fields of `summary_type`.
    oneline : ndarray, shape (k,)
    history : ndarray, shape (summary['n_rows'].sum(),)
        The rows of each binary in turn.
    errors : ndarray of bytes, shape (summary['failed'].sum(),)
        Why each failed binary did.
    """

    summary: np.ndarray
    oneline: np.ndarray
    history: np.ndarray
    errors: np.ndarray

    def __len__(self) -> int:
        return len(self.summary)

    @classmethod
    def join(cls, batches: Sequence["Outcomes"]) -> "Outcomes":
        """Put batches one after another, widening fields as needed."""
        return cls(*map(np.concatenate, zip(*(vars(one).values() for one in batches), strict=True)))

    def select(self, start: int, stop: int) -> "Outcomes":
        """Return the binaries whose indices lie from `start` to before `stop`, in order."""
        index = self.summary["index"]

        def pick(table: np.ndarray, owner: np.ndarray) -> np.ndarray:
            rows = np.flatnonzero((owner >= start) & (owner < stop))
            return table[rows[np.argsort(owner[rows], kind="stable")]]

        return Outcomes(
            pick(self.summary, index),
            pick(self.oneline, index),
            pick(self.history, np.repeat(index, self.summary["n_rows"])),
            pick(self.errors, index[self.summary["failed"]]),
        )


def summary_type(n_targets: int, n_bins: int = 0, approach_width: int = 0) -> np.dtype:
    """Return the fields that the sampler and the checkpoint need of each binary."""
    widths = {"worth": n_bins, "approach": approach_width}  # HDF5 stores no field of length 0.
    return np.dtype(
        [
            ("index", np.int64),
            ("n_rows", np.int32),
            ("failed", bool),
            ("complete", bool),
            ("hits", bool, (n_targets,)),
            ("closeness", float, (n_targets,)),
            ("likelihood", float, (n_targets,)),
            *((name, float, (n_targets, width)) for name, width in widths.items() if width),
        ]
    )


def summary_type_of(targets: Targets) -> np.dtype:
    """Return the `summary_type` of a run with these `targets`."""
    return summary_type(len(targets), targets.n_bins, targets.approach_width)


def summary_outcomes(summary: np.ndarray) -> dict[str, np.ndarray]:
    """Return those fields of a summary that are arguments of `Sampler.tell`."""
    return {name: summary[name] for name in OUTCOMES if name in (summary.dtype.names or ())}


class Evolver(Protocol):
    """What a worker runs. It is pickled before `load`, to reach other machines."""

    def load(self) -> None:
        """Do the costly preparation, once per worker."""

    def simulate(self, draws: Draws) -> Outcomes:
        """Evolve each draw, to an outcome that depends on no other draw."""

    def abandon(self, draws: Draws, reason: str) -> Outcomes:
        """Return failures for draws that hang or crash the process that evolves them."""


class Simulator(Evolver, Protocol):
    """Evolves the draws of a run.

    Attributes
    ----------
    inputs : dict
        What else than the ini file decides the outcomes, such as versions and checksums of data.
    ini_parameters : dict
        The population file's table of that name.
    text_widths : dict of str to int
        The least width of text columns in the population file.
    """

    ini_parameters: Mapping[str, Any]
    text_widths: Mapping[str, int]

    @property
    def inputs(self) -> Mapping[str, Any]: ...


SimulatorFactory = Callable[[IniFile, RunConfig], Simulator]
