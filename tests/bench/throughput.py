"""What redis-server and nginx lose at full load with the daemon on its default settings.

A server at full load does as many requests as its CPU has time for, so this measures its CPU time
for each. Three things keep the noise down:

- The client, tests/bench/rounds.c, shares the server's CPU, and neither preempts the other. So the
  server finds 32 requests at each wake-up, however fast the machine is.
- A virtual machine's speed drifts by tens of percent. Every few milliseconds the server's time is
  divided by that of a reference on the same CPU. The daemon does not slow the reference, which is
  a median of runs so short that few meet a sample.
- The daemon's hooks are taken out of the kernel and put back several times a second, by
  tests/bench/pause-hooks.c. Each turn with them is compared with the turns before and after it.

The same is first done with the hooks out in all turns, which must show no loss. The daemon and its
worker run on another CPU. Their time, from a span in which nothing is paused, is added as if it had
been taken from the server's.

The daemon's clock runs on in a pause, so what it does each second falls into the turns with hooks,
and the hook for Unix sockets is attached in more than its share of those. That overstates the loss
a little.
"""

import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Cgroup, proc, wait_for
from harness.programs import BUILD

from .pausing import pausable_daemon
from .report import Target, print_table
from .servers import nginx_server, redis_server
from .watchers import default_hierarchy

# The first query waits for the daemon's start, which keeps the hook for Unix sockets in for 10 s.
WARM_UP_SECONDS = 11
TURN_SECONDS = 0.05
TURNS_IN_A_GROUP = 10
TARGET_PERCENT = 1.0

# How to start it, how many processes it has, and a request.
SERVERS = {
    "redis": (redis_server, 1, "*3\r\n$3\r\nSET\r\n$3\r\nkey\r\n$3\r\nxxx\r\n"),
    "nginx": (nginx_server, 2, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
}


@dataclass(frozen=True)
class Turn:
    request_ns: float
    cost: float  # of a request, in runs of the reference


@dataclass(frozen=True)
class Result:
    """The lists are in percent."""

    request_ns: float
    control: list[float]
    slower: list[float]
    daemon: list[float]


@contextmanager
def loading(server: int, port: int, request: str) -> Iterator[Callable[[float], Turn]]:
    """Yields a function that keeps the server busy for some seconds."""
    allowed = os.sched_getaffinity(0)
    cpu = max(allowed)
    command = [str(BUILD / "tests/bench/rounds"), str(port), str(server), request]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as client:
        assert client.stdin and client.stdout
        orders, figures = client.stdin, client.stdout
        for pid in (server, client.pid):
            os.sched_setaffinity(pid, {cpu})
            os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))

        def take_turn(seconds: float) -> Turn:
            times: list[float] = []
            costs: list[float] = []
            end = time.monotonic() + seconds
            while time.monotonic() < end or not times:
                orders.write(b"\n")
                request_ns, reference_ns = map(float, figures.read(100).split())
                times.append(request_ns)
                costs.append(request_ns / reference_ns)
            return Turn(statistics.fmean(times), statistics.fmean(costs))

        os.sched_setaffinity(0, allowed - {cpu} or allowed)
        try:
            yield take_turn
        finally:
            os.sched_setaffinity(0, allowed)


def compare_turns(
    take_turn: Callable[[float], Turn], toggle: Callable[[], None], seconds: float
) -> list[float]:
    """How much slower every other turn is, in percent. Neighbours share a turn and so their errors,
    which makes the spread of single ones say little. So each figure is the mean of a group."""

    def cost_after_toggle() -> float:
        toggle()
        take_turn(0.001)  # the toggle has emptied the caches
        return take_turn(TURN_SECONDS).cost

    groups: list[float] = []
    end, before = time.monotonic() + seconds, take_turn(TURN_SECONDS).cost
    while time.monotonic() < end or len(groups) < 3:
        losses = []
        for _ in range(TURNS_IN_A_GROUP):
            watched, after = cost_after_toggle(), cost_after_toggle()
            losses.append(100 * (math.log(watched) - math.log(before * after) / 2))
            before = after
        groups.append(statistics.fmean(losses))
    return groups


def measure(take_turn: Callable[[float], Turn], seconds: float) -> Result:
    with pausable_daemon() as (daemon, toggle):
        request_ns = take_turn(WARM_UP_SECONDS).request_ns
        daemon_percent = []
        for _ in range(max(3, round(seconds / 5))):
            before, start = proc.family_cpu_seconds(daemon.pid), time.monotonic()
            take_turn(1)
            used = proc.family_cpu_seconds(daemon.pid) - before
            daemon_percent.append(100 * used / (time.monotonic() - start))
        toggle()
        control = compare_turns(take_turn, lambda: None, seconds / 5)
        slower = compare_turns(take_turn, toggle, seconds * 3 / 5)
    return Result(request_ns, control, slower, daemon_percent)


def serve_and_measure(name: str, cgroup: Cgroup, seconds: float) -> Result:
    start, processes, request = SERVERS[name]
    with tempfile.TemporaryDirectory() as folder, start(cgroup, Path(folder)) as port:
        members = cgroup.procs_files[0].read_text
        wait_for(lambda: len(members().split()) == processes, "the server's worker")
        server = next(pid for pid in map(int, members().split()) if proc.family(pid) == [pid])
        with loading(server, port, request) as take_turn:
            return measure(take_turn, seconds)


def interval(percents: list[float]) -> tuple[float, float]:
    """The mean, and two standard errors."""
    return statistics.fmean(percents), 2 * statistics.stdev(percents) / math.sqrt(len(percents))


def compare(seconds: float) -> list[Target]:
    rows, targets = [], []
    with default_hierarchy().private_subtree() as top:
        for name in SERVERS:
            result = serve_and_measure(name, top.child(name), seconds / len(SERVERS))
            control, slower, daemon = map(interval, (result.control, result.slower, result.daemon))
            lost = slower[0] + daemon[0], math.hypot(slower[1], daemon[1])
            figures = ["{:.2f}% ± {:.2f}".format(*each) for each in (control, slower, daemon, lost)]
            turns = TURNS_IN_A_GROUP * len(result.slower)
            rows.append([name, f"{result.request_ns / 1000:.1f}", str(turns), *figures])
            target = f"under {TARGET_PERCENT:g}%, with the whole interval"
            met = sum(lost) < TARGET_PERCENT
            targets.append(Target(f"throughput that {name} loses", figures[-1], target, met))
    titles = ["us a request", "turns", "control", "in the server", "in the daemon", "lost"]
    print_table(["± 2 standard errors", *titles], *rows)
    return targets
