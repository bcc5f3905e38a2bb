"""Make a POSYDON ini file importance-sample its population."""

import argparse
import ast
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ini", metavar="PARAMS.ini", help="edited in place unless -o is given")
    parser.add_argument(
        "--target",
        action="append",
        type=parse_target,
        help="XRB, LMXB, HMXB, BeXRB, DCO, BBH, BHNS, BNS, GRB; a distribution such as XLF or "
        "DCO_masses; or a dict as in the ini file; repeat it for several targets",
    )
    parser.add_argument("--method", help="adaptive (default), stroopwafel or prior")
    parser.add_argument("--goal", help="precision (default) or hits")
    parser.add_argument(
        "--warm-start", metavar="POPULATION.h5", help="an earlier run to learn from"
    )
    parser.add_argument("-o", "--output", metavar="OUT.ini", help="write here instead")


def run(args: argparse.Namespace) -> None:
    from posydon_sampling.run.enable import enable_sampling
    from posydon_tracks.common.files import check_output
    from posydon_tracks.ini import IniFile
    from posydon_tracks.ini.missing import warn_of_missing

    ini = IniFile.read(args.ini)
    check_output(args.output or args.ini)
    target = args.target[0] if len(args.target or ()) == 1 else args.target
    given = {key: getattr(args, key) for key in ("method", "goal", "warm_start")}
    enable_sampling(ini, target, **{key: value for key, value in given.items() if value})
    ini.write(args.output or args.ini)
    warn_of_missing(ini)
    print(f"Importance sampling is enabled in {args.output or args.ini}.")


def parse_target(text: str) -> Any:
    """Return the name, dict or list that a ``--target`` gives."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise argparse.ArgumentTypeError(f"{text} is not a dict or list with quoted text") from None
