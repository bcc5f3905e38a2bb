"""The tables, and how one of them is made."""

import importlib
import io
import logging
import warnings
from argparse import Namespace
from contextlib import redirect_stderr

from benchmarks.common import empty_folder

PARTS = (
    "start_up",
    "models",
    "steps",
    "phases",
    "add",
    "stock",
    "jobs",
    "samplers",
    "targets",
    "observed",
    "driver",
    "analysis",
    "census",
    "rates",
    "variants",
)


def run_part(name: str, args: Namespace) -> None:
    """Print the rows of one module, working in a temporary folder."""
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    # POSYDON prints a traceback for each binary that fails.
    with empty_folder(), redirect_stderr(io.StringIO()):
        importlib.import_module(f"benchmarks.speed.{name}").measure(args)
