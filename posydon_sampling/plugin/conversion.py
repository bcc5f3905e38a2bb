"""Binaries as POSYDON's history and oneline rows, without a DataFrame for each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from posydon.binary_evol.binarystar import BINARYPROPERTIES, BinaryStar
from posydon.binary_evol.singlestar import STARPROPERTIES
from posydon.popsyn.binarypopulation import HISTORY_MIN_ITEMSIZE, ONELINE_MIN_ITEMSIZE

from posydon_tracks.common.errors import InputError

TEXT_WIDTHS = HISTORY_MIN_ITEMSIZE | ONELINE_MIN_ITEMSIZE
_VECTORS = {"V_sys": "V_sys", "nearest_neighbour_distance": "NN_dist"}


class _Column(NamedTuple):
    name: str
    owner: str | None  # 'star_1', 'star_2', or None for the binary
    attribute: str
    axis: int | None = None
    is_text: bool = False

    def read(self, binary: BinaryStar) -> Any:
        return getattr(getattr(binary, self.owner) if self.owner else binary, self.attribute, None)


class Converter:
    """Gives the tables of `BinaryStar.to_df` and `to_oneline_df` as structured arrays.

    Parameters
    ----------
    options : dict
        The keyword arguments of a `BinaryPopulation`, which select the columns.
    """

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._history = _history_columns(options, BINARYPROPERTIES, None, "")
        self._scalars: list[_Column] = []
        for star in (1, 2):
            if options.get(f"include_S{star}", True):
                chosen = options.get(f"S{star}_kwargs", {})
                owner, prefix = f"star_{star}", f"S{star}_"
                properties = [name for name in STARPROPERTIES if name != "profile"]
                self._history += _history_columns(chosen, properties, owner, prefix)
                self._scalars += _scalar_columns(chosen, owner, prefix)
        self._scalars += _scalar_columns(options, None, "")

    def rows(self, binary: BinaryStar, ends_only: bool) -> dict[str, list[Any]]:
        """Return a binary's history by column: all of it, or its first and last row."""
        lists = [column.read(binary) for column in self._history]
        n_rows = max([len(binary.event_history), *(len(values or ()) for values in lists)])
        rows = {}
        for column, values in zip(self._history, lists, strict=True):
            if values is None and binary.event != "FAILED":
                raise InputError(f"The ini file selects {column.name}, which no step fills.")
            values = list(values or ())
            if column.axis is not None:
                values = [vector[column.axis] for vector in values]
            filler = "" if column.is_text and column.owner is None else None
            values += [filler] * (n_rows - len(values))
            rows[column.name] = [values[0], values[-1]] if ends_only else values
        # Wall-clock times would differ between two runs of the same seed.
        if "step_times" in rows:
            rows["step_times"] = [None] * len(rows["step_times"])
        return rows

    def oneline(self, binary: BinaryStar, rows: Mapping[str, list[Any]]) -> dict[str, Any]:
        """Return a binary's oneline row, given its `rows`."""
        return {
            **{f"{name}_i": values[0] for name, values in rows.items()},
            **{f"{name}_f": values[-1] for name, values in rows.items()},
            **{column.name: column.read(binary) for column in self._scalars},
            "FAILED": int(hasattr(binary, "traceback")),
            "WARNING": int(hasattr(binary, "warnings")),
        }

    def tables(
        self, onelines: Sequence[Mapping[str, Any]], histories: Sequence[Mapping[str, list[Any]]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Join the results of `oneline` and of `rows` into two structured arrays."""
        text = {c.name + end for c in self._history if c.is_text for end in ("", "_i", "_f")}
        text |= TEXT_WIDTHS.keys()
        oneline = {name: [row[name] for row in onelines] for name in onelines[0]}
        history = {name: [v for rows in histories for v in rows[name]] for name in histories[0]}
        return _structured(oneline, text), _structured(history, text)


def _history_columns(
    chosen: Mapping[str, Any], properties: Sequence[str], owner: str | None, prefix: str
) -> list[_Column]:
    extra = dict(chosen.get("extra_columns", {}))
    names = chosen.get("only_select_columns")
    if not names:
        ignored = {name.removesuffix("_history") for name in chosen.get("ignore_columns", ())}
        names = [name for name in properties if name not in ignored]
        extra = {name: kind for name, kind in extra.items() if name not in ignored}
    if "profile" in names:
        raise InputError("A population file cannot hold the column 'profile'; unselect it.")
    return [
        *(
            _Column(prefix + name, owner, f"{name}_history", None, prefix + name in TEXT_WIDTHS)
            for name in names
            if name not in _VECTORS
        ),
        *(
            _Column(prefix + name, owner, name, None, kind in ("string", "str"))
            for name, kind in extra.items()
        ),
        *(
            _Column(f"{stem}_{letter}", owner, f"{name}_history", axis)
            for name, stem in _VECTORS.items()
            if name in names
            for axis, letter in enumerate("xyz")
        ),
    ]


def _scalar_columns(chosen: Mapping[str, Any], owner: str | None, prefix: str) -> list[_Column]:
    return [_Column(prefix + name, owner, name) for name in chosen.get("scalar_names", ())]


def _structured(columns: Mapping[str, list[Any]], text: set[str]) -> np.ndarray:
    arrays = [_array(name, values, name in text) for name, values in columns.items()]
    return np.asarray(np.rec.fromarrays(arrays, names=list(columns)))  # type: ignore[call-overload]


def _array(name: str, values: list[Any], is_text: bool) -> np.ndarray:
    """Return text as bytes with pandas' 'nan' for none, and numbers as floats, flags aside."""
    kinds = set(map(type, values))
    if is_text or any(issubclass(kind, str) for kind in kinds):
        return np.array([b"nan" if value is None else str(value).encode() for value in values])
    if kinds <= {bool, np.bool_} or name in ("FAILED", "WARNING"):
        return np.array(values)
    try:
        return np.array(values, dtype=float).reshape(len(values))
    except (TypeError, ValueError):
        raise InputError(f"The ini file selects {name}, which is not a number or text.") from None
