"""What it costs to watch 1,000 cgroups, 100 of them active.

The watcher runs in a cgroup of its own, so its CPU time is the scheduler's nanosecond account of
all its threads and children. Start-up is left out for both. Time that either adds to other tasks'
context switches is the subject of `switch`. Memory is the peak so far: the daemon's one-second
history is full only in a run of --seconds 1300 or more.
"""

import time
from contextlib import ExitStack
from dataclasses import dataclass

from harness import Actor, Cgroup, Daemon, proc

from .report import Target, fraction_of_peer, print_table
from .watchers import default_hierarchy, start_perf_stat

CGROUPS = 1_000
ACTIVE = 100
WARM_UP_SECONDS = 1.5
# perf rests for a second after each reading, so its readings drift and a short span can miss them.
PERF_MIN_SECONDS = 5
MIB = 1 << 20
MEMORY_TARGET = 48 * MIB


@dataclass(frozen=True)
class Usage:
    cpu_ms_per_second: float
    peak_rss_bytes: int  # with its children
    own_rss_bytes: int
    descriptors: int
    child_descriptors: int  # the symbol worker holds the binaries that it sees running

    def row(self, label: str) -> list[str]:
        cpu, rss = f"{self.cpu_ms_per_second:.2f}", f"{self.peak_rss_bytes / MIB:.1f}"
        own = f"{self.own_rss_bytes / MIB:.1f}"
        return [label, cpu, rss, own, f"{self.descriptors:,}", str(self.child_descriptors)]


def observe(pid: int, meter: Cgroup, seconds: float) -> Usage:
    for member in proc.family(pid):
        meter.add(member)
    time.sleep(WARM_UP_SECONDS)

    # Whole seconds, so that the span holds a whole number of the daemon's ticks.
    start, used_before = time.monotonic(), meter.cpu_seconds()
    time.sleep(max(1, round(seconds)))
    used, elapsed = meter.cpu_seconds() - used_before, time.monotonic() - start

    family = proc.family(pid)
    return Usage(
        1000 * used / elapsed,
        sum(map(proc.peak_rss_bytes, family)),
        proc.peak_rss_bytes(pid),
        proc.descriptors(pid),
        sum(map(proc.descriptors, family[1:])),
    )


def observe_perf(cgroups: list[Cgroup], meter: Cgroup, seconds: float) -> Usage:
    with start_perf_stat(cgroups) as perf:
        return observe(perf.pid, meter, max(seconds, PERF_MIN_SECONDS))


def check_that_it_counted(daemon: Daemon, top: Cgroup, active: list[Cgroup]) -> None:
    """A daemon that is cheap because it saw nothing must not pass."""
    rows = daemon.rows(top)
    assert len(rows) > CGROUPS, f"the daemon knows only {len(rows)} of the cgroups"
    assert all(rows[cgroup.path]["metrics"]["cpu_seconds"] for cgroup in active)
    assert daemon.status()["lost_records"] == 0, "the daemon lost records"


def compare(seconds: float) -> list[Target]:
    with default_hierarchy().private_subtree() as top, ExitStack() as actors:
        meter = top.child("watcher")
        with Daemon() as daemon:
            bare = observe(daemon.pid, meter, seconds / 20)

        cgroups = [top.child(f"unit-{i}.service") for i in range(CGROUPS)]
        active = cgroups[::CGROUPS // ACTIVE]
        for cgroup in active:
            actors.enter_context(Actor(cgroup)).begin("pulse", 10 * seconds + 600)

        # perf runs before and after, and its cheaper run counts.
        perf_runs = [observe_perf(cgroups, meter, seconds / 6)]
        with Daemon() as daemon:
            ours = observe(daemon.pid, meter, seconds / 2)
            check_that_it_counted(daemon, top, active)
        perf_runs.append(observe_perf(cgroups, meter, seconds / 6))
    perf = min(perf_runs, key=lambda usage: usage.cpu_ms_per_second)

    print_table(
        ["", "CPU ms a second", "peak RSS MiB", "its own", "descriptors", "of children"],
        perf.row(f"perf stat, {CGROUPS:,} cgroups"),
        ours.row(f"perfwatch, {CGROUPS:,} cgroups"),
        bare.row("perfwatch, none"),
    )
    return [
        fraction_of_peer("CPU against perf's", ours.cpu_ms_per_second, perf.cpu_ms_per_second, 50),
        Target(
            "peak RSS, worker included",
            f"{ours.peak_rss_bytes / MIB:.1f} MiB",
            f"at most {MEMORY_TARGET // MIB} MiB",
            ours.peak_rss_bytes <= MEMORY_TARGET,
        ),
        Target(
            "descriptors",
            str(ours.descriptors),
            f"at most the {bare.descriptors} with no cgroups",
            ours.descriptors <= bare.descriptors,
        ),
    ]
