"""The search for an observed system, with a simulator that costs next to nothing."""

from argparse import Namespace
from functools import partial

from benchmarks.common import cpu_seconds
from benchmarks.kicked_toy import search
from benchmarks.mock_systems import effective_hits
from benchmarks.speed.clock import note, report


def measure(args: Namespace) -> None:
    for n in (200,) if args.quick else (1000, 10_000):
        (ours, emulated), (theirs, ranked) = (
            cpu_seconds(partial(search, n, 0, emulate)) for emulate in (True, False)
        )
        report(f"An observed system, {n:,} draws", ours, "Following near misses alone", theirs)
        counts = f"{effective_hits(emulated):.0f}, against {effective_hits(ranked):.0f}"
        note(f"Effective hits in those {n:,}", counts)
