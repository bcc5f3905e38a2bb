"""What a track model does, and how well."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.plots.style import COLOURS, DASHES, GREY, axes, dress, plain_ticks, shown

if TYPE_CHECKING:
    from posydon_tracks.interpolation.model.interpolator import TrackInterpolator
    from posydon_tracks.interpolation.tracks.table import Tracks
    from posydon_tracks.interpolation.validation import Validation

MEASURES = {
    "area": "Area error",
    "hr_distance": "Distance in the HR diagram [dex]",
    "overflow_time": "Error of the time in overflow [dex]",
    "transferred_mass": "Error of the transferred mass [dex]",
    "drop_offset": "Offset of the drop in mass / lifetime",
}
_CLASSES = ("stable_MT", "unstable_MT", "no_MT", "initial_MT", "stable_reverse_MT")
_MARKERS = "os^xDv+"
_PIXELS = 120


def plot_prediction(
    model: "TrackInterpolator",
    m1: float,
    m2: float,
    period: float,
    ax: Axes | None = None,
    x: str = "S1_log_Teff",
    y: str = "S1_log_L",
    truth: "Tracks | None" = None,
) -> Axes:
    """Draw a predicted track among the grid tracks that it is made from.

    Parameters
    ----------
    model : TrackInterpolator
    m1, m2, period : float
        In Msun and days.
    ax : Axes, optional
    x, y : str
        Columns. The transfer rate is easiest to read against ``'S1_mass'``.
    truth : Tracks, optional
        One true track, to draw beside it.
    """
    predicted = model.predict(m1, m2, period)
    if len(predicted.values) < 2:
        raise InputError(f"This binary has no track: its class is {predicted.classes[0]}.")
    ax = axes(ax)

    def draw(track: "Tracks", name: str | None, **style: Any) -> None:
        ax.plot(shown(x, track[x]), shown(y, track[y]), label=name, **style)

    for number, neighbour in enumerate(model.neighbours(m1, m2, period)[0]):
        draw(neighbour, None if number else "Grid neighbours", color=GREY, linewidth=0.7, alpha=0.7)
    draw(predicted, "Predicted", color=COLOURS[1], linewidth=2)
    if truth is not None:
        draw(truth, "True", color=COLOURS[0], linestyle="--")
    dress(ax, "x", x)
    dress(ax, "y", y)
    ax.legend(fontsize="small")
    return ax


def plot_classes(
    model: "TrackInterpolator",
    ax: Axes | None = None,
    mass_ratio: float | None = None,
    m2: float | None = None,
) -> Axes:
    """Draw the likeliest class on a slice of the grid, paler where it is less sure.

    Parameters
    ----------
    model : TrackInterpolator
    ax : Axes, optional
    mass_ratio, m2 : float, optional
        Hold one of them fixed, `m2` in Msun. By default, the middle of the grid's own axis.
        A grid with one mass of star 1 is drawn against that of star 2.
    """
    if mass_ratio is not None and m2 is not None:
        raise InputError("A slice has a fixed mass ratio or a fixed m2, not both.")
    nodes = model.grid.initial
    across, initial, near, where = _slice(model, mass_ratio, m2)
    mass, period = (initial[:, axis].reshape(_PIXELS, _PIXELS) for axis in (across, 2))
    probabilities = model.class_probabilities(*initial.T).fillna(0)
    order = list(dict.fromkeys([*_CLASSES, *probabilities.columns]))
    kinds = np.array([order.index(name) % len(COLOURS) for name in probabilities.columns])
    palette = np.array([to_rgb(colour) for colour in COLOURS])
    best = kinds[probabilities.to_numpy().argmax(axis=1)]
    strength = 0.6 * probabilities.max(axis=1).to_numpy()[:, np.newaxis] ** 2

    ax = axes(ax)
    picture = 1 - strength * (1 - palette[best])
    ax.pcolormesh(mass, period, picture.reshape(_PIXELS, _PIXELS, 3), rasterized=True)
    outside = model.space.is_outside(model.space.points(initial)).reshape(mass.shape)
    if outside.any():
        ax.contourf(mass, period, outside, [0.5, 1.5], colors="white", alpha=0.7, hatches=["/"])
    handles = []
    for name, kind in zip(probabilities.columns, kinds, strict=True):
        style: dict[str, Any] = {"marker": _MARKERS[kind], "color": COLOURS[kind], "linestyle": ""}
        ax.plot(*nodes[near & (model.grid.classes == name)].T[[across, 2]], markersize=3.5, **style)
        handles.append(Line2D([], [], label=name.replace("_", " "), **style))
    ax.set_xscale("log")
    plain_ticks(ax.xaxis)
    dress(ax, "x", f"S{across + 1}_mass")
    dress(ax, "y", "orbital_period")
    ax.set_title(f"{where}; paler is less sure, hatched is outside the grid", fontsize="medium")
    ax.legend(handles=handles, title="Grid runs", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _slice(
    model: "TrackInterpolator", mass_ratio: float | None, m2: float | None
) -> tuple[int, np.ndarray, np.ndarray, str]:
    """Return the star along x, each pixel's (M1, M2, P), the nodes to show, and a title."""
    nodes, is_flat = model.grid.initial, np.ptp(model.space.bounds, axis=0) < 1
    across = int(is_flat[0] and not is_flat[1] and mass_ratio is None and m2 is None)
    margins = np.where(is_flat, 1.002, 1.0)  # within the blur of `Space`
    ranges = np.geomspace(nodes.min(axis=0) / margins, nodes.max(axis=0) * margins, _PIXELS)
    mass, period = (axis.ravel() for axis in np.meshgrid(ranges[:, across], ranges[:, 2]))
    if across:
        m1 = np.median(nodes[:, 0])
        initial = np.column_stack([np.full(len(mass), m1), mass, period])
        return across, initial, np.ones(len(nodes), dtype=bool), rf"Star 1 of {m1:.3g} M$_\odot$"

    by_ratio = mass_ratio is not None or (m2 is None and model.space.uses_mass_ratio)
    heights = nodes[:, 1] / nodes[:, 0] if by_ratio else nodes[:, 1]
    height = mass_ratio if by_ratio else m2
    height = np.quantile(heights, 0.6, method="nearest") if height is None else height
    if not heights.min() * 0.99 <= height <= heights.max() * 1.01:
        raise InputError(f"The slice must lie between {heights.min():.3g} and {heights.max():.3g}.")
    initial = np.column_stack([mass, height * (mass if by_ratio else np.ones(len(mass))), period])
    distance = np.abs(np.log(heights / height))
    where = f"Mass ratio {height:.2f}" if by_ratio else rf"Star 2 of {height:.3g} M$_\odot$"
    return across, initial, distance <= distance.min() + 0.03, where


