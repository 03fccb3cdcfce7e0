"""What it costs to record 1,000 cgroups, 100 of them active, beside `atop -w FILE 1`.

Both run at the same time, each in a cgroup of its own, and perfwatch's CPU time is that of the
whole daemon and its worker, with profiles on. Stored bytes are atop's file, and the archive's
pages for every level, each taken over the run or over one of its steps if that is longer.
Written bytes are the kernel's account of each process, without the file system's journal.
"""

import os
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from harness import Actor, Cgroup, Daemon, proc, wait_for

from .cgroups import ACTIVE, CGROUPS, check_that_it_counted
from .report import Target, fraction_of_peer, print_table
from .watchers import default_hierarchy

STEP_SECONDS = {1: 1, 2: 10, 3: 60, 4: 600, 5: 3600, 6: 21600}
WARM_UP_SECONDS = 3


def archive_rate(folder: Path) -> float:
    """Bytes a second of the first run, once the next has summed it into every level."""
    with Daemon("--state-dir", str(folder)) as daemon:
        wait_for(lambda: bool(daemon.status()["archive"]["to"]), "a write")
    with closing(sqlite3.connect(folder / "archive.db")) as database:
        (pages,), (payload,), (seconds,) = (
            database.execute(query).fetchone()
            for query in (
                "SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'blocks%'",
                "SELECT sum(bytes) FROM blocks",
                "SELECT (to_ns - from_ns) / 1e9 FROM runs WHERE id = 1",
            )
        )
        levels = database.execute("SELECT level, sum(bytes) FROM blocks WHERE run = 1 GROUP BY 1")
        rates = {level: size / max(seconds, STEP_SECONDS[level]) for level, size in levels}
    print("bytes a second by level:", *(f"{rate:.0f}" for rate in rates.values()))
    return float(sum(rates.values()) * pages / payload)


def reading(pid: int, meter: Cgroup) -> list[float]:
    return [1000 * meter.cpu_seconds(), proc.io_bytes(pid)["write_bytes"] / 1000]


def compare(seconds: float) -> list[Target]:
    length = max(1, round(seconds))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        top = stack.enter_context(default_hierarchy().private_subtree())
        cgroups = [top.child(f"unit-{i}.service") for i in range(CGROUPS)]
        active = cgroups[::CGROUPS // ACTIVE]
        for cgroup in active:
            stack.enter_context(Actor(cgroup)).begin("pulse", length + 600)

        daemon = stack.enter_context(Daemon("--state-dir", str(folder)))
        # Without this, atop would turn the kernel's process accounting on for the whole host.
        environment = os.environ | {"ATOPACCT": ""}
        command = ["atop", "-w", str(folder / "atop"), "1"]
        atop = stack.enter_context(subprocess.Popen(command, env=environment))
        stack.callback(atop.terminate)
        meters = top.child("perfwatch"), top.child("atop")
        for member in proc.family(daemon.pid):
            meters[0].add(member)
        meters[1].add(atop.pid)

        readings, sizes = [], []
        for pause in (WARM_UP_SECONDS, length):
            time.sleep(pause)
            readings.append(reading(daemon.pid, meters[0]) + reading(atop.pid, meters[1]))
            sizes.append((folder / "atop").stat().st_size)
        check_that_it_counted(daemon, top, active)
        assert daemon.status()["archive"]["error"] is None
        daemon.stop()
        stored = archive_rate(folder)

    rates = [(last - first) / length for first, last in zip(*readings)]
    ours = [rates[0], stored / 1000, rates[1]]
    atops = [rates[2], (sizes[1] - sizes[0]) / length / 1000, rates[3]]
    print_table(
        ["each second", "CPU ms", "stored kB", "written kB"],
        ["atop", *(f"{rate:.2f}" for rate in atops)],
        ["perfwatch", *(f"{rate:.2f}" for rate in ours)],
    )
    return [
        fraction_of_peer("CPU against atop's", ours[0], atops[0], 4),
        fraction_of_peer("stored bytes against atop's", ours[1], atops[1], 2),
    ]
