"""Find rare binaries with COSMIC as the simulator, and print their rate and its interval."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target", default="DCO", help="DCO (default), BBH, BHNS, BNS, XRB or LMXB"
    )
    parser.add_argument("-n", type=int, default=40_000, help="binaries to evolve (%(default)s)")
    parser.add_argument("--method", default="adaptive", help="adaptive, stroopwafel or prior")
    parser.add_argument("--seed", type=int, default=1, help="the same seed repeats a run")


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from posydon_sampling.core.report import rate_text
    from posydon_sampling.core.sampler import Sampler
    from posydon_sampling.cosmic_simulator import METALLICITY, CosmicSimulator
    from posydon_tracks.common.checks import require_known

    require_known(args.target, ("DCO", "BBH", "BHNS", "BNS", "XRB", "LMXB"), "demo target")
    sampler = Sampler(3, args.n, args.method, args.seed)
    cosmic = CosmicSimulator(args.target, args.seed)
    print(
        f"Looking for {args.target} among {args.n:,} binaries: POSYDON's default priors, "
        f"COSMIC's physics, Z = {METALLICITY}.",
        flush=True,
    )
    with tqdm(total=args.n, unit=" binaries", disable=None, leave=False) as progress:
        while not sampler.done:
            draws = sampler.ask(500)
            sampler.tell(draws, **cosmic(draws.points))
            progress.update(len(draws))

    result = sampler.result()
    print(result.summary())
    print(
        f"Per Msun of these binaries that is {rate_text(result, per=cosmic.prior.mean_mass)}.\n"
        "The time steps are coarse: this shows the sampler, not a prediction."
    )
