"""What the frames of one busy Python process cost at 99 Hz, beside py-spy.

Both watch the same process, one after the other, without their start-up: py-spy also makes a run
of one second. perfwatch's figure is all CPU time of the daemon and its worker, and that of the BPF
program that copies the frames. The kernel's copying of native stacks is not in it, and py-spy reads
none. The daemon counts and profiles the whole host as well, so there are two ratios: of all that
it takes, and of what it takes beyond a span in which the process is stopped.
"""

import ctypes
import os
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import Cgroup, Daemon, proc
from harness.python import Scenes
from harness.stacks import read_stacks

from .profile import HZ, children_cpu_seconds
from .report import Target, fraction_of_peer, print_table
from .watchers import default_hierarchy

# That of a small script, and that of a request in a web framework.
DEPTHS = (6, 30)

BPF_SYSCALL = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32
BPF_PROG_TYPE_PERF_EVENT = 7


@contextmanager
def timing_bpf_programs() -> Iterator[None]:
    attributes = ctypes.create_string_buffer(4)
    libc = ctypes.CDLL(None)
    fd = libc.syscall(BPF_SYSCALL[platform.machine()], BPF_ENABLE_STATS, attributes, 4)
    assert fd >= 0, "the kernel does not time BPF programs"
    try:
        yield
    finally:
        os.close(fd)


def probe_seconds(daemon: Daemon) -> float:
    total = 0
    for path in Path(f"/proc/{daemon.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            fields = dict(re.findall(r"(\w+):\s*(\d+)", path.read_text()))
            if fields.get("prog_type") == str(BPF_PROG_TYPE_PERF_EVENT):
                total += int(fields["run_time_ns"])
    return total / 1e9


def watch_with_daemon(daemon: Daemon, seconds: int) -> tuple[float, float]:
    """CPU seconds a second: in all, and of the BPF program."""

    def spent() -> tuple[float, float]:
        probe = probe_seconds(daemon)
        return probe + proc.family_cpu_seconds(daemon.pid), probe

    daemon.settle(time.time() + 1)
    time.sleep(0.5)  # between two ticks
    start = spent()
    time.sleep(seconds)
    end = spent()
    return (end[0] - start[0]) / seconds, (end[1] - start[1]) / seconds


def watch_with_py_spy(pid: int, seconds: int) -> float:
    before = children_cpu_seconds()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--nonblocking", f"--rate={HZ}", f"--duration={seconds}", f"--pid={pid}"]
        command = ["py-spy", "record", *flags, "--format=raw", f"--output={folder}/stacks"]
        subprocess.run(command, check=True, capture_output=True)
    return children_cpu_seconds() - before


def measure(cgroup: Cgroup, depth: int, seconds: int) -> list[float]:
    """CPU seconds a second, in the order of the table."""
    with Scenes() as python:
        cgroup.add(python.pid)
        python.start("for_ever_at_depth", depth)
        peer = watch_with_py_spy(python.pid, seconds + 1) - watch_with_py_spy(python.pid, 1)
        with Daemon("--sample-hz", str(HZ)) as daemon, timing_bpf_programs():
            busy, probe = watch_with_daemon(daemon, seconds)
            os.kill(python.pid, signal.SIGSTOP)
            idle, _ = watch_with_daemon(daemon, seconds)
            # A daemon that is cheap because it named nothing must not pass.
            assert read_stacks(daemon, cgroup).share("<module>", "recurse", "spin") > 0.8
    return [busy, busy - idle, probe, peer / seconds]


def compare(seconds: float) -> list[Target]:
    if not shutil.which("py-spy"):
        return [Target("py-spy", "not in PATH; install it, or micromamba", "a comparison", False)]
    rows, targets = [], []
    with default_hierarchy().private_subtree() as top:
        for depth in DEPTHS:
            costs = measure(top.child(str(depth)), depth, max(2, round(seconds / 3 / len(DEPTHS))))
            whole, added, _, peer = costs
            rows.append([f"{depth} frames", *(f"{1000 * cost:.2f}" for cost in costs)])
            targets.append(fraction_of_peer(f"{depth} frames, the whole daemon", whole, peer, 5))
            targets.append(fraction_of_peer(f"{depth} frames, what they add", added, peer, 5))
    print_table(["CPU ms a second", "perfwatch", "added by the process", "in BPF", "py-spy"], *rows)
    return targets
