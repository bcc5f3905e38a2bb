"""The ask/tell loop over the unit cube that every method and every caller shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from posydon_sampling.core.proposals.adaptive import Adaptive
from posydon_sampling.core.proposals.base import Proposal, SamplingMethod
from posydon_sampling.core.proposals.emulation.coordinates import Features
from posydon_sampling.core.proposals.stroopwafel import Stroopwafel
from posydon_sampling.core.proposals.tuning import SMALLEST_GENERATION
from posydon_sampling.core.record import BLOCK_SIZE, Draws, Record
from posydon_sampling.core.result import Result
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_fraction, require_known, require_whole
from posydon_tracks.common.errors import InputError

METHODS: dict[str, type[SamplingMethod]] = {
    "adaptive": Adaptive,
    "stroopwafel": Stroopwafel,
    "prior": SamplingMethod,
}
DEFAULT_METHOD = "adaptive"
GOALS = ("precision", "hits")
MAX_DIMENSIONS = 32
MAX_DRAWS = 100_000_000
EDGE = 1e-15
EFFECTIVE_HITS_TO_STOP = 100
MOST_PIECES = 1000

# Threads would change the rounding, and with it every later draw.
_one_thread = ThreadpoolController().wrap(limits=1)


@dataclass
class _Generation:
    """One proposal, drawn from in blocks so that the size of an ask changes no draw."""

    number: int
    size: int
    end: int  # How many draws, own and taught, there are when it is over.
    share: float
    proposal: Proposal
    rng: np.random.Generator
    spare: tuple[Floats, Floats] = field(default_factory=lambda: (np.empty(0), np.empty(0)))

    @_one_thread
    def take(self, first: int, count: int) -> Draws:
        index, shares = np.arange(first, first + count), np.full(count, self.share)
        parts = []
        while count:
            if not len(self.spare[1]):
                self.spare = self.proposal(min(self.size, BLOCK_SIZE), self.rng)
            points, ratios = self.spare
            parts.append((points[:count], ratios[:count]))
            self.spare = points[count:], ratios[count:]
            count -= len(parts[-1][1])
        points, ratios = map(np.concatenate, zip(*parts, strict=True))
        number = np.full(len(index), self.number)
        return Draws(index, points.clip(EDGE, 1 - EDGE), shares * ratios, shares, number)


class Sampler:
    """Hands out weighted points of the unit cube, and learns from their outcomes.

    Each generation's proposal and share of the estimate are fixed before it is drawn, and the
    shares sum to `n`. So every weight is final when drawn and the rate is unbiased, whatever was
    learnt. A generation follows from the seed, the arguments and the outcomes told before it: to
    resume, `tell` a fresh sampler the recorded draws of whole generations.

    Parameters
    ----------
    n_dim, n, method, seed, goal, n_optional, stop_hits, stop_error
        As for `sample`. `seed` may also be a sequence of integers.
    n_targets : int
        Columns of `hits`.
    first_n : int, optional
        When extending a finished run: the budget that it was first run with.
    features : callable, optional
        Makes the `Features` in which an observed system's quantities are learnt.
    observed : sequence of int, optional
        The columns of `hits` that are observed systems, which the first draws will hardly hit.
    """

    def __init__(
        self,
        n_dim: int,
        n: int,
        method: str = DEFAULT_METHOD,
        seed: int | Sequence[int] | None = None,
        goal: str = "precision",
        n_optional: int = 0,
        n_targets: int = 1,
        stop_hits: int | None = None,
        stop_error: float | None = None,
        first_n: int | None = None,
        features: Callable[[Floats, Floats], Features] = Features,
        observed: Sequence[int] = (),
    ) -> None:
        require_known(method, METHODS, "sampling method")
        require_known(goal, GOALS, "goal")
        self.n_dim = require_whole(n_dim, "n_dim", 1, MAX_DIMENSIONS)
        self.n = require_whole(n, "The number of draws", 1, MAX_DRAWS)
        self.n_targets = require_whole(n_targets, "n_targets", 1)
        self.first_n = self.n if first_n is None else require_whole(first_n, "first_n", 1, self.n)
        self.stop_hits = None if stop_hits is None else require_whole(stop_hits, "stop_hits", 1)
        self.stop_error = None if stop_error is None else require_fraction(stop_error, "stop_error")
        n_optional = require_whole(n_optional, "n_optional", 0, self.n_dim - 1)
        columns = tuple(require_whole(one, "observed", 0, self.n_targets - 1) for one in observed)
        self.method = METHODS[method](self.n_dim, self.n, n_optional, goal, features, columns)
        try:
            self._entropy = np.random.SeedSequence(seed).entropy
        except (TypeError, ValueError) as error:
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.") from error

        self.n_told = 0
        self._n_asked = 0
        self._n_taught = 0
        self._generation: _Generation | None = None
        count, number = np.empty(0, np.int64), np.empty(0)
        nothing = Draws(count, np.empty((0, self.n_dim)), number, number, count)
        self._own = [Record.of(nothing, self.n_targets, np.empty((0, self.n_targets)))]
        self._taught: list[Record] = []

    @property
    def done(self) -> bool:
        """Whether the budget is spent, or a whole generation has ended with a stop rule met."""
        if self.n_told >= self.n:
            return True
        if self.stop_hits is None and self.stop_error is None:
            return False
        if not self.n_told or self.n_told < self._n_asked or self._left_in_generation():
            return False
        result = self.result()
        targets = [result.target(column) for column in range(self.n_targets)]
        has_hits = self.stop_hits is not None and all(
            target.n_hits >= self.stop_hits for target in targets
        )
        is_precise = self.stop_error is not None and all(
            target.relative_error <= self.stop_error
            and target.ess >= EFFECTIVE_HITS_TO_STOP
            and target.worst_bin_error <= self.stop_error
            for target in targets
        )
        return has_hits or is_precise

    def ask(self, k: int | None = None) -> Draws:
        """Return the next draws. All of a generation must be told before the next one opens.

        Parameters
        ----------
        k : int, optional
            How many; by default, and at most, the rest of the generation.

        Returns
        -------
        Draws
            Its ``points``, (k, n_dim), are to be simulated.
        """
        if self._n_asked >= self.n:
            raise RuntimeError(f"All {self.n} draws have been made.")
        if self._generation is None or not self._left_in_generation():
            self._generation = self._open_generation()
        count = min(self._left_in_generation(), self.n if k is None else require_whole(k, "k", 1))
        draws = self._generation.take(self._n_asked, count)
        self._n_asked += count
        return draws

    def ask_for_tasks(self, number: int, position: int, spent: float) -> Draws:
        """Return a whole generation of a run that tasks divide, from a sampler made for it alone.

        `teach` it the outcomes so far. The other draws of the run are still being evolved.

        Parameters
        ----------
        number : int
            Of the generation.
        position : int
            How many draws the earlier generations have.
        spent : float
            The sum of their shares.
        """
        # Draws still being evolved have taught nothing, so the forecast leaves them out.
        n_pending = position - self._n_taught
        self.first_n = self.n - n_pending
        generation = self._open_generation()
        size = min(generation.size, self.n - position)
        share = self._next_share(size, self._n_taught, spent - n_pending)
        return replace(generation, number=number, share=share).take(position, size)

    def tell(
        self,
        draws: Draws,
        hits: ArrayLike,
        failed: ArrayLike | None = None,
        closeness: ArrayLike | None = None,
        likelihood: ArrayLike | None = None,
        worth: ArrayLike | None = None,
        approach: ArrayLike | None = None,
    ) -> None:
        """Record the outcomes of this run's own `draws`, in any order.

        Parameters
        ----------
        draws : Draws
        hits : (k,) or (k, n_targets) bool
        failed : (k,) bool, optional
            A failed draw is a miss.
        closeness : like `hits`, float, optional
            How near a miss came: larger is nearer, and -inf or NaN is unrelated.
        likelihood : like `hits`, float, optional
            Of each hit, for a posterior.
        worth : like `hits`, or with a last axis of bins, float, optional
            What each hit adds to the quantity aimed at. The draws then even out the relative
            errors of its bins.
        approach : (k, n_targets, width) float, optional
            How each draw came near an observed system, as a target's verdict has it.
        """
        outcomes = hits, failed, closeness, likelihood, worth, approach
        self._own.append(Record.of(draws, self.n_targets, *outcomes))
        if len(self._own) > MOST_PIECES:
            self._own[1:] = [Record.join(self._own[1:])]
        self.n_told += len(draws)
        self._n_asked = max(self._n_asked, self.n_told)

    def teach(
        self,
        draws: Draws,
        hits: ArrayLike,
        failed: ArrayLike | None = None,
        closeness: ArrayLike | None = None,
        likelihood: ArrayLike | None = None,
        worth: ArrayLike | None = None,
        approach: ArrayLike | None = None,
        same_target: bool = True,
    ) -> None:
        """Learn from the draws of another run, which do not enter this run's estimate.

        Parameters
        ----------
        draws, hits, failed, closeness, likelihood, worth, approach
            As for `tell`.
        same_target : bool
            False if the other run had other physics or another metallicity.
        """
        if draws.points.shape[1] != self.n_dim:
            raise InputError(
                f"The run to learn from has {draws.points.shape[1]} dimensions, "
                f"and this one has {self.n_dim}."
            )
        outcomes = hits, failed, closeness, likelihood, worth, approach
        self._taught.append(Record.of(draws, self.n_targets, *outcomes, stale=not same_target))
        self._n_taught += len(draws) if same_target else 0

    def teach_result(self, result: Result, same_target: bool = False) -> None:
        """Learn from an earlier `result`; `same_target` is as for `teach`."""
        if len(result.names) != self.n_targets:
            raise InputError(
                f"The run to learn from has {len(result.names)} targets, "
                f"and this one has {self.n_targets}."
            )
        index = np.arange(result.n)
        draws = Draws(index, result.points, result.weights, result.shares, result.generation)
        amounts = result.target_likelihood, result.target_worth
        self.teach(
            draws, result.target_hits, result.failed, None, *amounts, same_target=same_target
        )

    def _next_share(self, k: int, position: int, spent: float) -> float:
        """Return the share for each of the next `k` draws of the run.

        What is left of the estimate is divided by the forecast efficiency of the later draws,
        and the last draws take all that remains.

        Parameters
        ----------
        k : int
        position : int
            How many draws already have a share, in all the tasks that divide the budget.
        spent : float
            The sum of those shares.
        """
        n_later = max(self.first_n - position - k, 0)
        later = position + k + n_later * (np.arange(64) + 0.5) / 64
        gain = self.method.efficiency(self._known(), np.append(position, later))
        return float((self.first_n - spent) / (k + n_later * gain[1:].mean() / gain[0]))

    @property
    def record(self) -> Record:
        """This run's own draws and their outcomes, by index."""
        if len(self._own) > 1:
            record = Record.join(self._own)
            if (np.diff(record.index) <= 0).any():
                record = record[np.argsort(record.index)]
                if (np.diff(record.index) == 0).any():
                    raise RuntimeError("A draw was told twice.")
            self._own = [record]
        return self._own[0]

    def result(self, names: Sequence[str] | None = None) -> Result:
        """Return the estimate so far, with `names` for the targets.

        It ends before the first draw that is still untold, since those that finish early are no
        fair sample.
        """
        own = self.record
        own = own[: np.count_nonzero(own.index == np.arange(len(own)))]
        return Result(
            own.points,
            own.hits,
            own.weights,
            own.shares,
            own.generation,
            own.failed,
            own.likelihood,
            names,
            own.worth,
        )

    def _known(self) -> Record:
        if not self._taught:
            return self.record
        self._taught = [Record.join(self._taught)]
        return Record.join([*self._taught, self.record])

    def _left_in_generation(self) -> int:
        if self._generation is None:
            return 0
        left = self._generation.end - self._n_asked - self._n_taught
        return max(0, min(left, self.n - self._n_asked))

    @_one_thread
    def _open_generation(self) -> _Generation:
        if self.n_told < self._n_asked:
            raise RuntimeError("Tell the outcome of every draw before the next generation.")
        own, known = self.record, self._known()
        number = int(own.generation[-1]) + 1 if len(own) else 0
        size = min(self.method.generation_size(known), self._draws_to_stop(), self.n - len(own))
        if len(own) < self.first_n:
            size = min(size, self.first_n - len(own))
            share = self._next_share(size, len(own), own.shares.sum())
        else:
            ends = np.array([self.first_n, len(own)], dtype=float)
            before, now = self.method.efficiency(known, ends)
            share = own.shares[self.first_n - 1] * now / before
        rng = np.random.default_rng(
            np.random.SeedSequence(self._entropy, spawn_key=(2**31, number))
        )
        end = len(own) + self._n_taught + size
        return _Generation(number, size, end, share, self.method.fit(known, rng), rng)

    def _draws_to_stop(self) -> int:
        """Estimate how many more draws `stop_hits` needs, so as not to overshoot it by much."""
        own = self.record
        if self.stop_hits is None or not len(own):
            return self.n
        latest = own.hits[own.generation == own.generation[-1]]
        needed = (self.stop_hits - own.hits.sum(axis=0)) * len(latest) / (latest.sum(axis=0) + 1)
        return max(SMALLEST_GENERATION, int(1.1 * needed.max()))
