"""Switch a POSYDON ini file to the steps that give every phase a time series."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ini", metavar="PARAMS.ini")
    parser.add_argument("-o", "--output", metavar="OUT.ini", help="default: edit in place")
    parser.add_argument(
        "--end-state",
        choices=("track", "posydon"),
        help="where a grid phase ends: on its track (the default, unless the file says otherwise), "
        "or where POSYDON's interpolator puts it, which keeps every stock fate",
    )
    parser.add_argument(
        "--detached-rows",
        type=int,
        metavar="N",
        help="add N evenly spaced rows to each detached phase; no analysis needs them",
    )


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.common.files import check_output
    from posydon_tracks.ini import IniFile
    from posydon_tracks.ini.enable import enable_tracks, log_what_is_enabled
    from posydon_tracks.ini.missing import warn_of_missing
    from posydon_tracks.ini.mistakes import check_ini

    ini = IniFile.read(args.ini)
    check_output(args.output or args.ini)
    enable_tracks(ini, args.detached_rows, args.end_state)
    check_ini(ini)
    ini.write(args.output or args.ini)
    log_what_is_enabled(ini)
    warn_of_missing(ini)
    print(f"Wrote {args.output or args.ini}")
