"""What it costs to turn 200,000 samples into text.

Both sample every page fault of one command, and write the event, time, PID, TID, CPU, address and
symbol to a file. Each runs in a cgroup of its own, start-up of the client included, and the
command moves itself out before it works. The daemon's always-on work during the run counts against
it. perf is spared what the text does not need: build ids and BPF events.
"""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import Cgroup, Daemon, proc
from harness.actor import ACTOR, join_steps
from harness.perf_stat import WITH_TRACEFS

from .report import Target, print_table

SAMPLES = 200_000
MIN_ROUNDS = 3
EVERY_FAULT = ["-e", "page-faults", "-c", "1"]
# With its default ring of 512 KiB perf loses samples on a busy machine, and so has less to do.
PERF_RECORD = ["perf", "record", "-q", "-m", "8M", "-B", "-N", "--no-bpf-event", "--sample-cpu"]
PERF_SCRIPT = ["perf", "script", "--ns", "-F", "event,time,pid,tid,cpu,ip,sym"]


@dataclass(frozen=True)
class Bench:
    meter: Cgroup
    workload: list[str]
    folder: Path

    @property
    def text(self) -> Path:
        return self.folder / "samples.txt"

    def run(self, command: list[str]) -> None:
        """Runs it in the meter with its output in `text`; what gets it there is not metered."""
        enter = "".join(f"echo $$ > {procs}; " for procs in self.meter.procs_files)
        with self.text.open("w") as output:
            result = subprocess.run(
                [*WITH_TRACEFS, "sh", "-c", f'{enter}exec "$@"', "sh", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                cwd=self.folder,
                text=True,
            )
        assert result.returncode == 0, result.stderr

    def cpu_ms(self, produce: Callable[[], None]) -> float:
        self.text.unlink(missing_ok=True)
        before = self.meter.cpu_seconds()
        produce()
        used = self.meter.cpu_seconds() - before
        lines = self.text.read_bytes().count(b"\n")
        assert SAMPLES <= lines < 1.01 * SAMPLES, f"{lines} lines for {SAMPLES} samples"
        return 1000 * used

    def perf(self) -> float:
        def produce() -> None:
            self.run([*PERF_RECORD, *EVERY_FAULT, "-o", "perf.data", "--", *self.workload])
            self.run([*PERF_SCRIPT, "-i", "perf.data"])

        (self.folder / "perf.data").unlink(missing_ok=True)
        return self.cpu_ms(produce)

    def perfwatch(self, daemon: Daemon, elsewhere: Cgroup) -> float:
        command = daemon.client.command("record", *EVERY_FAULT, "--", *self.workload)
        family = proc.family(daemon.pid)
        for member in family:
            self.meter.add(member)
        used = self.cpu_ms(lambda: self.run(command))
        for member in family:
            elsewhere.add(member)
        return used


def compare(seconds: float) -> list[Target]:
    ours: list[float] = []
    perf: list[float] = []
    with Daemon() as daemon, tempfile.TemporaryDirectory() as folder:
        with daemon.hierarchy.private_subtree() as top:
            elsewhere = top.child("unmetered")
            workload = [str(word) for word in (ACTOR, *join_steps(elsewhere), "touch", SAMPLES)]
            bench = Bench(top.child("watcher"), workload, Path(folder))
            deadline = time.monotonic() + seconds
            try:
                while len(ours) < MIN_ROUNDS or time.monotonic() < deadline:
                    perf.append(bench.perf())
                    ours.append(bench.perfwatch(daemon, elsewhere))
            finally:
                daemon.stop()  # its cgroup cannot be removed while it runs

    def row(label: str, runs: list[float]) -> list[str]:
        return [label, f"{min(runs):.0f}", f"{statistics.median(runs):.0f}"]

    print_table(
        [f"CPU ms for {SAMPLES:,} samples, {len(ours)} runs", "least", "median"],
        row("perf record + perf script", perf),
        row("perfwatchd + perfwatchctl record", ours),
    )
    ratio = min(ours) / min(perf)
    return [Target("CPU against perf's", f"{ratio:.2f}", "at most 1", ratio <= 1)]
