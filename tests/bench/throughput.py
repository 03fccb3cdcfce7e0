"""What redis-server and nginx lose at full load with the daemon on its default settings.

A server at full load does as many requests as its CPU has time for, so this measures its CPU time
for each. Three things keep the noise down:

- The client, tests/bench/rounds.c, shares the server's CPU, and neither preempts the other. So the
  server finds 32 requests at each wake-up, however fast the machine is.
- A virtual machine's speed drifts by tens of percent. Every few milliseconds the server's time is
  divided by that of a reference on the same CPU. The daemon does not slow the reference, which is
  a median of runs so short that few meet a sample.
- Each turn with the daemon is compared with the turns before and after it.

A turn begins once the daemon has started up and read the server's symbols. The daemon and its
worker run on another CPU, and their time is added as if it had been taken from the server's.
"""

import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness import Cgroup, Daemon, proc, wait_for
from harness.programs import BUILD

from .report import Target, print_table
from .servers import nginx_server, redis_server
from .watchers import default_hierarchy

WARM_UP_SECONDS = 2.0
TURN_SECONDS = 1.0  # one tick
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


@dataclass
class Result:
    alone: list[Turn] = field(default_factory=list)
    slower_percent: list[float] = field(default_factory=list)
    daemon_percent: list[float] = field(default_factory=list)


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
            times, costs = [], []
            end = time.monotonic() + seconds
            while time.monotonic() < end:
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


def family_cpu_seconds(daemon: Daemon) -> float:
    return sum(map(proc.cpu_seconds, proc.family(daemon.pid)))


def measure(take_turn: Callable[[float], Turn], seconds: float) -> Result:
    take_turn(WARM_UP_SECONDS)
    result = Result([take_turn(TURN_SECONDS)])
    end = time.monotonic() + seconds
    while time.monotonic() < end or len(result.slower_percent) < 3:
        with Daemon() as daemon:
            take_turn(WARM_UP_SECONDS)
            before = family_cpu_seconds(daemon)
            watched = take_turn(TURN_SECONDS)
            result.daemon_percent.append(100 * (family_cpu_seconds(daemon) - before) / TURN_SECONDS)
        result.alone.append(take_turn(TURN_SECONDS))
        alone = statistics.fmean(turn.cost for turn in result.alone[-2:])
        result.slower_percent.append(100 * (1 - alone / watched.cost))
    return result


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
            parts = result.slower_percent, result.daemon_percent
            lost = [slower + daemon for slower, daemon in zip(*parts)]
            figures = ["{:.2f}% ± {:.2f}".format(*interval(each)) for each in (*parts, lost)]
            request_us = statistics.median(turn.request_ns for turn in result.alone) / 1000
            rows.append([name, f"{request_us:.1f}", str(len(lost)), *figures])
            target = f"under {TARGET_PERCENT:g}%, with the whole interval"
            met = sum(interval(lost)) < TARGET_PERCENT
            targets.append(Target(f"throughput that {name} loses", figures[-1], target, met))
    titles = ["us a request", "turns", "in the server", "in the daemon", "lost"]
    print_table(["± 2 standard errors", *titles], *rows)
    return targets
