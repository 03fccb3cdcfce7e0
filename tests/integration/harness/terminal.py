"""A real terminal, to press keys in and to read."""

import os
import shlex
import signal
import subprocess
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from . import proc
from .programs import assert_no_sanitizer_report
from .waiting import TIMEOUT_SECONDS, wait_for


def columns(line: str) -> int:
    spacing = (letter for letter in line if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in spacing)


class Terminal:
    """An 80x24 terminal, on a tmux server of its own."""

    def __init__(self, folder: Path) -> None:
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(folder / "tmux")]

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        last = subprocess.run(self._tmux + "capture-pane -p -J -S -".split(), capture_output=True)
        # A hang-up comes with SIGCONT, which can leave the leak checker spinning for ever.
        panes = subprocess.run([*self._tmux, "list-panes", "-F#{pane_pid}"], capture_output=True)
        for pane in panes.stdout.split():
            for pid in proc.family(int(pane)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        subprocess.run([*self._tmux, "kill-server"], capture_output=True)
        assert_no_sanitizer_report(last.stdout.decode(errors="replace"))

    def _run(self, *arguments: str) -> str:
        inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        return subprocess.check_output(
            self._tmux + list(arguments),
            encoding="utf-8",
            env=inherited | {"LC_ALL": "C.UTF-8"},
            timeout=TIMEOUT_SECONDS,
        )

    def open(self, *command: str) -> None:
        self._run("new-session", "-d", "-x", "80", "-y", "24", *command)

    def start(self, command: Sequence[str]) -> None:
        """Prints "restored, exit N" at its end, if it left the terminal's modes as they were."""
        script = (
            f"trap : INT QUIT; modes=$(stty -g); {shlex.join(command)}; status=$?; "
            '[ "$modes" = "$(stty -g)" ] && echo "restored, exit $status"; exec cat'
        )
        self.open("sh", "-c", script)

    def press(self, *keys: str) -> None:
        """Takes tmux's names of keys; any other word is typed."""
        self._run("send-keys", "--", *keys)

    def resize(self, width: int, height: int) -> None:
        self._run("resize-window", "-x", str(width), "-y", str(height))

    def query(self, template: str) -> str:
        return self._run("display-message", "-p", template).strip()

    def screen(self, *flags: str) -> list[str]:
        """Takes flags of capture-pane: -e keeps colours, and -J joins lines that wrapped."""
        return [line.rstrip() for line in self._run("capture-pane", "-p", *flags).splitlines()]

    def until(self, condition: Callable[[list[str]], object], what: str) -> list[str]:
        try:
            return wait_for(lambda: seen if condition(seen := self.screen()) else None, what)
        except TimeoutError as error:
            raise TimeoutError("\n".join([str(error), *self.screen()])) from None

    def showing(self, *texts: str) -> list[str]:
        return self.until(lambda seen: all(t in "\n".join(seen) for t in texts), f"{texts}")

    def without(self, text: str) -> list[str]:
        return self.until(lambda seen: text not in "\n".join(seen), f"{text!r} to go")
