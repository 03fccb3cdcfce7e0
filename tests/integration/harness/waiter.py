"""Runs tests/workloads/waiter.c, which lists its modes, and reads the kernel's account of it."""

import os
import re
import subprocess
from pathlib import Path
from typing import Protocol

from . import proc
from .cgroup import Cgroup
from .programs import WORKLOADS


class Place(Protocol):
    def add(self, pid: int) -> None:
        ...


class Waiter:
    """Starts in `places`. It keeps to one CPU, as pressure files are a mean over CPUs."""

    def __init__(
        self, places: list[Place], *arguments: object, program: Path = WORKLOADS / "waiter"
    ) -> None:
        def enter() -> None:
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
            for place in places:
                place.add(0)

        self._process = subprocess.Popen(
            [program, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            preexec_fn=enter,
        )
        self.pid = self._process.pid

    def __enter__(self) -> "Waiter":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def open_gate(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()

    def finish(self) -> float:
        """Waits for its work to end. Returns the seconds that it slept on its lock."""
        assert self._process.stdout
        return float(self._process.stdout.readline())

    def io_bytes(self) -> dict[str, int]:
        return proc.io_bytes(self.pid)

    def kill(self) -> None:
        with self._process:
            self._process.kill()


def stalled_seconds(cgroup: Cgroup, resource: str) -> float:
    total = re.search(r"total=(\d+)", (cgroup.directory / f"{resource}.pressure").read_text())
    assert total
    return int(total[1]) / 1e6


def uncached_file(path: Path, size: int) -> Path:
    with path.open("wb") as file:
        file.write(os.urandom(1 << 20) * (size >> 20))
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path
