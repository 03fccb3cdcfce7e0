"""What peer wait costs: for each loopback request, and with 10,000 idle connections.

One thread is both client and server, and is timed in CPU time, as turns.py describes. That shows
the state that the daemon is in for most of the time, so the hook for Unix sockets has rows of its
own: an isolated CPU keeps it attached.
The daemon's thread for sockets is measured apart, by the scheduler's account.
"""

import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import Daemon
from harness.programs import WORKLOADS

from .idle import CONNECTIONS, open_connections
from .report import Target, print_table
from .turns import Turns

IDLE_TARGET_PERCENT = 0.3
HOOK_ATTACHED = "[daemon]\nisolated-cpus = 4095\n"  # absent, so the daemon keeps all its CPUs
# In this time the daemon notices the traffic, and takes new connections for idle.
BUSY_AFTER_SECONDS = 0.6
IDLE_AFTER_SECONDS = 4


def thread_percent(daemon: Daemon, work: Callable[[], object], seconds: float) -> float:
    """The share of a CPU that the thread for sockets takes while `work` is repeated."""
    tasks = Path(f"/proc/{daemon.pid}/task").iterdir()
    thread = next(task for task in tasks if (task / "comm").read_text() == "sockets\n")

    def cpu_seconds() -> float:
        return int((thread / "schedstat").read_text().split()[0]) / 1e9

    before, start = cpu_seconds(), time.monotonic()
    while time.monotonic() < start + seconds:
        work()
    return 100 * (cpu_seconds() - before) / (time.monotonic() - start)


def measure_requests(kind: str, config: str, seconds: float) -> list[str]:
    shares: list[float] = []
    turns = Turns()
    with subprocess.Popen(
        [WORKLOADS / "requests", kind], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:

        def time_batch() -> float:
            assert process.stdin and process.stdout
            process.stdin.write(b"\n")
            return float(process.stdout.readline())

        @contextmanager
        def watch() -> Iterator[None]:
            with Daemon("--sample-hz", "0", config=config) as daemon:
                thread_percent(daemon, time_batch, BUSY_AFTER_SECONDS / 2)
                shares.append(thread_percent(daemon, time_batch, BUSY_AFTER_SECONDS / 2))
                yield

        turns.take(watch, time_batch, seconds)
    alone_ns = statistics.median(turns.alone_ns)
    return [
        kind + (", Unix hook attached" if config else ""),
        f"{alone_ns:,.0f}",
        f"{turns.share() * alone_ns:,.0f}",
        f"{100 * turns.share():.1f}",
        f"{sum(shares) / len(shares):.2f}",
    ]


def measure_idle(seconds: float) -> float:
    with Daemon() as daemon, ExitStack() as stack:
        open_connections(stack, socket.AF_INET)
        time.sleep(IDLE_AFTER_SECONDS)
        percent = thread_percent(daemon, lambda: time.sleep(1), seconds)
    return percent


def compare(seconds: float) -> list[Target]:
    cases = [("tcp", ""), ("unix", ""), ("connect", "")]
    cases += [("tcp", HOOK_ATTACHED), ("unix", HOOK_ATTACHED)]
    share = seconds / (len(cases) + 1)
    print_table(
        ["ns a request", "alone", "added", "%", "thread, % of a CPU"],
        *(measure_requests(kind, config, share) for kind, config in cases),
    )
    idle = measure_idle(share)
    return [
        Target(
            f"{CONNECTIONS:,} idle connections",
            f"{idle:.2f}% of a CPU",
            f"at most {IDLE_TARGET_PERCENT}%",
            idle <= IDLE_TARGET_PERCENT,
        )
    ]
