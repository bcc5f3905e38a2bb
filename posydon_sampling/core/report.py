"""A result in words: its figures, and the reasons not to trust them."""

from typing import TYPE_CHECKING

import numpy as np

from posydon_tracks.common.weighted_sum import FEWEST_EFFECTIVE, effective_size

if TYPE_CHECKING:
    from posydon_sampling.core.result import Result

LARGEST_WEIGHT_SHARE = 0.05
LARGEST_UNSEEN_SHARE = 0.1
MOST_ERRORS_TO_HIGH_END = 5  # Beyond this, the interval is mostly room for an unseen channel.
LARGEST_FAILED_WEIGHT = 0.05


def warnings(result: "Result") -> list[str]:
    """Return the reasons not to trust a result."""
    found = []
    for name in result.names if len(result.names) > 1 else ():
        found += [f"{name}: {doubt}" for doubt in _doubts(result.target(name))]
    if len(result.names) == 1:
        found = _doubts(result)
    if result.failed_weight > LARGEST_FAILED_WEIGHT:
        found.append(
            f"{result.failed_weight:.1%} of the prior failed to evolve. Failures count as "
            "misses, so the rate may be too low."
        )
    return found


def summary(result: "Result") -> str:
    """Return the figures of each target, and the warnings."""
    failures = f"{result.failed.sum():,} failed ({result.failed_weight:.2%} of the prior)"
    lines = [f"{result.n:,} draws; {failures}"]
    for name in result.names:
        if len(result.names) > 1:
            lines.append(f"Target {name}")
        lines += _figures(result.target(name))
    return "\n".join(lines + [f"Warning: {warning}" for warning in result.warnings])


def rate_text(result: "Result", per: float = 1.0) -> str:
    """Return the rate with its interval, or its upper limit if nothing hit, divided by `per`."""
    if not result.n_hits:
        return f"< {result.upper_limit / per:.3g} (95% confidence)"
    low, high = result.rate_interval
    return f"{result.rate / per:.4g} (95%: {low / per:.4g} to {high / per:.4g})"


def effective_text(count: float) -> str:
    """Return on how many effective binaries a number rests."""
    return f"{count:,.{0 if count >= FEWEST_EFFECTIVE else 1}f} effective binaries"


def _doubts(result: "Result") -> list[str]:
    if result.n_hits == 0:
        return [
            f"No hit in {result.n:,} draws: the rate is below {result.upper_limit:.2g} "
            "(95% confidence)."
        ]
    if result.ess < FEWEST_EFFECTIVE:
        return [
            f"The hits are worth {effective_text(result.ess)}, too few for more than the "
            "rate's interval. Draw more."
        ]
    found = []
    if result.largest_weight_share > LARGEST_WEIGHT_SHARE:
        found.append(
            f"One hit carries {result.largest_weight_share:.0%} of the rate, so part of the "
            "target is thinly sampled. Draw more."
        )
    room = result.rate_interval[1] - result.rate
    if room > max(LARGEST_UNSEEN_SHARE * result.rate, MOST_ERRORS_TO_HIGH_END * result.rate_error):
        found.append(
            f"A separate channel may have been missed, and could add up to {room:.2g}. The "
            "interval includes that; rate_error does not."
        )
    if (posterior := effective_size(result.posterior_weights)) < FEWEST_EFFECTIVE:
        found.append(f"The posterior rests on only {effective_text(posterior)}. Draw more.")
    return found


def _figures(result: "Result") -> list[str]:
    rows = {"rate per prior draw": rate_text(result), "hits": f"{result.n_hits:,}"}
    if result.n_hits:
        rows["hits"] += f", worth {effective_text(result.ess)}"
        rows["largest weight"] = f"{result.largest_weight_share:.2%} of the rate"
    if result.worst_bin_error:
        rows["error of the worst bin"] = f"{result.worst_bin_error:.1%}"
    if np.isfinite(result.gain):
        rows["gain over plain sampling"] = (
            f"{result.gain:,.1f}x in variance, {result.hit_gain:,.1f}x in hits"
        )
    return [f"  {label:<26}{text}" for label, text in rows.items()]
