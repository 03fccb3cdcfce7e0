"""What redis-server and nginx lose at full load with the daemon on its default settings.

The server has one CPU and its client another, and the load never pauses. The daemon is started and
stopped in turns. Each turn with it is compared with the mean of the turns before and after, which
cancels slow drift, and is timed only once the daemon has started up and read the server's symbols.
Throughput is the server's own count of requests.
"""

import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from harness import Cgroup, Daemon
from harness.http import connect, request

from .report import Target, print_table
from .servers import locate, nginx_server, redis_server
from .watchers import default_hierarchy

WARM_UP_SECONDS = 1.0
TURN_SECONDS = 1.0
TARGET_PERCENT = 1.0

RequestCount = Callable[[], int]


@contextmanager
def loading(server: Cgroup, program: str, *arguments: object) -> Iterator[None]:
    cpus = sorted(os.sched_getaffinity(0))
    for pid in server.procs_files[0].read_text().split():
        os.sched_setaffinity(int(pid), {cpus[-1]})
    command = ["taskset", "--cpu-list", str(cpus[0]), locate(program), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as client:
        try:
            yield
        finally:
            client.kill()


@contextmanager
def redis(cgroup: Cgroup, folder: Path) -> Iterator[RequestCount]:
    def count() -> int:
        with connect(port) as server:
            server.sendall(b"INFO stats\r\n")
            return int(re.findall(rb"total_commands_processed:(\d+)", server.recv(65536))[0])

    with redis_server(cgroup, folder) as port:
        load = ["-h", "127.0.0.1", "-p", port, "-q", "-n", 2_000_000_000, "-t", "set"]
        with loading(cgroup, "redis-benchmark", *load):
            yield count


@contextmanager
def nginx(cgroup: Cgroup, folder: Path) -> Iterator[RequestCount]:
    with nginx_server(cgroup, folder) as port:
        request(port, "/status")  # its worker is there once it answers
        with loading(cgroup, "wrk", "-t1", "-c32", "-d1h", f"http://127.0.0.1:{port}/"):
            yield lambda: int(request(port, "/status").text.splitlines()[2].split()[2])


def rate(count: RequestCount) -> float:
    before, start = count(), time.perf_counter()
    time.sleep(TURN_SECONDS)
    return (count() - before) / (time.perf_counter() - start)


def losses_percent(count: RequestCount, seconds: float) -> tuple[float, list[float]]:
    alone, losses = [rate(count)], list[float]()
    end = time.monotonic() + seconds
    while time.monotonic() < end or len(losses) < 3:
        with Daemon():
            time.sleep(WARM_UP_SECONDS)
            watched = rate(count)
        alone.append(rate(count))
        losses.append(100 * (1 - watched / statistics.mean(alone[-2:])))
    return statistics.median(alone), losses


def compare(seconds: float) -> list[Target]:
    servers: list[Callable[[Cgroup, Path], AbstractContextManager[RequestCount]]] = [redis, nginx]
    rows, targets = [], []
    with default_hierarchy().private_subtree() as top:
        for server in servers:
            name = server.__name__
            with tempfile.TemporaryDirectory() as folder:
                with server(top.child(name), Path(folder)) as count:
                    alone, losses = losses_percent(count, seconds / len(servers))
            mean = statistics.mean(losses)
            margin = 2 * statistics.stdev(losses) / math.sqrt(len(losses))
            figure = f"{mean:.1f}% ± {margin:.1f}"
            rows.append([name, f"{alone:,.0f}", str(len(losses)), figure])
            target = f"under {TARGET_PERCENT:g}%, with the whole interval"
            met = mean + margin < TARGET_PERCENT
            targets.append(Target(f"throughput that {name} loses", figure, target, met))
    print_table(["", "requests a second", "turns", "lost, ± 2 standard errors"], *rows)
    return targets
