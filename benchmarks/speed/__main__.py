"""Time every feature through every interface, each beside its peer in the same run."""

import os

from benchmarks.common import ROOT, argument_parser
from benchmarks.speed.clock import HEADER, in_new_process
from benchmarks.speed.parts import PARTS, run_part


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    args = parser.parse_args()
    args.data = args.data.resolve()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PYTHONPATH=str(ROOT))
    for name in args.only:
        print(f"\n## {name}\n\n{HEADER}", flush=True)
        in_new_process(run_part, name, args)


if __name__ == "__main__":
    main()
