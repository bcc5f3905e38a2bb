"""Rare binaries by adaptive importance sampling."""

from collections.abc import Sequence

from posydon_tracks.common.command_line import run_program

COMMANDS = ("demo", "enable", "run", "report", "compare", "replay")


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``posydon-sampling`` and return its exit status."""
    return run_program("posydon-sampling", __name__, COMMANDS, argv)
