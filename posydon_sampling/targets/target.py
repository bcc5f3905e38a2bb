"""A target judges histories; several of them make up what a run looks for."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from posydon_sampling.targets.histories import Histories
from posydon_sampling.targets.kinds import find_kind, require_roles_to_apply
from posydon_sampling.targets.limits import Choice, Range, distance, intersect, parse_limit
from posydon_sampling.targets.observed import Segments, likelihood, parse_measurements
from posydon_sampling.targets.user_function import FunctionOrPath, UserFunction
from posydon_tracks.base.arrays import Columns
from posydon_tracks.base.checks import require_flag, require_known, require_number
from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.states import CUT_SHORT, ROWS_DROPPED

MAX_TARGETS = 32


class Verdict(NamedTuple):
    """How binaries fared; the last axis of each array runs over the targets.

    Attributes
    ----------
    hits : ndarray of bool
    closeness : ndarray of float
        0 for a hit and negative for a miss: larger is nearer, -inf is never of the right kind.
    likelihood : ndarray of float
        0 for a miss. For a hit, 1 unless the target is an observed system.
    """

    hits: np.ndarray
    closeness: np.ndarray
    likelihood: np.ndarray


class Target:
    """The binaries to look for. One history row has to meet all that is given.

    Parameters
    ----------
    kind : {'XRB', 'LMXB', 'HMXB', 'BeXRB', 'DCO', 'BBH', 'BHNS', 'BNS', 'GRB'}, optional
    when : {'ever', 'end'}
        Any row, or the last. At the end, 'DCO', 'BBH', 'BHNS' and 'BNS' are the pairs that
        still orbit; otherwise they are the mergers.
    limits : str or list of str
        Comparisons such as ``'1 < orbital_period <= 10'``, in the units of POSYDON's history.
    observed : dict, optional
        ``{column: (value, sigma)}`` or ``{column: (value, minus, plus)}``. A track hits if it
        comes within `n_sigma` of all values at once, on a row or between two rows of a phase.
    n_sigma : float
    function : callable or 'module:name', optional
        Takes one binary's ``{column: array}``; returns a boolean, or one per row.
    prune : callable or 'module:name', optional
        Takes the history so far; returns True once the binary can no longer hit.
    white_dwarf_donors : bool
        Whether an X-ray binary's donor may be a white dwarf.
    name : str, optional
        Names the target's output columns; by default its kind.
    """

    def __init__(
        self,
        kind: str | None = None,
        *,
        when: str = "ever",
        limits: str | Sequence[str] = (),
        observed: Mapping[str, Sequence[float]] | None = None,
        n_sigma: float = 3.0,
        function: FunctionOrPath | None = None,
        prune: FunctionOrPath | None = None,
        white_dwarf_donors: bool = False,
        name: str | None = None,
    ) -> None:
        require_known(when, ("ever", "end"), "value of the target's 'when'")
        require_number(n_sigma, "The target's n_sigma", above=0)
        require_flag(white_dwarf_donors, "white_dwarf_donors")
        if kind is None and not (limits or observed or function):
            raise InputError("A target needs a kind, limits, observed values or a function.")
        self._at_end = when == "end"
        self._kind = find_kind(kind, self._at_end, white_dwarf_donors)
        texts = limits if isinstance(limits, list | tuple) else [limits]
        parsed = [parse_limit(text) for text in (*self._kind.limits, *texts)]
        self._measurements = [] if observed is None else parse_measurements(observed)
        self._choices = [limit for limit in parsed if isinstance(limit, Choice)]
        self._ranges = intersect(
            [limit for limit in parsed if isinstance(limit, Range)]
            + [measurement.box(n_sigma) for measurement in self._measurements]
        )
        columns = [limit.column for limit in parsed] + [one.column for one in self._measurements]
        require_roles_to_apply(kind, columns, narrowed=function is not None)
        self._function = None if function is None else UserFunction(function)
        self._prune = None if prune is None else UserFunction(prune)
        self.is_observed = bool(self._measurements)
        usual = self._function.name if self._function else "observed" if observed else "limits"
        self.name = name if name is not None else kind or usual
        if not isinstance(self.name, str) or not re.fullmatch(r"\w{1,40}", self.name, re.ASCII):
            raise InputError(
                f"A target's name has up to 40 letters, digits and underscores, unlike {name!r}."
            )

    def __repr__(self) -> str:
        return f"<Target {self.name}>"

    def __call__(self, rows: Columns) -> bool:
        """Say whether one binary's history, a DataFrame or ``{column: array}``, is a hit."""
        return bool(self._judge(_one_binary(rows), 1).hits[0])

    def _judge(self, rows: Histories, n: int) -> Verdict:
        eligible = self._kind.shown(rows)
        if self._at_end:
            eligible &= rows.is_last()
        for choice in self._choices:
            eligible &= choice.holds(rows)
        if self._function is not None:
            eligible &= self._function(rows)

        binary = rows.binary[eligible]
        values = {limit.column: rows[limit.column][eligible] for limit in self._ranges}
        row_distance = np.zeros(len(binary)) + distance(self._ranges, values)
        nearest = np.full(n, np.inf)
        np.minimum.at(nearest, binary, row_distance)

        weight = np.zeros(n)
        if not self.is_observed:
            weight[nearest == 0] = 1.0
        elif self._kind.lasts and not self._at_end:
            segments = Segments(rows, eligible, self._ranges)
            np.minimum.at(nearest, segments.binary, segments.distance())
            np.add.at(weight, segments.binary, segments.exposure(self._measurements))
        else:
            inside = row_distance == 0
            np.add.at(weight, binary[inside], likelihood(self._measurements, values)[inside])
        return Verdict(nearest == 0, 0.0 - nearest, weight)

    def _is_ruled_out(self, rows: Histories) -> bool:
        """Say whether no row after the last of these can be a hit."""
        if self._prune is not None and self._prune(rows)[-1]:
            return True
        return self._function is None and bool(self._kind.ruled_out(rows)[-1])


