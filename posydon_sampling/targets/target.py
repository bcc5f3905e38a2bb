"""A target judges histories; several of them make up what a run looks for."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from posydon_sampling.core.approach import Approach
from posydon_sampling.core.record import Record, side_by_side
from posydon_sampling.targets import box
from posydon_sampling.targets.histories import TargetRows, one_binary, whole_histories
from posydon_sampling.targets.kinds import COMPACT_PAIRS, XRB_LIMITS, find_kind
from posydon_sampling.targets.lead import Lead
from posydon_sampling.targets.measurements import ModelError, parse_measurements
from posydon_sampling.targets.observed import ObservedSystem
from posydon_sampling.targets.passage import Box
from posydon_sampling.targets.phases import changes_within_a_phase
from posydon_sampling.targets.segments import Segments
from posydon_sampling.targets.supernova import REMNANT, first_supernova
from posydon_sampling.targets.user_function import FunctionOrPath, UserFunction
from posydon_sampling.targets.worth import NAMED_QUANTITIES, Factors, Quantity
from posydon_tracks.analysis.columns import (
    SIMULATED_COLUMNS,
    TEXT_COLUMNS,
    is_linear,
    is_of_whole_life,
)
from posydon_tracks.analysis.conditions import (
    IN_A_BOUND_PAIR,
    Logic,
    comparisons,
    parse,
    require_possible,
)
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import Rows
from posydon_tracks.common.arrays import Columns, Mask
from posydon_tracks.common.checks import require_flag, require_known, require_number
from posydon_tracks.common.errors import InputError

MAX_TARGETS = 32
_PATH = frozenset({"time", "state", "S1_state", "S2_state"})  # Needed to look between two rows.


class Verdict(NamedTuple):
    """How binaries fared; each array has an axis of targets, and two a further one.

    Attributes
    ----------
    hits : ndarray of bool
    closeness : ndarray of float
        0 for a hit and negative for a miss: larger is nearer, -inf is never of the right kind.
    likelihood : ndarray of float
        0 for a miss. For a hit, 1 unless the target is an observed system.
    worth : ndarray of float
        What a hit adds to each bin of the quantity that its target aims at.
    approach : ndarray of float
        How a binary came near an observed system.
    """

    hits: np.ndarray
    closeness: np.ndarray
    likelihood: np.ndarray
    worth: np.ndarray
    approach: np.ndarray

    @classmethod
    def of(cls, record: Record) -> "Verdict":
        """Return the verdicts that a record holds."""
        return cls(*(getattr(record, name) for name in cls._fields))


class Target:
    """The binaries to look for. All that is given has to hold at one moment.

    Parameters
    ----------
    kind : {'XRB', 'LMXB', 'HMXB', 'BeXRB', 'DCO', 'BBH', 'BHNS', 'BNS', 'GRB'}, optional
        Or a quantity, which also sets `worth` and `even_over`: 'XLF', the X-ray luminosity
        function; 'DCO_masses', the mergers' chirp masses; 'DCO_delays', their delay times; and
        the last two for 'BBH', 'BHNS' and 'BNS'.
    when : {'ever', 'end'}
        Any row, or the last. At the end, 'DCO', 'BBH', 'BHNS' and 'BNS' are the pairs that
        still orbit; otherwise they are the mergers.
    limits : str or list of str
        Conditions such as ``'1 < orbital_period <= 10'``, in the units of POSYDON's history.
    observed : dict, optional
        ``{column: (value, sigma)}`` or ``{column: (value, minus, plus)}``. A track hits if it
        comes within `n_sigma` of all values at once, on a row or between two rows of a phase.
        With a period or separation among them, 'DCO', 'BBH', 'BHNS' and 'BNS' are pairs in orbit.
    n_sigma : float
    model_error : str or dict, optional
        Added in quadrature to the errors of `observed`: a percentage of each value, as in
        ``'5%'``, or ``{column: percentage or error in its unit}``.
    function : callable or 'module:name', optional
        Takes one binary's ``{column: array}``; returns a boolean, or one per row.
    prune : callable or 'module:name', optional
        Takes the history so far; returns True once the binary can no longer hit.
    white_dwarf_donors : bool
        Whether the donor of a neutron star or black hole may be a white dwarf.
    name : str, optional
        Names the target's output columns; by default its kind.
    worth : str, callable, or a list of these, optional
        What a hit counts for: the product of ``'time'`` (the years for which it meets the
        target), columns, and functions like `function` that return numbers. Without ``'time'``
        it is taken on the first row that meets the target. It only steers the draws.
    even_over : str, optional
        The column in whose bins the relative error should be even.
    bins : list of float, optional
        The edges. Masses, periods, ages, eccentricity and luminosity have a default.
    cumulative : bool, optional
        Whether a bin holds all that lies above its edge.

    Attributes
    ----------
    phases : tuple of str
        The ini's steps in the middle of which a binary may become a hit.
    changing : list of str
        The columns through which it may.
    of_kind : Logic
        What holds at the start of such a phase, if it can lead to a hit.
    """

    def __init__(
        self,
        kind: str | None = None,
        *,
        when: str = "ever",
        limits: str | Sequence[str] = (),
        observed: Mapping[str, Sequence[float]] | None = None,
        n_sigma: float = 3.0,
        model_error: ModelError | None = None,
        function: FunctionOrPath | None = None,
        prune: FunctionOrPath | None = None,
        white_dwarf_donors: bool = False,
        name: str | None = None,
        worth: Factors | None = None,
        even_over: str | None = None,
        bins: Sequence[float] | None = None,
        cumulative: bool | None = None,
    ) -> None:
        aim = {"worth": worth, "even_over": even_over, "bins": bins, "cumulative": cumulative}
        aim = {key: value for key, value in aim.items() if value is not None}
        if isinstance(kind, str) and kind in NAMED_QUANTITIES:
            name, aim = kind if name is None else name, NAMED_QUANTITIES[kind] | aim
            kind = str(aim.pop("kind"))
        if aim and observed:
            raise InputError(
                "The hits of an observed system are worth their likelihood, so its target takes "
                "no worth or even_over, and no kind that sets them."
            )
        self.quantity = Quantity(**aim)  # type: ignore[arg-type]
        require_known(when, ("ever", "end"), "value of the target's 'when'")
        require_number(n_sigma, "The target's n_sigma", above=0)
        require_flag(white_dwarf_donors, "white_dwarf_donors")
        if kind is None and not (limits or observed or function):
            raise InputError("A target needs a kind, limits, observed values or a function.")
        self._at_end = when == "end"
        self._white_dwarf_donors = white_dwarf_donors
        if model_error is not None and not observed:
            raise InputError("model_error widens the errors of observed values; give some.")
        self._measurements = [] if observed is None else parse_measurements(observed, model_error)
        measured = [measurement.column for measurement in self._measurements]
        self._kind = find_kind(kind, self._at_end, white_dwarf_donors, measured)
        self._lasts = self._kind.lasts and not self._at_end
        if self.quantity.counts_time and not self._lasts:
            raise InputError(
                "A merger, a burst or the last row takes no time, so none is its worth."
            )
        self._ruled_out = parse([self._kind.ruled_out]) if self._kind.ruled_out else None
        texts = limits if isinstance(limits, list | tuple) else [limits]
        if any(map(callable, texts)):
            raise InputError("A limit is text. Give a function as the target's 'function'.")
        condition = parse([*self._kind.conditions, *texts])
        columns = [name for one in comparisons(condition) for name in one.columns]
        columns += [measurement.column for measurement in self._measurements]
        columns += self.quantity.columns
        self._require_words_to_apply(kind, condition, columns)
        self._awaits_end = any(map(is_of_whole_life, columns))
        self._clauses = [part for part in condition.parts if box.as_range(part) is None]
        boxes = [measurement.range(n_sigma) for measurement in self._measurements]
        self._ranges = box.intersect([*filter(None, map(box.as_range, condition.parts)), *boxes])
        self._function = None if function is None else UserFunction(function)
        self._prune = None if prune is None else UserFunction(prune)
        self.system = ObservedSystem(self._measurements, self._ranges) if measured else None
        self._lead = Lead(self.system) if self.system and kind in COMPACT_PAIRS else None
        self._box = Box(self._ranges) if self._lasts and _may_hide(self._ranges) else None
        asked = [
            one for text in (*self._kind.passing, *texts) for one in comparisons(parse([text]))
        ]
        changing = [name for one in asked for name in changes_within_a_phase(one)] + measured
        self.changing = [*dict.fromkeys(changing + ["time"] * self.quantity.counts_time)]
        self.phases = self._kind.phases if self._lasts and (self.changing or function) else ()
        self.of_kind = parse([c for c in self._kind.conditions if c not in self._kind.passing])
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
        return bool(self._judge(one_binary(rows), 1).hits[0])

    def _require_words_to_apply(
        self, kind: str | None, condition: Logic, columns: Sequence[str]
    ) -> None:
        """Refuse, before any binary is evolved, what no row of the binaries meant can tell."""
        if "step_names" in columns:
            raise InputError("A target cannot read step_names, since a run need not record them.")
        table = {
            name: np.full(1, "" if name in TEXT_COLUMNS else 0.0) for name in SIMULATED_COLUMNS
        }
        rows = one_binary(table).view(self._white_dwarf_donors)
        for part in condition.parts:
            part.holds(rows)
        require_possible(condition, rows, columns)
        roles = [name for name in columns if name.startswith(("CO_", *IN_A_BOUND_PAIR))]
        if roles and kind is not None and kind not in XRB_LIMITS:
            raise InputError(
                f"{roles[0]} needs one compact object and one companion, and a {kind} target can "
                "have two compact objects. Use heavier_*, lighter_*, S1_* or S2_*."
            )

    def _judge(self, rows: TargetRows, n: int, weigh: bool = False) -> Verdict:
        rows = rows.view(self._white_dwarf_donors)
        if self.system is not None:
            lines, eligible = self._segments(rows)
            waypoints, lead = first_supernova(rows, eligible, n), np.full(n, np.nan)
            if self._lead and self._ruled_out and np.isfinite(waypoints[:, REMNANT]).any():
                lead = self._lead(rows, waypoints[:, REMNANT], ~self._ruled_out.holds(rows))
            nearest, likelihood, approach = self.system.judge(lines, waypoints, lead, self._lasts)
            return Verdict(
                nearest == 0, 0.0 - nearest, likelihood, np.empty((n, 0)), approach.packed()
            )
        chosen = self._chosen(rows)
        eligible = chosen & self._holds(rows)
        binary = rows.binary[eligible]
        values = {limit.column: rows[limit.column][eligible] for limit in self._ranges}
        row_distance = np.zeros(len(binary)) + box.distance(self._ranges, values)
        nearest = np.full(n, np.inf)
        np.minimum.at(nearest, binary, row_distance)
        if self._box and np.isfinite(nearest[nearest > 0]).any() and {*rows.names} >= _PATH:
            lines = self._box.between_rows(rows.intervals(), eligible, self._holds, chosen)
            nearest[lines.binary[np.less_equal(*self._box.part_inside(lines))]] = 0
        meets = np.zeros_like(eligible)
        meets[eligible] = (row_distance == 0) & weigh
        hits, worth = nearest == 0, self.quantity(rows, meets, n)
        return Verdict(hits, 0.0 - nearest, 1.0 * hits, worth, np.empty((n, 0)))

    def _chosen(self, rows: TargetRows) -> Mask:
        """Mark the rows that `when` and `function` pick."""
        chosen = rows.is_last if self._at_end else np.ones(len(rows.binary), dtype=bool)
        return chosen if self._function is None else chosen & self._function(rows)

    def _holds(self, rows: Rows) -> Mask:
        """Mark the rows that meet the kind, and all limits but the numerical ranges."""
        return reduce(np.logical_and, (one.holds(rows) for one in self._clauses), np.array(True))

    def _segments(self, rows: TargetRows) -> tuple[Segments, Mask]:
        """Return all the moments at which an observed system could be seen, and those rows."""
        assert self.system is not None
        chosen = self._chosen(rows)
        eligible = chosen & self._holds(rows)
        parts = [self.system.on_rows(rows, eligible)]
        if self._lasts:
            parts.append(self.system.between_rows(Intervals(rows), eligible, self._holds, chosen))
        return Segments.join(parts), eligible

    def _is_ruled_out(self, rows: TargetRows) -> bool:
        """Say whether no row after the last of these can be a hit."""
        if self._prune is not None and self._prune(rows.view(self._white_dwarf_donors))[-1]:
            return True
        if self._function or not (self._ruled_out and self._ruled_out.holds(rows)[-1]):
            return False
        # A later supernova can still make a hit of an earlier row of the right kind.
        of_kind = parse(self._kind.conditions) if self._awaits_end else None
        return not (of_kind and of_kind.holds(rows.view(self._white_dwarf_donors)).any())


def _may_hide(ranges: Sequence[box.Range]) -> bool:
    """Say whether straight lines can meet all `ranges` between two rows that do not."""
    n_bounds = np.isfinite([(limit.low, limit.high) for limit in ranges]).sum()
    return bool(n_bounds > 1) and all(is_linear(limit.column) for limit in ranges)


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
        self.observed = {one.name: one.system.columns for one in self._targets if one.system}
        self.approach_width = max(map(Approach.width, map(len, self.observed.values())), default=0)
        self.n_bins = max(target.quantity.n_bins for target in self._targets)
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
        return Verdict(*(array[0] for array in self._judge(one_binary(rows), 1)))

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
        return self._judge(whole_histories(rows, binary), n)

    def miss(self) -> Verdict:
        """Return the verdict on a binary that failed."""
        n = len(self)
        wide = np.zeros((n, self.n_bins)), np.full((n, self.approach_width), np.nan)
        return Verdict(np.zeros(n, dtype=bool), np.full(n, -np.inf), np.zeros(n), *wide)

    def is_over(self, rows: Columns) -> bool:
        """Say whether no later row of a binary with these `rows` so far can be a hit."""
        history = one_binary(rows)
        return all(target._is_ruled_out(history) for target in self)

    def is_lost(self, rows: Columns) -> bool:
        """Say whether a binary with these `rows` so far is not `is_wanted`, and never will be."""
        return self.is_over(rows) and not self.is_wanted(self._judge(one_binary(rows), 1, False))

    def is_wanted(self, verdict: Verdict) -> bool:
        """Say whether a `verdict` is a hit, or may be among the nearest to an observed system."""
        return bool(verdict.hits.any() or np.isfinite(verdict.approach[..., :1]).any())

    def _judge(self, rows: TargetRows, n: int, weigh: bool = True) -> Verdict:
        verdicts = [target._judge(rows, n, weigh) for target in self]
        parts = zip(Verdict._fields, zip(*verdicts, strict=True), strict=True)
        return Verdict(
            *(side_by_side(name, [one[:, None] for one in each]) for name, each in parts)
        )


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
