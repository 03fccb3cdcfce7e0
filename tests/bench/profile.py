"""What whole, named stacks cost at 99 Hz with every CPU busy.

Both watch the same load for the same span, one after the other, and both pay for their report. The
kernel's copying of stacks is in neither figure. Start-up is a large part of each, so both are also
given without it, for which perf makes a run of one second too. The daemon also counts, which perf
does not: a second one without a sampler shows how much that is.
"""

import os
import resource
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass

from harness import Cgroup, Daemon, proc
from harness.stacks import Split, read_stacks

from .report import Target, fraction_of_peer, print_table
from .watchers import default_hierarchy

HZ = 99
WARM_UP_SECONDS = 2
PYTHON_LOAD = """
import json, re
while True:
    re.findall(r"[0-9]+", json.dumps(sorted(json.loads(json.dumps(list(range(2000)))), key=str)))
"""


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    samples: int

    @property
    def microseconds_each(self) -> float:
        return 1e6 * self.cpu_seconds / self.samples

    def less(self, part: "Cost") -> "Cost":
        return Cost(self.cpu_seconds - part.cpu_seconds, self.samples - part.samples)

    def row(self, label: str) -> list[str]:
        each = f"{self.microseconds_each:.0f}"
        return [label, f"{self.cpu_seconds:.3f}", f"{self.samples:,}", each]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_so_far(daemon: Daemon) -> Cost:
    folded = daemon.get("/v1/profile", since="1h", format="folded").text
    samples = sum(int(line.rpartition(" ")[2]) for line in folded.splitlines())
    return Cost(proc.family_cpu_seconds(daemon.pid), samples)


def watch_with_daemon(load: Cgroup, seconds: float) -> tuple[Cost, Cost, Cost]:
    """Its cost in the span, the counting in that, and its cost from start to exit."""
    with Daemon("--sample-hz", "0") as unsampled:
        before = children_cpu_seconds()
        with Daemon("--sample-hz", str(HZ)) as daemon:
            time.sleep(WARM_UP_SECONDS)
            start, counted = cost_so_far(daemon), proc.cpu_seconds(unsampled.pid)
            time.sleep(seconds)
            end = cost_so_far(daemon)
            counting = Cost(proc.cpu_seconds(unsampled.pid) - counted, 0)
            stacks = read_stacks(daemon, load, settle=False)
            status = daemon.status()
        whole_life = Cost(children_cpu_seconds() - before, end.samples)
    # A daemon that is cheap because it unwound nothing must not pass.
    assert stacks.whole_share() > 0.95, f"only {stacks.whole_share():.0%} of the stacks are whole"
    assert status["lost_records"] == status["worker"]["dropped_stacks"] == 0
    return end.less(start), counting, whole_life


def watch_with_perf(seconds: float) -> Cost:
    before = children_cpu_seconds()
    with tempfile.TemporaryDirectory() as folder:
        perf = ["perf", "--buildid-dir", folder]
        record = ["record", "-q", "-o", "perf.data", "-a", "-F", str(HZ), "--call-graph", "dwarf"]
        subprocess.run([*perf, *record, "sleep", str(seconds)], cwd=folder, check=True)
        # The daemon does not name inlined functions, which would cost perf many times as much.
        report = ["script", "--no-inline", "-i", "perf.data"]
        script = subprocess.run([*perf, *report], cwd=folder, capture_output=True, check=True)
    return Cost(children_cpu_seconds() - before, script.stdout.count(b"\n\n"))


def compare(seconds: float) -> list[Target]:
    with default_hierarchy().private_subtree() as load, ExitStack() as workloads:
        for number, cpu in enumerate(sorted(os.sched_getaffinity(0))):
            python = ["exec", "/usr/bin/python3", "-c", PYTHON_LOAD]
            steps = python if number % 2 else ["split", str(100 * seconds)]
            os.sched_setaffinity(workloads.enter_context(Split(load, *steps)).go().pid, {cpu})
        running, counting, whole_life = watch_with_daemon(load, seconds / 2)
        perf = watch_with_perf(seconds / 2)
        perf_running = perf.less(watch_with_perf(1))

    print_table(
        ["", "CPU s", "samples", "µs a sample"],
        whole_life.row("perfwatchd and worker, from start to exit"),
        running.row("  without start-up"),
        running.less(counting).row("  and without counting"),
        perf.row("perf record, perf script"),
        perf_running.row("  without start-up"),
    )
    return [
        fraction_of_peer(what, ours.microseconds_each, peers.microseconds_each, 10)
        for what, ours, peers in (
            ("both from start to exit", whole_life, perf),
            ("both without start-up", running, perf_running),
            ("stacks alone", running.less(counting), perf_running),
        )
    ]
