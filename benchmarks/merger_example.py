"""Run the manual's example of black-hole mergers at three metallicities, and draw its picture.

The stand-in has solar grids only, so the same grids serve for every metallicity.
"""

import contextlib
import os
import re
import shutil
import warnings
from pathlib import Path

from benchmarks.common import ROOT, argument_parser, use_standin
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

PAGE = ROOT / "docs" / "examples" / "merger-rate.md"
PICTURE = ROOT / "docs" / "images" / "mergers.png"
METALLICITIES = (0.01, 0.1, 1.0)


def link_grids(solar: Path, folder: Path) -> None:
    """Make `folder` a data folder with the `solar` grids under the name of each metallicity."""
    for source in solar.rglob("1e+00_Zsun.*"):
        for metallicity in METALLICITIES:
            link = folder / source.relative_to(solar).with_stem(f"{metallicity:.0e}_Zsun")
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.exists():
                link.symlink_to(source.resolve())


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, help="for the run, which goes on if it was stopped")
    parser.add_argument("-o", "--output", type=Path, default=PICTURE)
    args = parser.parse_args()
    ini, output = IniFile.read(use_standin(args.data)), args.output.resolve()
    link_grids(args.data / "standin", args.folder)
    os.environ["PATH_TO_POSYDON_DATA"] = str(args.folder.resolve())
    warnings.simplefilter("ignore")
    settings, *blocks = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text())
    with contextlib.chdir(args.folder):
        ini.write("params.ini")
        exec(settings, {})
        ini = IniFile.read("params.ini")
        ini.set(OPTIONS_SECTION, "metallicities", list(METALLICITIES))
        ini.set(OPTIONS_SECTION, "number_of_binaries", 120 if args.quick else 500)
        ini.write("params.ini")
        Path("mergers.h5").unlink(missing_ok=True)
        exec("\n".join(blocks), {})
        shutil.copy("mergers.png", output)


if __name__ == "__main__":
    main()
