"""Measures what a watcher adds to some work, when that is less than a machine drifts in a second.

The work is timed in many short turns with and without the watcher. A turn's time is that of its
quickest batch, since disturbance only ever adds time. Each turn with the watcher is divided by the
turns before and after it, and the result is the median of those ratios.
"""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

BATCHES_PER_TURN = 8
TURNS_MIN = 5

Watcher = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class Turns:
    alone_ns: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)  # of that time, added in each turn

    def take(self, watch: Watcher, time_batch: Callable[[], float], seconds: float) -> None:
        def take_turn() -> float:
            return min(time_batch() for _ in range(BATCHES_PER_TURN))

        deadline, before = time.monotonic() + seconds, take_turn()
        while len(self.shares) < TURNS_MIN or time.monotonic() < deadline:
            with watch():
                watched = take_turn()
            after = take_turn()
            self.shares.append(watched / math.sqrt(before * after) - 1)
            self.alone_ns.append(after)
            before = after

    def share(self) -> float:
        return statistics.median(self.shares)

    def interval(self) -> tuple[float, float]:
        """It holds the true median 19 times in 20."""
        shares = sorted(self.shares)
        rank = max(0, math.floor(len(shares) / 2 - math.sqrt(len(shares))))
        return shares[rank], shares[-1 - rank]
