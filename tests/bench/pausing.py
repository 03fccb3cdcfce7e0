"""Takes a watcher's hooks out of the kernel and puts them back, by pause-hooks.c.

That is quick enough to alternate many times a second, which a machine's drift needs.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness import Daemon, proc, wait_for
from harness.programs import BUILD

# Pauses the watcher if it runs, and lets it go on if not.
Toggle = Callable[[], None]


def _preloading(orders: socket.socket) -> dict[str, str]:
    library = (BUILD / "tests/bench/pause-hooks.so").resolve()
    return {"LD_PRELOAD": str(library), "PAUSE_HOOKS_FD": str(orders.fileno())}


@contextmanager
def _toggling(pid: int, orders: socket.socket, least_hooks: int) -> Iterator[Toggle]:
    is_paused = False

    def toggle() -> None:
        nonlocal is_paused
        os.kill(pid, signal.SIGCONT)
        orders.send(b"x")
        hooks = int.from_bytes(orders.recv(4), sys.byteorder)
        assert hooks >= least_hooks, "it found too few hooks"
        is_paused = not is_paused
        if is_paused:
            os.kill(pid, signal.SIGSTOP)

    orders.settimeout(10)
    try:
        yield toggle
    finally:
        if is_paused:
            toggle()


@contextmanager
def pausable_daemon() -> Iterator[tuple[Daemon, Toggle]]:
    ours, theirs = socket.socketpair()
    with ours, theirs, Daemon(env=_preloading(theirs), pass_fds=[theirs.fileno()]) as daemon:
        with _toggling(daemon.pid, ours, 2 * (os.cpu_count() or 1) + 1) as toggle:
            yield daemon, toggle


@contextmanager
def pausable_program(program: str) -> Iterator[Toggle]:
    """Runs a program from when it has attached to a tracepoint."""

    def is_attached() -> bool:
        assert process.poll() is None, f"{program} could not attach"
        return any("link_type" in details for details in proc.descriptor_details(process.pid))

    ours, theirs = socket.socketpair()
    with ours, theirs, subprocess.Popen(
        [program],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=os.environ | _preloading(theirs),
        pass_fds=[theirs.fileno()],
    ) as process:
        try:
            wait_for(is_attached, f"{program} to attach")
            with _toggling(process.pid, ours, 1) as toggle:
                yield toggle
        finally:
            process.kill()
