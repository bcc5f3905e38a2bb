"""What all pictures share: colours, labels, axes and files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, atomic_path

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")
GREY = "#8C8C8C"
BAND_OPACITY = 0.15
HEADROOM = 100  # A band that reaches further above the highest value is cut.
FAINTEST_RATE = -12.0

_LABELS = {
    "time": "Age [Myr]",
    "mass": r"Mass [M$_\odot$]",
    "orbital_period": "Period [d]",
    "separation": r"Separation [R$_\odot$]",
    "eccentricity": "Eccentricity",
    "lg_mtransfer_rate": r"log $\dot{M}_\mathrm{transfer}$ [M$_\odot$/yr]",
    "lg_mdot": r"log $|\dot{M}|$ [M$_\odot$/yr]",
    "lg_wind_mdot": r"log $\dot{M}_\mathrm{wind}$ [M$_\odot$/yr]",
    "log_L": r"log $L$ [L$_\odot$]",
    "log_R": r"log $R$ [R$_\odot$]",
    "log_Teff": r"log $T_\mathrm{eff}$ [K]",
    "luminosity": r"$L_\mathrm{X}$ [erg/s]",
    "chirp_mass": r"Chirp mass [M$_\odot$]",
    "total_mass": r"Total mass [M$_\odot$]",
    "gw_frequency": "Gravitational-wave frequency [Hz]",
    "chi_eff": r"$\chi_\mathrm{eff}$",
    "V_sys": "Systemic speed [km/s]",
    "mass_ratio": "Mass ratio",
    "natal_kick_velocity": "Kick [km/s]",
}
LOGARITHMIC = ("orbital_period", "separation", "luminosity")


def label(column: str) -> str:
    """Return the axis label, with its unit, of a history column."""
    if column[:3] in ("S1_", "S2_"):
        quantity = label(column[3:])
        return f"Star {column[1]}: {quantity[0].lower()}{quantity[1:]}"
    role, _, quantity = column.partition("_")
    if column not in _LABELS and quantity in _LABELS:
        text = _LABELS[quantity]
        return (
            text if role == "star" else f"{role[0].upper()}{role[1:]}: {text[0].lower()}{text[1:]}"
        )
    return _LABELS.get(column, column.replace("_", " "))


def with_unit(text: str, unit: str | None) -> str:
    """Return the label of a count, given the ``unit`` in its table's ``attrs``."""
    return f"{text} {unit}".replace("Msun", r"M$_\odot$") if unit else text


def shown(column: str, values: ArrayLike) -> np.ndarray:
    """Return values in the unit of `label`, without those that mean "none"."""
    values = np.asarray(values, dtype=float)
    if column == "time":
        return values / 1e6
    if column == "lg_mtransfer_rate":
        return np.fmax(values, FAINTEST_RATE - 1)
    is_absent = values <= (0 if column in LOGARITHMIC else -90)
    return np.where(is_absent, np.nan, values)


def dress(ax: Axes, side: str, column: str, logarithmic: Sequence[str] = LOGARITHMIC) -> None:
    """Label and scale the ``'x'`` or ``'y'`` axis for a column that has been drawn."""
    ax.set(**{f"{side}label": label(column)})
    if column in logarithmic:
        ax.set(**{f"{side}scale": "log"})
        plain_ticks(getattr(ax, f"{side}axis"))
    elif column == "lg_mtransfer_rate":
        low, high = getattr(ax, f"get_{side}lim")()
        ax.set(**{f"{side}lim": (max(low, FAINTEST_RATE), max(high, FAINTEST_RATE + 2))})
    elif column.endswith("log_Teff") and side == "x":
        ax.xaxis.set_inverted(True)


def shade_scatter(
    ax: Axes, x: np.ndarray, value: np.ndarray, low: np.ndarray, effective: np.ndarray, colour: str
) -> None:
    """Darken a 95% band within one standard deviation of the `effective` binaries behind it."""
    scatter = value / np.sqrt(np.maximum(effective, 1))
    band = np.maximum(value - scatter, low), value + scatter
    ax.fill_between(x, *band, value > 0, color=colour, alpha=BAND_OPACITY, linewidth=0)


def plain_ticks(axis: Axis) -> None:
    """Write the ticks of a logarithmic axis as short numbers, however narrow its range."""
    low, high = sorted(axis.get_view_interval())
    decades = np.log10(high / low)
    if decades < 4.5 and high < 1e6:
        steps = (1,) if decades > 2.2 else (1, 3) if decades > 1.4 else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=steps if decades > 0.6 else range(1, 10)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    return new_figure((5.5, 4)).subplots() if ax is None else ax


def new_figure(size: tuple[float, float]) -> Figure:
    """Return a figure that pyplot shows."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


@contextmanager
def figure_file(path: PathLike, size: tuple[float, float] = (6, 4.4)) -> Iterator[Figure]:
    """Yield a figure that is saved to `path` if the block succeeds."""
    if not Path(path).suffix:
        raise InputError(f"Give the picture {path} an ending, such as .png or .pdf.")
    formats = sorted({*FigureCanvasBase.get_supported_filetypes()} - {"pgf"})  # That needs TeX.
    require_known(Path(path).suffix[1:].lower(), formats, "picture format")
    with atomic_path(path) as partial:
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        figure.savefig(partial, dpi=110)
