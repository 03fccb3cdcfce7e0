"""What must hold after any load or fault."""

import re
from pathlib import Path

from . import proc
from .actor import Actor
from .cgroup import Cgroup
from .daemon import Daemon
from .prometheus import scrape
from .waiting import wait_for

MIB = 1 << 20


def is_sanitized(pid: int) -> bool:
    return "libasan" in Path(f"/proc/{pid}/maps").read_text()


def heap_bytes(pid: int) -> int:
    """Resident memory that is neither a file nor a ring."""
    match = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert match
    return 1024 * int(match[1])


def cpu_total(daemon: Daemon, cgroup: Cgroup) -> float:
    return scrape(daemon)["perfwatch_cgroup_cpu_seconds_total", cgroup.path]


def heap_bytes_without_profiles(daemon: Daemon) -> int:
    """Profiles have a budget of their own, and grow with whatever else runs on the machine."""
    return heap_bytes(daemon.pid) - int(daemon.status()["profiles"]["memory_bytes"])


class Health:
    """Notes a daemon's state now, to compare with later. `top` is new, and takes all the load."""

    def __init__(self, daemon: Daemon, top: Cgroup) -> None:
        self.daemon = daemon
        self.top = top
        daemon.wait_until_known(top)
        self._descriptors = proc.descriptors(daemon.pid)
        self._heap_bytes = heap_bytes_without_profiles(daemon)

    def check(self, kept_mib: float = 4, may_lose: bool = False) -> None:
        """Call it once the load has ended. `kept_mib` is what the daemon may remember of it."""
        daemon = self.daemon
        daemon.settle()
        counted, true = cpu_total(daemon, self.top), self.top.cpu_seconds()
        slack = 0.01 * true + 0.002
        assert counted <= true + slack, f"{counted} s counted of {true} s"
        if counted < true - slack:
            assert may_lose and daemon.status()["lost_records"], f"{counted} s counted of {true} s"

        self._check_that_it_still_counts()
        wait_for(
            lambda: proc.descriptors(daemon.pid) <= self._descriptors, "descriptors to come back"
        )
        if not is_sanitized(daemon.pid):  # the sanitizer holds on to what is freed
            limit = self._heap_bytes + kept_mib * MIB
            wait_for(lambda: heap_bytes_without_profiles(daemon) <= limit, "memory to come back")

    def _check_that_it_still_counts(self) -> None:
        with self.top.child("afterwards") as cgroup:
            self.daemon.wait_until_known(cgroup)
            with Actor(cgroup) as actor:
                actor.do("spin", 0.05)
                self.daemon.settle()
                counted = cpu_total(self.daemon, cgroup)
                assert abs(counted - cgroup.cpu_seconds()) < 0.002, f"{counted} s counted of 0.05"
