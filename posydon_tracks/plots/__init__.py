"""Pictures of lives, tracks, grids and counts. Each draws on the `ax` it is given."""

from posydon_tracks.plots.census import plot_census
from posydon_tracks.plots.interpolation import plot_classes, plot_errors, plot_prediction
from posydon_tracks.plots.life import plot_hr_diagram, plot_life, plot_time_series
from posydon_tracks.plots.luminosity import plot_luminosity_function

__all__ = [
    "plot_census",
    "plot_classes",
    "plot_errors",
    "plot_hr_diagram",
    "plot_life",
    "plot_luminosity_function",
    "plot_prediction",
    "plot_time_series",
]