def plot_errors(validation: "Validation", ax: Axes | None = None, measure: str = "area") -> Axes:
    """Draw each method's cumulative distribution of one error over the true tracks.

    Parameters
    ----------
    validation : Validation
    ax : Axes, optional
    measure : str
        A column of ``validation.errors``, or of ``validation.pointwise`` such as ``'S1_mass'``.
        A curve that ends below 1 has tracks on which the method missed the feature.
    """
    areas = [name for name in validation.errors if name.startswith("area_")]
    require_known(measure, [*MEASURES, *areas, *validation.pointwise], "measure")
    pointwise = measure in validation.pointwise
    table = (validation.pointwise if pointwise else validation.errors)[measure].abs()
    ax = axes(ax)
    for number, method in enumerate(validation.predicted):
        errors = np.sort(table.loc[method].dropna().to_numpy())
        style: dict[str, Any] = {
            "color": COLOURS[number],
            "linestyle": DASHES[number % len(DASHES)],
        }
        shares = np.arange(1, len(errors) + 1) / max(len(errors), 1)
        ax.step(errors.clip(1e-12), shares, where="post", label=method.replace("_", " "), **style)
    usual = table[(table > 0) & np.isfinite(table)]
    if len(usual) > 1:
        ax.set(xscale="log", xlim=(max(usual.quantile(0.03), 1e-5) / 2, 2 * usual.quantile(0.995)))
    quantity = measure.removeprefix("area_").replace("_", " ")
    kind = "Relative error" if pointwise else "Area error"
    ax.set_xlabel(MEASURES.get(measure, f"{kind} of {quantity}"))
    ax.set(ylim=(0, 1), ylabel=f"Share of {'rows' if pointwise else 'tracks'} below")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small", loc="lower right")
    return ax
