"""How a run is going: a bar on a terminal, and log lines elsewhere."""

import logging
import re
import sys
import time
from collections import Counter
from collections.abc import Iterable

import numpy as np
from tqdm import tqdm

from posydon_sampling.core.report import rate_text
from posydon_sampling.core.result import Result

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30.0


class Progress:
    """Counts binaries, hits and failures, and shows them with the rate and the time left."""

    def __init__(self, label: str, n: int) -> None:
        self.n_done = self.n_hits = self.n_failed = 0
        self._label, self._n = label, n
        self._kinds_of_error: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._rate = "rate to come"
        self._bar: tqdm | None = None
        self._first: tuple[float, int] | None = None
        self._last_line = time.monotonic()

    @property
    def commonest_error(self) -> str:
        """An example of the commonest failure."""
        return "".join(self._examples[kind] for kind, _ in self._kinds_of_error.most_common(1))

    @property
    def seconds_per_binary(self) -> float | None:
        """Wall time since the first `show`, which leaves out loading, per binary finished."""
        if self._first is None or self.n_done == self._first[1]:
            return None
        return (time.monotonic() - self._first[0]) / (self.n_done - self._first[1])

    def count(self, hits: np.ndarray, errors: Iterable[str]) -> None:
        """Add finished binaries: `hits`, shape (k, n_targets), and the error of each failure."""
        self.n_done += len(hits)
        self.n_hits += int(hits.any(axis=1).sum())
        for error in errors:
            self.n_failed += 1
            kind = re.sub(r"[-+.\d]+(e[-+]?\d+)?", "", error)
            self._kinds_of_error[kind] += 1
            self._examples.setdefault(kind, error)

    def estimate(self, *results: Result) -> None:
        """Take the rate of the generations that are finished, for each variant."""
        rates = ", ".join(f"{result.rate:.3g}" for result in results)
        self._rate = f"rates {rates}" if len(results) > 1 else f"rate {rate_text(results[0])}"

    def show(self) -> None:
        """Update the bar, or log a line if one is due."""
        now = time.monotonic()
        self._first = self._first or (now, self.n_done)
        status = (
            f"{self.n_hits:,} hits, {self._rate}, "
            f"{self.n_failed:,} failed ({self.n_failed / self.n_done:.1%})"
        )
        if sys.stderr.isatty() and logger.isEnabledFor(logging.INFO):
            if self._bar is None:
                self._bar = tqdm(
                    desc=self._label, total=self._n, initial=self.n_done, unit="binary", smoothing=0
                )
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(self.n_done - self._bar.n)
        elif now > self._last_line + SECONDS_BETWEEN_LINES and self.seconds_per_binary:
            self._last_line = now
            left = tqdm.format_interval((self._n - self.n_done) * self.seconds_per_binary)
            done = f"{self.n_done:,} of {self._n:,} binaries"
            logger.info("%s: %s, %s, %s left", self._label, done, status, left)

    def close(self) -> None:
        """Finish the bar's line."""
        if self._bar is not None:
            self._bar.close()
