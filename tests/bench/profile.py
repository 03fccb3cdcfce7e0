"""What whole, named stacks cost at 99 Hz with every CPU busy.

Each watcher's cost is the CPU time of all its processes from start to exit, so the daemon pays for
its start-up, its counting and the final report, as perf pays for `perf script`. Both watch the same
load for the same time, one after the other. The kernel's copying of stacks is in neither figure.
"""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

from harness import Cgroup, Daemon
from harness.daemon import WHOLE_TEST
from harness.stacks import Split, read_stacks

from .report import Target, fraction_of_peer, print_table
from .watchers import default_hierarchy

HZ = 99
PYTHON_LOAD = """
import json, re
while True:
    re.findall(r"[0-9]+", json.dumps(sorted(json.loads(json.dumps(list(range(2000)))), key=str)))
"""


def watch_with_daemon(load: Cgroup, seconds: float) -> int:
    with Daemon("--sample-hz", str(HZ)) as daemon:
        time.sleep(seconds)
        stacks = read_stacks(daemon, load)
        status = daemon.status()
        everything = daemon.get("/v1/profile", since=WHOLE_TEST, format="folded").text
    # A daemon that is cheap because it unwound nothing must not pass.
    assert stacks.whole_share() > 0.95, f"only {stacks.whole_share():.0%} of the stacks are whole"
    assert status["lost_records"] == status["worker"]["dropped_stacks"] == 0
    return sum(int(line.rpartition(" ")[2]) for line in everything.splitlines())


def watch_with_perf(load: Cgroup, seconds: float) -> int:
    with tempfile.TemporaryDirectory() as folder:
        perf = ["perf", "--buildid-dir", folder]
        record = ["record", "-q", "-o", "perf.data", "-a", "-F", str(HZ), "--call-graph", "dwarf"]
        subprocess.run([*perf, *record, "sleep", str(seconds)], cwd=folder, check=True)
        # The daemon does not name inlined functions, which would cost perf many times as much.
        report = ["script", "--no-inline", "-i", "perf.data"]
        script = subprocess.run([*perf, *report], cwd=folder, capture_output=True, check=True)
    return script.stdout.count(b"\n\n")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(
    label: str, watch: Callable[[Cgroup, float], int], load: Cgroup, seconds: float
) -> tuple[float, list[str]]:
    before = children_cpu_seconds()
    samples = watch(load, seconds)
    used = children_cpu_seconds() - before
    return used, [label, f"{used:.3f}", f"{samples:,}", f"{1e6 * used / samples:.0f}"]


def compare(seconds: float) -> list[Target]:
    with default_hierarchy().private_subtree() as load, ExitStack() as workloads:
        for number, cpu in enumerate(sorted(os.sched_getaffinity(0))):
            python = ["exec", "/usr/bin/python3", "-c", PYTHON_LOAD]
            steps = python if number % 2 else ["split", str(100 * seconds)]
            os.sched_setaffinity(workloads.enter_context(Split(load, *steps)).go().pid, {cpu})
        ours, our_row = measure("perfwatchd and worker", watch_with_daemon, load, seconds / 2)
        peers, peer_row = measure("perf record, perf script", watch_with_perf, load, seconds / 2)

    print_table(["", "CPU s", "samples", "µs a sample"], our_row, peer_row)
    return [fraction_of_peer("CPU for whole stacks, against perf's", ours, peers, 10)]
