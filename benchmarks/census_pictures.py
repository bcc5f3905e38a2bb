"""Run the examples of the census on larger populations, and draw their pictures for the manual."""

import contextlib
import re
import tempfile
import warnings
from pathlib import Path

import matplotlib

from benchmarks.common import ROOT, argument_parser, use_standin
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

SIZES = {"starburst": 1000, "galaxy": 2000}
FILE = "1e+00_Zsun_population.h5"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("example", choices=SIZES)
    parser.add_argument("--keep", type=Path, help="folder that keeps the population for next time")
    args = parser.parse_args()
    ini = IniFile.read(use_standin(args.data))
    ini.set(OPTIONS_SECTION, "number_of_binaries", 20 if args.quick else SIZES[args.example])
    ini.set(OPTIONS_SECTION, "entropy", 1)
    page = (ROOT / "docs" / "examples" / f"{args.example}.md").read_text()
    evolve, count = re.findall(r"(?ms)^```python\n(.*?)^```", page)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(args.keep or folder):
        if not Path(FILE).exists():
            ini.write("params.ini")
            exec(evolve, {})
        matplotlib.rcdefaults()  # importing POSYDON sets its own style
        exec(count, names := {"paths": [FILE]})
    print(names["table"].to_string())
    ax = names["ax"]
    ax.set_title("Stand-in grids: no astrophysical result", fontsize="small", loc="right")
    if not args.quick:
        ax.figure.savefig(ROOT / "docs" / "images" / f"{args.example}.png", dpi=120)


if __name__ == "__main__":
    main()
