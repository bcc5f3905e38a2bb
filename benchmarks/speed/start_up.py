"""What a user waits for before any work: imports, ``--help``, ``enable`` and compilation."""

from argparse import Namespace

from benchmarks.common import use_standin
from benchmarks.speed.clock import python_seconds, report
from posydon_tracks.commands.demo import DATA

_FIRST_TRACK = f"""
from posydon_tracks import TrackInterpolator
TrackInterpolator.fit({str(DATA / "grid.h5")!r}).predict(15, 10, 50)
"""


def measure(args: Namespace) -> None:
    ini = use_standin(args.data)
    alone = python_seconds("-c", "pass")
    for name in ("tracks", "sampling"):
        ours = python_seconds("-m", f"posydon_{name}", "--help")
        report(f"`posydon-{name} --help`", ours, "Python doing nothing", alone)

    theirs = python_seconds("-c", "from posydon.popsyn.synthetic_population import Population")
    for package, name in [("tracks", "TrackInterpolator"), ("sampling", "sample")]:
        ours = python_seconds("-c", f"from posydon_{package} import {name}")
        report(f"Importing `{name}`", ours, "Importing `Population`", theirs)

    parse = f"from posydon.popsyn import io; io.simprop_kwargs_from_ini({str(ini)!r})"
    theirs = python_seconds("-c", parse)
    for name, *options in [("tracks",), ("sampling", "--target", "DCO")]:
        ours = python_seconds("-m", f"posydon_{name}", "enable", ini, "-o", "out.ini", *options)
        report(f"`posydon-{name} enable`", ours, "POSYDON reading the ini", theirs)

    cold, warm = (python_seconds("-c", _FIRST_TRACK, NUMBA_CACHE_DIR="numba") for _ in range(2))
    report("The first track after installing", cold, "The same, once compiled", warm)
