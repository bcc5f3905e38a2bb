"""A result in words: its figures, and the reasons not to trust them."""

from typing import TYPE_CHECKING

import numpy as np

from posydon_tracks.base.weighted_sum import effective_size

if TYPE_CHECKING:
    from posydon_sampling.draws.result import Result

FEWEST_EFFECTIVE_HITS = 30
LARGEST_WEIGHT_SHARE = 0.05
LARGEST_UNSEEN_SHARE = 0.1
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


def rate_text(result: "Result") -> str:
    """Return the rate with its error, or its upper limit if nothing hit."""
    if result.n_hits:
        return f"{result.rate:.4g} +- {result.rate_error:.2g}"
    return f"< {result.upper_limit:.3g} (95% confidence)"


def _doubts(result: "Result") -> list[str]:
    if result.n_hits == 0:
        return [
            f"No hit in {result.n:,} draws: the rate is below {result.upper_limit:.2g} "
            "(95% confidence)."
        ]
    if result.ess < FEWEST_EFFECTIVE_HITS:
        return [
            f"The hits are worth only {result.ess:.1f} of equal weight, too few to trust the "
            f"error bar; the rate is below {result.upper_limit:.2g} (95% confidence). Draw more."
        ]
    if result.largest_weight_share > LARGEST_WEIGHT_SHARE:
        return [
            f"One hit carries {result.largest_weight_share:.0%} of the rate, so part of the "
            "target is thinly sampled and the error bar may be too small. Draw more."
        ]
    if result.unseen_limit > LARGEST_UNSEEN_SHARE * result.rate:
        return [
            f"A separate channel with a rate of up to {result.unseen_limit:.2g} may have been "
            "missed, which the error bar does not include."
        ]
    if (posterior := effective_size(result.posterior_weights)) < FEWEST_EFFECTIVE_HITS:
        return [f"The posterior rests on only {posterior:.1f} effective hits. Draw more."]
    return []


def _figures(result: "Result") -> list[str]:
    rows = {"hits": f"{result.n_hits:,}", "rate per prior draw": rate_text(result)}
    if result.n_hits:
        rows["effective sample size"] = f"{result.ess:,.0f}"
        rows["largest weight"] = f"{result.largest_weight_share:.2%} of the rate"
    if np.isfinite(result.gain):
        rows["gain over plain sampling"] = (
            f"{result.gain:,.1f}x in variance, {result.hit_gain:,.1f}x in hits"
        )
    return [f"  {label:<26}{text}" for label, text in rows.items()]
