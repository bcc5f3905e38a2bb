"""One sampler for all the variants of a run."""

from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np

from posydon_sampling.core.record import Draws
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.simulator import summary_outcomes
from posydon_sampling.run.warm_start import PREVIOUS_METALLICITY
from posydon_sampling.targets import Targets


class JointSampler:
    """Draws where any variant hits, and goes on until each variant has met the stop rule.

    Variants hit in much the same places, so one model of them all has more to learn from than
    a model of each.

    Parameters
    ----------
    config : RunConfig
    folders : list of Path
        Where each variant's files lie.
    first_n, **stop_rules
        As for `Sampler`.

    Attributes
    ----------
    variants : list of Sampler
        Each has been told the outcomes of one variant.
    """

    def __init__(
        self, config: RunConfig, folders: list[Path], first_n: int, **stop_rules: Any
    ) -> None:
        with chdir(folders[0] if config.settings.warm_start == PREVIOUS_METALLICITY else "."):
            self.variants = [config.new_sampler(first_n=first_n, **stop_rules) for _ in folders]
        self._joint = config.new_sampler(first_n=first_n) if len(folders) > 1 else None
        self._targets = config.targets

    @property
    def done(self) -> bool:
        """Whether every variant is."""
        return all(sampler.done for sampler in self.variants)

    def ask(self) -> Draws:
        """Return the next generation."""
        return (self._joint or self.variants[0]).ask()

    def tell(self, draws: Draws, summaries: np.ndarray) -> None:
        """Record the outcomes of `draws`, with `summaries` of shape (k, n_variants)."""
        for variant, sampler in enumerate(self.variants):
            sampler.tell(draws, **summary_outcomes(summaries[:, variant]))
        if self._joint is not None:
            self._joint.tell(draws, **pooled_outcomes(summaries, self._targets))


def pooled_outcomes(summaries: np.ndarray, targets: Targets) -> dict[str, Any]:
    """Return each draw's nearest approach in any variant, with the variants as bins of its worth.

    The sampler evens out the relative errors of bins, so a variant with few hits gets its due.
    """
    told = summary_outcomes(summaries)
    failed, hits, worth = told.pop("failed"), told["hits"], told.pop("worth", None)
    nearest = np.where(hits, 1 + told["likelihood"], told["closeness"]).argmax(axis=1)
    draw, target = np.indices(nearest.shape)
    pooled = {name: array[draw, nearest, target] for name, array in told.items()}

    worth = np.zeros((*hits.shape, 1)) if worth is None else worth.copy()
    for column, one in enumerate(targets):
        if not (one.quantity.n_bins or one.system):
            worth[:, :, column, 0] = hits[:, :, column]
    by_target = worth.swapaxes(1, 2).reshape(*nearest.shape, -1)
    return pooled | {"failed": failed.all(axis=1), "worth": by_target}
