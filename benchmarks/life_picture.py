"""Evolve one binary with POSYDON and the track steps, and draw its life for the manual."""

import contextlib
import tempfile
import warnings
from pathlib import Path

import matplotlib

from benchmarks.common import argument_parser, run_stock_job, use_standin
from posydon_tracks.commands import main as posydon_tracks
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "life.png"
BINARY = (
    "m1,m2,period,e,w1,phi1,theta1,mean_anomaly1,w2,phi2,theta2,mean_anomaly2\n"
    "8.64,6.54,25.9,0,34,3.03,2.26,5.19,614,4.34,2.05,5.5\n"
)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=PICTURE)
    args = parser.parse_args()
    ini, output = IniFile.read(use_standin(args.data)), args.output.resolve()
    warnings.simplefilter("ignore")
    ini.set(OPTIONS_SECTION, "number_of_binaries", 1)
    ini.set(OPTIONS_SECTION, "entropy", 1)
    ini.set(OPTIONS_SECTION, "max_simulation_time", 1e8)
    ini.set(OPTIONS_SECTION, "read_samples_from_file", "binary.csv")
    enable_tracks(ini)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("binary.csv").write_text(BINARY)
        population = run_stock_job(ini, Path(folder))
        matplotlib.rcdefaults()  # importing POSYDON sets its own style
        posydon_tracks(["plot", "life", str(population), "0", "-o", str(output)])


if __name__ == "__main__":
    main()
