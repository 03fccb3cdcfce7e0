"""`perf stat`: an oracle in the tests, the peer in the benchmarks."""

import os
import select
import signal
import subprocess
import tempfile

from .waiting import TIMEOUT_SECONDS

# Executes a command with tracefs at hand, and leaves the host's mounts as they are. Left to itself,
# perf mounts tracefs for everybody.
WITH_TRACEFS = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'test -d /sys/kernel/tracing/events || mount -t tracefs none /sys/kernel/tracing; exec "$@"',
    "sh",
]


def perf_can_count(event: str) -> bool:
    command = [*WITH_TRACEFS, "perf", "stat", "-x,", "-e", event, "true"]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode == 0 and "<not supported>" not in result.stderr


class PerfStat:
    """Counts from construction until stop(), or the end of its `with` block."""

    def __init__(self, *arguments: str) -> None:
        self._output = tempfile.TemporaryFile("w+")
        control_read, self._control = os.pipe()
        self._ack, ack_write = os.pipe()
        control = f"--control=fd:{control_read},{ack_write}"
        self._process = subprocess.Popen(
            [*WITH_TRACEFS, "perf", "stat", "-x,", control, *arguments],
            stdin=subprocess.DEVNULL,
            stderr=self._output,
            pass_fds=(control_read, ack_write),
        )
        self.pid = self._process.pid

        # It reads commands only once its events are open and enabled.
        os.write(self._control, b"ping\n")
        os.close(control_read)
        os.close(ack_write)
        if not (select.select([self._ack], [], [], TIMEOUT_SECONDS)[0] and os.read(self._ack, 16)):
            with self:
                raise RuntimeError(f"perf stat did not start:\n{self.stop()}")

    def __enter__(self) -> "PerfStat":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._output.close()
        os.close(self._control)
        os.close(self._ack)

    def stop(self) -> str:
        """Returns what it printed."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        self._output.seek(0)
        return self._output.read()

    def counts(self) -> dict[str, float]:
        """Stops a run that has no interval, and returns the total of each event."""
        rows = [line.split(",") for line in self.stop().splitlines()]
        return {row[2]: float(row[0]) for row in rows if len(row) > 2 and row[2]}
