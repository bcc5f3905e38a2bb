"""`sample`: importance sampling of any function on the unit cube."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from typing import Any

from posydon_sampling.core.proposals.stroopwafel import Stroopwafel
from posydon_sampling.core.record import OUTCOMES
from posydon_sampling.core.result import Result
from posydon_sampling.core.sampler import DEFAULT_METHOD, Sampler
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_known, require_whole
from posydon_tracks.common.errors import InputError

logger = logging.getLogger(__name__)


def sample(
    is_hit: Callable[[Floats], Any],
    n_dim: int,
    n: int,
    seed: int | None = None,
    *,
    method: str = DEFAULT_METHOD,
    goal: str = "precision",
    stop_hits: int | None = None,
    stop_error: float | None = None,
    n_optional: int = 0,
    names: Sequence[str] | None = None,
    start_from: Result | None = None,
    paper_weights: bool = False,
    batch_size: int = 10_000,
) -> Result:
    """Estimate which share of the unit cube is a hit, and draw many hits.

    Parameters
    ----------
    is_hit : callable
        Maps points, shape (k, n_dim), to k booleans; it may be random. It can instead return a
        dict or an object with `hits` and any of `failed` (k booleans), `closeness` (k floats,
        larger for a nearer miss), `likelihood` (k floats, for a posterior) and `worth` (k floats,
        or (k, n_bins): what a hit adds to the sum, or to each bin, whose relative error is to be
        small). With `names`, all but `failed` have a second axis of length n_targets.
    n_dim : int
        Dimensions of the cube.
    n : int
        Points to try, at most.
    seed : int, optional
        The same seed gives the same run.
    method : {'adaptive', 'stroopwafel', 'prior'}
    goal : {'precision', 'hits'}
        What the adaptive method favours: a small error on the rate, or many hits.
    stop_hits : int, optional
        Stop once every target has this many hits.
    stop_error : float, optional
        Stop once every target's 95% interval lies within 1.96 times this share of its rate,
        and `Result.worst_bin_error` is no larger.
    n_optional : int
        The last `n_optional` dimensions, such as kicks, are steered only where that pays.
    names : sequence of str, optional
        Names of the targets, if there are several.
    start_from : Result
        An earlier run of a similar problem to learn from. It does not enter the estimate.
    paper_weights : bool
        With ``method='stroopwafel'``: the paper's refinement and weights, which are biased low.
    batch_size : int
        The most points that `is_hit` gets at once. It changes no draw.

    Returns
    -------
    Result
    """
    if not callable(is_hit):
        raise InputError(f"is_hit must be a function of the points, not {is_hit!r}.")
    if names is not None and (isinstance(names, str) or len(set(names)) != len(names)):
        raise InputError(f"names must be a list of different names, one per target, not {names!r}.")
    batch_size = require_whole(batch_size, "batch_size", 1)
    n_targets = 1 if names is None else len(names)
    sampler = Sampler(n_dim, n, method, seed, goal, n_optional, n_targets, stop_hits, stop_error)
    if paper_weights:
        if not isinstance(sampler.method, Stroopwafel) or start_from is not None:
            raise InputError("paper_weights needs method='stroopwafel', and no start_from.")
        sampler.method = paper = dataclasses.replace(sampler.method, defensive=0.0)
    if start_from is not None:
        if not isinstance(start_from, Result):
            raise InputError(f"start_from must be the Result of a run, not {start_from!r}.")
        sampler.teach_result(start_from)

    while not sampler.done:
        draws = sampler.ask(batch_size)
        sampler.tell(draws, **_outcomes(is_hit(draws.points.copy())))

    if paper_weights:
        own = sampler.record
        weights = paper.paper_weights(own)
        result = Result(
            own.points, own.hits, weights, None, None, own.failed, own.likelihood, names, own.worth
        )
    else:
        result = sampler.result(names)
    for warning in result.warnings:
        logger.warning(warning)
    return result


def _outcomes(answer: Any) -> dict[str, Any]:
    """Return what `is_hit` answered as the arguments of `Sampler.tell`."""
    if isinstance(answer, dict):
        for key in answer:
            require_known(key, OUTCOMES, "key in what is_hit returns")
        outcomes = answer
    elif hasattr(answer, "hits"):
        outcomes = {name: getattr(answer, name, None) for name in OUTCOMES}
    else:
        outcomes = {"hits": answer}
    if outcomes.get("hits") is None:
        raise InputError("is_hit returned no hits: it must give one True or False per point.")
    return outcomes
