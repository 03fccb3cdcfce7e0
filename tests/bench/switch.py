"""The time added to a context switch between two cgroups.

Two processes on one CPU, each in its own cgroup, pass a byte back and forth, and are timed in 2 ms
batches as turns.py describes. The share that a watcher adds is applied to the run's median time of
a switch. perf stat is started anew for each turn. The others have their hooks taken out and put
back.

perf stat watches the smallest number of cgroups only, which is its cheapest case. Its turns are
spread over the whole run. Cgroups beyond the two are idle. offcputime, from libbpf-tools, is the
usual way to see time off the CPU, and an empty BPF hook is the least that any tool can add.
"""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from harness import Cgroup
from harness.programs import BUILD, WORKLOADS

from .pausing import Toggle, pausable_daemon, pausable_program
from .report import Target, fraction_of_peer, print_table
from .turns import Turns, Watcher
from .watchers import default_hierarchy, start_perf_stat

CGROUP_COUNTS = (10, 1_000, 10_000)
# So that no row rests on one loading of the programs.
DAEMONS_PER_COUNT = 4
FLAT_WITHIN = 1.25
FRACTION_OF_PERF = 10
# The kernel leaves the scheduler's perf hooks on for a second after the last cgroup event closes.
PERF_HOOKS_LINGER_SECONDS = 1.2
PEERS = {"offcputime": "/usr/sbin/offcputime", "empty hook": str(BUILD / "tests/bench/empty-hook")}


@dataclass(frozen=True)
class Cost:
    watcher: str
    cgroups: int
    turns: Turns = field(default_factory=Turns)

    def row(self, switch_ns: float) -> list[str]:
        added, low, high = (
            f"{share * switch_ns:,.0f}" for share in (self.turns.share(), *self.turns.interval())
        )
        count = str(len(self.turns.shares))
        return [self.watcher, f"{self.cgroups:,}", count, added, f"{low} to {high}"]


@contextmanager
def ping_pong(cgroups: Sequence[Cgroup]) -> Iterator[Callable[[], float]]:
    """Yields a function that times one batch. Everything else is kept off the pair's CPU."""
    allowed = os.sched_getaffinity(0)
    cpu = max(allowed)
    with subprocess.Popen(
        [WORKLOADS / "pingpong"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        assert process.stdin and process.stdout
        requests, replies = process.stdin, process.stdout
        for pid, cgroup in zip((process.pid, int(replies.readline())), cgroups):
            os.sched_setaffinity(pid, {cpu})
            cgroup.add(pid)

        def time_batch() -> float:
            requests.write(b"\n")
            return float(replies.readline())

        os.sched_setaffinity(0, allowed - {cpu} or allowed)
        try:
            yield time_batch
        finally:
            os.sched_setaffinity(0, allowed)


def by_pausing(toggle: Toggle) -> Watcher:
    """Pauses a watcher that runs."""

    @contextmanager
    def watch() -> Iterator[None]:
        toggle()
        yield
        toggle()

    toggle()
    return watch


def measure(seconds: float) -> list[Cost]:
    """The costs of perf, offcputime and the empty hook, then perfwatch's at each count."""
    fewest = CGROUP_COUNTS[0]
    perf = Cost("perf stat", fewest)
    costs = [perf]

    with default_hierarchy().private_subtree() as top:
        cgroups = [top.child("ping"), top.child("pong")]
        with ping_pong(cgroups) as time_batch:
            for count in CGROUP_COUNTS:
                cgroups += [top.child(f"idle-{i}") for i in range(len(cgroups), count)]
                perf.turns.take(lambda: start_perf_stat(cgroups[:fewest]), time_batch, seconds / 10)
                time.sleep(PERF_HOOKS_LINGER_SECONDS)
                for name, program in PEERS.items() if count == fewest else ():
                    costs.append(Cost(name, count))
                    with pausable_program(program) as toggle:
                        costs[-1].turns.take(by_pausing(toggle), time_batch, seconds / 10)
                costs.append(Cost("perfwatch", count))
                for _daemon in range(DAEMONS_PER_COUNT):
                    with pausable_daemon() as (_, toggle):
                        length = seconds / 6 / DAEMONS_PER_COUNT
                        costs[-1].turns.take(by_pausing(toggle), time_batch, length)
    return costs


def flatness(few: Cost, many: Cost) -> Target:
    what = f"added time at {many.cgroups:,} cgroups against {few.cgroups:,}"
    target = f"flat, at most {FLAT_WITHIN} times"
    if min(few.turns.share(), many.turns.share()) <= 0:
        return Target(what, "lost in the noise", target, False)
    growth = many.turns.share() / few.turns.share()
    return Target(what, f"{growth:.2f} times", target, growth <= FLAT_WITHIN)


def compare(seconds: float) -> list[Target]:
    costs = measure(seconds)
    perf, ours = costs[0], [cost for cost in costs if cost.watcher == "perfwatch"]
    switch_ns = statistics.median(ns for cost in costs for ns in cost.turns.alone_ns)
    print_table(
        [f"ns added to {switch_ns:,.0f}", "cgroups", "turns", "median", "interval"],
        *(cost.row(switch_ns) for cost in costs),
    )
    return [
        fraction_of_peer(
            f"added time at {cost.cgroups:,} cgroups against perf's",
            cost.turns.share(),
            perf.turns.share(),
            FRACTION_OF_PERF,
        )
        for cost in ours
    ] + [flatness(ours[0], ours[-1])]
