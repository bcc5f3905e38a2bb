"""What both programs share: subcommands in, one message and an exit status out."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from posydon_tracks import __version__
from posydon_tracks.common.errors import InputError


def run_program(
    program: str, package: str, commands: Sequence[str], argv: Sequence[str] | None
) -> int:
    """Run one subcommand and return the exit status.

    Each command is a module of `package` with a docstring, `add_arguments(parser)` and
    `run(args)`. It imports what is heavy inside `run`, so that ``--help`` is instant.
    """
    parser = argparse.ArgumentParser(prog=program, description=sys.modules[package].__doc__)
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in commands:
        module = importlib.import_module(f"{package}.{name}")
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    args = parser.parse_args(argv)

    logging.basicConfig(format="%(message)s")
    for logger in ("posydon_tracks", "posydon_sampling"):
        logging.getLogger(logger).setLevel(logging.INFO)
    try:
        args.run(args)
    except (InputError, OSError) as error:
        print(f"{program}: error: {error}", file=sys.stderr)
        return 1
    except MemoryError as error:
        print(f"{program}: error: out of memory. {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return 130
    return 0


def do_without_hdf5_locks() -> None:
    """Let a job open files where locks fail. HDF5 reads this once, when it is first imported."""
    os.environ.setdefault("HDF5_USE_FILE_LOCKING", "FALSE")
