"""Whole time series through POSYDON's MESA grids."""

from collections.abc import Sequence

from posydon_tracks.common.command_line import run_program

COMMANDS = ("demo", "enable", "add", "fit", "predict", "validate", "census", "xlf", "plot")


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``posydon-tracks`` and return its exit status."""
    return run_program("posydon-tracks", __name__, COMMANDS, argv)
