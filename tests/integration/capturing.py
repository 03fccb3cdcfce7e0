"""What the tests of perfwatchctl share, mostly those of stat and record."""

import json
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import wait_for
from harness.programs import WORKLOADS, assert_no_sanitizer_report
from harness.waiting import TIMEOUT_SECONDS

Result = subprocess.CompletedProcess[str]


class Running:
    """A client in the background. Its output goes to files, so that it never stalls."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="perfwatch-")
        self._stdout, self._stderr = Path(self._folder.name, "1"), Path(self._folder.name, "2")
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            streams: dict[str, Any] = dict(stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
            self.process = subprocess.Popen(command, **streams | options)

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        with self.process, self._folder:
            self.process.kill()

    def stdout(self) -> str:
        return self._stdout.read_text()

    def stderr(self) -> str:
        return self._stderr.read_text()

    def armed(self) -> "Running":
        def is_ready() -> bool:
            return "ready" in self.stderr().splitlines()

        wait_for(lambda: is_ready() or self.process.poll() is not None, "'ready'")
        assert is_ready(), self.stderr()
        return self

    def wait_for_lines(self, count: int) -> "Running":
        wait_for(lambda: self.stdout().count("\n") >= count, f"{count} lines of output")
        return self

    def finish(self) -> Result:
        status = self.process.wait(TIMEOUT_SECONDS)
        assert_no_sanitizer_report(self.stderr())
        return Result(self.process.args, status, self.stdout(), self.stderr())

    def interrupt(self, signal_number: int = signal.SIGINT) -> Result:
        self.process.send_signal(signal_number)
        return self.finish()


class Crowd:
    """The remote control of tests/workloads/crowd.c, which lists the orders."""

    def __init__(self, threads: int) -> None:
        self._process = subprocess.Popen(
            [WORKLOADS / "crowd"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.pid = self._process.pid
        self.do("start", threads)

    def __enter__(self) -> "Crowd":
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    def do(self, order: str, amount: int) -> None:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{order} {amount}\n".encode())
        assert self._process.stdout.readline() == b"done\n", "the crowd failed"

    def workers(self) -> set[int]:
        return {int(task.name) for task in Path(f"/proc/{self.pid}/task").iterdir()} - {self.pid}


def succeeded(result: Result, status: int = 0) -> Result:
    assert result.returncode == status, result.stderr
    return result


def refusal(result: Result, *statuses: int) -> str:
    """The one line that the client prints if it does nothing."""
    assert result.returncode in statuses and result.stdout == "", result
    assert result.stderr.startswith("perfwatchctl: ") and result.stderr.count("\n") == 1, result
    return result.stderr


def json_lines(text: str, kind: str) -> list[Any]:
    lines = [json.loads(line) for line in text.splitlines()]
    assert lines[-1]["type"] == "summary"
    return [line for line in lines if line["type"] == kind]


def summary_of(result: Result, status: int = 0) -> Any:
    (summary,) = json_lines(succeeded(result, status).stdout, "summary")
    return summary


def tally(stderr: str) -> tuple[int, int]:
    """The samples and the losses, from the last line of record's summary."""
    match = re.search(r"^(\d+) samples, (\d+) lost, \d+ throttled\n\Z", stderr, re.MULTILINE)
    assert match, stderr
    return int(match[1]), int(match[2])


def table_count(table: str, event: str) -> float:
    """An event's count in a summary's table."""
    pattern = rf"^ +~?([\d,.]+)(?: ms)?  {re.escape(event)} "
    match = re.search(pattern, table, re.MULTILINE)
    assert match, table
    return float(match[1].replace(",", ""))