TargetSpecification = str | Mapping[str, object] | Target


class Targets:
    """All that one run looks for.

    Parameters
    ----------
    specification : str, dict, Target, or a list of these
        The value of ``target`` in an ini file: a dict holds the arguments of `Target`.
    """

    def __init__(
        self, specification: "TargetSpecification | Sequence[TargetSpecification]"
    ) -> None:
        several = isinstance(specification, list | tuple | Targets)
        self._targets = [_build(one) for one in (specification if several else [specification])]  # type: ignore[union-attr]
        if not 0 < len(self._targets) <= MAX_TARGETS:
            raise InputError(f"Give 1 to {MAX_TARGETS} targets, not {len(self._targets)}.")
        self.names = tuple(target.name for target in self._targets)
        self.observed = tuple(target.name for target in self._targets if target.is_observed)
        for name in self.names:
            if self.names.count(name) > 1:
                raise InputError(f"Two targets are called {name!r}; give each its own 'name'.")

    def __len__(self) -> int:
        return len(self._targets)

    def __iter__(self) -> Iterator[Target]:
        return iter(self._targets)

    def judge(self, rows: Columns) -> Verdict:
        """Judge one binary's history.

        Parameters
        ----------
        rows : DataFrame or mapping of (n_rows,) arrays
            In the names and units of POSYDON's history.

        Returns
        -------
        Verdict
            Of arrays of shape (n_targets,).
        """
        return Verdict(*(array[0] for array in self._judge(_one_binary(rows), 1)))

    def judge_many(self, rows: Columns, binary: np.ndarray, n: int) -> Verdict:
        """Judge the histories of many binaries.

        Parameters
        ----------
        rows : DataFrame or mapping of (n_rows,) arrays
        binary : (n_rows,) int
            Whose each row is, ascending from 0.
        n : int
            The number of binaries.

        Returns
        -------
        Verdict
            Of arrays of shape (n, n_targets).
        """
        binary = np.asarray(binary, dtype=np.intp)
        if (np.diff(binary, prepend=0, append=n - 1) < 0).any():
            raise InputError(f"The rows must be sorted by binary, numbered 0 to {n - 1}.")
        return self._judge(_whole(Histories(rows, binary)), n)

    def miss(self) -> Verdict:
        """Return the verdict on a binary that failed."""
        n = len(self)
        return Verdict(np.zeros(n, dtype=bool), np.full(n, -np.inf), np.zeros(n))

    def is_lost(self, rows: Columns) -> bool:
        """Say whether a binary with these `rows` so far has hit no target and never will."""
        history = _one_binary(rows)
        return all(target._is_ruled_out(history) for target in self) and not any(
            target._judge(history, 1).hits[0] for target in self
        )

    def _judge(self, rows: Histories, n: int) -> Verdict:
        verdicts = [target._judge(rows, n) for target in self]
        return Verdict(*(np.stack(arrays, axis=1) for arrays in zip(*verdicts, strict=True)))


def _one_binary(rows: Columns) -> Histories:
    first_column = next(iter(rows), None)
    if first_column is None:
        raise InputError("The history has no columns.")
    index = getattr(rows, "index", None)
    owners = rows.get("binary_index", index if getattr(index, "name", "") == "binary_index" else ())
    # A binary made by hand has the index NaN, which equals nothing.
    if len({owner for owner in np.asarray(owners).tolist() if owner == owner}) > 1:
        raise InputError(
            "These rows hold several binaries. Use history.groupby('binary_index').apply(target)."
        )
    return _whole(Histories(rows, np.zeros(len(rows[first_column]), dtype=np.intp)))


def _whole(rows: Histories) -> Histories:
    """Refuse histories that ``posydon-sampling run`` did not keep, on which any target misses."""
    if "event" in rows and {CUT_SHORT, ROWS_DROPPED} & {*rows["event"][rows.is_last()].tolist()}:
        raise InputError(
            "The run did not keep this history, so no target can judge it. Run with that target, "
            "or with keep_histories = 'all'; or judge only the binaries with sampling_complete."
        )
    return rows


def _build(specification: object) -> Target:
    if isinstance(specification, Target):
        return specification
    if isinstance(specification, str):
        return Target(specification)
    if not isinstance(specification, Mapping):
        raise InputError(
            f"A target is a name such as 'DCO' or a dict such as {{'kind': 'BBH', 'limits': "
            f"['chirp_mass > 20']}}, not {specification!r}."
        )
    for key in specification:
        require_known(key, inspect.signature(Target).parameters, "key of a target")
    return Target(**specification)
