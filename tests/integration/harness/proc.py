"""A process through /proc: the oracle for everything but a cgroup's CPU time."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _read(pid: int, name: str) -> str:
    return Path(f"/proc/{pid}/{name}").read_text(errors="replace")


def _read_each(paths: Iterable[Path], read: Callable[[Path], str]) -> list[str]:
    """Leaves out the descriptors and threads that have gone since they were listed."""
    texts = []
    for path in paths:
        with suppress(FileNotFoundError, ProcessLookupError):
            texts.append(read(path))
    return texts


def _field(pid: int, name: str, key: str) -> int:
    match = re.search(rf"^{re.escape(key)}\s*:\s*(\d+)", _read(pid, name), re.MULTILINE)
    assert match, f"/proc/{pid}/{name} has no {key}"
    return int(match[1])


def _stat_after_comm(pid: int) -> list[str]:
    return _read(pid, "stat").rpartition(")")[2].split()


def state(pid: int) -> str:
    return _stat_after_comm(pid)[0]


def is_asleep(pid: int) -> bool:
    """The state changes first. The kernel answers for `syscall` once the task is off its CPU."""
    return state(pid) == "S" and not _read(pid, "syscall").startswith("running")


def is_alive(pid: int) -> bool:
    try:
        return state(pid) != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def counters(pid: int) -> dict[str, float]:
    """The main thread's totals, under the names that /v1/top gives them."""
    stat = _stat_after_comm(pid)
    minor_faults, major_faults = int(stat[7]), int(stat[9])
    cpu_ns, wait_ns, _ = map(int, _read(pid, "schedstat").split())
    return {
        "cpu_seconds": cpu_ns / 1e9,
        "wait_seconds": wait_ns / 1e9,
        "context_switches": _field(pid, "sched", "nr_switches"),
        "cpu_migrations": _field(pid, "sched", "se.nr_migrations"),
        "page_faults": minor_faults + major_faults,
        "major_faults": major_faults,
    }


def family(pid: int) -> list[int]:
    """The process and its living descendants."""
    threads = Path(f"/proc/{pid}/task").glob("*")
    listings = _read_each(threads, lambda thread: (thread / "children").read_text())
    children = [int(child) for listing in listings for child in listing.split()]
    return [pid] + [member for child in children for member in family(child)]


def cpu_seconds(pid: int) -> float:
    """Of all its threads, living and gone. This is the clock of clock_getcpuclockid()."""
    return time.clock_gettime(~pid << 3 | 2)


def family_cpu_seconds(pid: int) -> float:
    return sum(map(cpu_seconds, family(pid)))


def io_bytes(pid: int) -> dict[str, int]:
    lines = _read(pid, "io").splitlines()
    return {key: int(value) for key, value in (line.split(": ") for line in lines)}


def _host_seconds(*columns: int) -> float:
    ticks = Path("/proc/stat").read_text().split()
    return sum(int(ticks[column]) for column in columns) / os.sysconf("SC_CLK_TCK")


def idle_seconds() -> float:
    """Of all CPUs since the boot."""
    return _host_seconds(4, 5)


def stolen_seconds() -> float:
    """What a hypervisor took from all CPUs since the boot. cpu-clock has it, and cpu.stat not."""
    return _host_seconds(8)


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def open_files(pid: int) -> list[str]:
    """What each descriptor refers to, such as "anon_inode:[perf_event]"."""
    return _read_each(Path(f"/proc/{pid}/fd").iterdir(), os.readlink)


def descriptor_details(pid: int) -> list[str]:
    return _read_each(Path(f"/proc/{pid}/fdinfo").iterdir(), Path.read_text)


def rss_bytes(pid: int) -> int:
    return 1024 * _field(pid, "status", "VmRSS")


def peak_rss_bytes(pid: int) -> int:
    return 1024 * _field(pid, "status", "VmHWM")


def go_real_time(priority: int, flags: int = 0) -> None:
    with suppress(PermissionError):  # its cgroup has no real-time budget
        os.sched_setscheduler(0, os.SCHED_RR | flags, os.sched_param(priority))


@contextmanager
def real_time() -> Iterator[None]:
    """The test itself goes before all that it starts."""
    go_real_time(2, os.SCHED_RESET_ON_FORK)
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def take_precedence() -> None:
    """For `preexec_fn`: other load on the machine then gets little of the process's CPU.

    Where the kernel groups tasks by session, a nice value counts only within one. So the process
    gets a session of its own, with the same weight.
    """
    os.setsid()
    os.setpriority(os.PRIO_PROCESS, 0, -20)
    with suppress(FileNotFoundError), open("/proc/self/autogroup", "r+") as group:
        group.write("-20")
