"""Runs the cases of an act, and keeps what the daemon said about them."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from harness import Cgroup, Daemon, proc
from harness.controllers import io_limit
from harness.daemon import between
from harness.programs import WORKLOADS
from harness.waiter import Place

from .disks import Disk, Disks
from .truth import (
    Truth,
    as_far_as_the_kernel_shows,
    check,
    has_fields,
    is_disturbance,
    read_accounts,
)

T = TypeVar("T")

SOURCES = Path(__file__).parents[2] / "workloads" / "service"
C = (WORKLOADS / "service-c",)
PYTHON = (sys.executable, "-SB", SOURCES / "service.py")

DISK_BYTES_PER_SECOND = 2 << 20
FAST_BYTES_PER_SECOND = 1 << 40
CALM_SECONDS = 3


class Stage:
    """What the acts share: a daemon that other load does not delay, and a folder."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="incidents-")))
        self.folder.chmod(0o755)
        self.daemon = stack.enter_context(Daemon(wrapper=("setsid", "nice", "-n", "-20")))
        with suppress(FileNotFoundError):
            Path(f"/proc/{self.daemon.pid}/autogroup").write_text("-20")

    @cached_property
    def disks(self) -> Disks:
        return Disks(self.stack)

    @cached_property
    def go(self) -> tuple[Path]:
        if (WORKLOADS / "service-go").exists():  # a guest has no compiler
            return (WORKLOADS / "service-go",)
        program = self.folder / "service-go"
        subprocess.run(
            ["go", "build", "-o", program, SOURCES / "service.go"],
            env={"GOCACHE": str(self.folder / "cache"), **os.environ},
            preexec_fn=proc.take_precedence,
            check=True,
        )
        return (program,)


class Scene:
    """The cgroups, files and processes of one case.

    Its processes keep to one CPU, since pressure files are a mean over CPUs. With `real_time`,
    other load costs them nothing. Without, they share the CPU evenly and leave little to others.
    """

    def __init__(
        self, stage: Stage, stack: ExitStack, top: Cgroup, cpu: int, real_time: bool
    ) -> None:
        self.stage = stage
        self.top = top
        self.folder = stage.folder / top.name
        self.folder.mkdir()
        self.when_started: list[Callable[[], object]] = []
        self.at_onset: list[Callable[[], object]] = [(self.folder / "trouble").touch]
        self.at_end: list[Callable[[], object]] = []  # before any process is waited for
        self.services: list[Cgroup] = []
        self._stack = stack
        self._cpu = cpu
        self._real_time = real_time
        self._places: list[Place] = []

    def keep(self, context: AbstractContextManager[T]) -> T:
        """Until the processes that are started after it have ended."""
        return self._stack.enter_context(context)

    def service(self, name: str) -> Cgroup:
        self.services.append(self.top.child(f"{name}.service"))
        return self.services[-1]

    def fast_disk(self) -> Disk:
        return self.keep(self.stage.disks.mounted(self.folder / "disk"))

    def slow_disk(self) -> Disk:
        """For the processes that are started after it. It is fast until all have started."""
        disk = self.fast_disk()
        limit = self.keep(io_limit(self.top, self.stage.disks.lower, FAST_BYTES_PER_SECOND))
        self._places.append(limit)
        self.when_started.append(lambda: limit.set(DISK_BYTES_PER_SECOND))
        self.at_end.append(lambda: limit.set(FAST_BYTES_PER_SECOND))
        return disk

    def spawn(
        self,
        cgroup: Cgroup,
        command: Sequence[object],
        under: Sequence[Place] = (),
        stop: int = signal.SIGKILL,
    ) -> "subprocess.Popen[bytes]":
        def enter() -> None:
            proc.take_precedence()
            os.sched_setaffinity(0, {self._cpu})
            if self._real_time:
                proc.go_real_time(1)
            for place in (*self._places, *under, cgroup):
                place.add(0)

        def end() -> None:
            if process.returncode is None:  # else the id is no longer its own
                os.killpg(process.pid, stop)

        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            cwd=self.folder,
            env=os.environ | {"TROUBLE": str(self.folder / "trouble")},
            preexec_fn=enter,
        )
        self.keep(process)
        self._stack.callback(end)
        self.at_end.append(end)
        return process

    def start(
        self,
        cgroup: Cgroup,
        program: Sequence[object],
        *arguments: object,
        under: Sequence[Place] = (),
    ) -> int:
        """Starts a program of tests/workloads/service, and returns its pid once it is ready."""
        process = self.spawn(cgroup, [*program, *arguments], under)
        assert process.stdout and process.stdout.readline() == b"ready\n", arguments
        return process.pid

    def run(self, name: str, program: Sequence[object], *arguments: object) -> Cgroup:
        """The same, in a new service."""
        cgroup = self.service(name)
        self.start(cgroup, program, *arguments)
        return cgroup


Case = Callable[[Scene], list[Truth]]


@dataclass(frozen=True)
class Part:
    """A case in an act. A `healthy` one runs the same programs, and the trouble never comes."""

    case: Case
    healthy: bool = False
    cpu: int | None = None  # for one that needs a CPU to itself: an index into the usable ones
    real_time: bool = True  # not for one that is to wait for a CPU

    @property
    def name(self) -> str:
        return self.case.__name__ + "-healthy" * self.healthy


@dataclass(frozen=True)
class Act:
    name: str
    parts: list[Part]
    trouble_seconds: int = 4


@dataclass
class Outcome:
    """What is left of an act. Its cgroups are gone by now, as they may be when an operator asks."""

    daemon: Daemon
    top: Cgroup
    truths: dict[str, list[Truth]] = field(default_factory=dict)
    onset: tuple[float, float] = (0, 0)
    span: dict[str, str] = field(default_factory=dict)
    calm_span: dict[str, str] = field(default_factory=dict)
    accounts: dict[str, Counter[str]] = field(default_factory=dict)
    calm_accounts: dict[str, Counter[str]] = field(default_factory=dict)

    def findings(self, path: str, span: dict[str, str]) -> list[Any]:
        reply = self.daemon.get("/v1/why", cgroup=path, **span)
        assert reply.status == 200, reply.body
        print(reply.json()["summary"])
        return list(reply.json()["findings"])

    def is_disturbance(self, found: Any) -> bool:
        return is_disturbance(found, self.accounts, set())

    def _check(
        self, truth: Truth, span: dict[str, str], accounts: dict[str, Counter[str]]
    ) -> list[Any]:
        truth = as_far_as_the_kernel_shows(truth)
        staged = {str(each["kind"]) for each in truth.findings}
        findings = self.findings(truth.cgroup.path, span)
        print(f"The kernel's accounts, in ms: {dict(accounts.get(truth.cgroup.path, {}))}")
        disturbances = [each for each in findings if is_disturbance(each, accounts, staged)]
        print(*(f"Set aside: {each['summary']}\n" for each in disturbances), end="")
        check(truth, [each for each in findings if each not in disturbances], self.onset)
        if truth.bystander:
            blame = {"culprit": {"cgroup": truth.bystander.path}}
            assert not any(has_fields(each, blame) for each in findings), findings
        return disturbances

    def check(self, part: Part) -> list[Any]:
        """Returns the findings that were about other load on the machine, and true."""
        disturbances = []
        for truth in self.truths[part.name]:
            disturbances += self._check(truth, self.span, self.accounts)
            disturbances += self._check(Truth(truth.cgroup), self.calm_span, self.calm_accounts)
        return disturbances


def _read_accounts(scenes: list[Scene]) -> dict[str, Counter[str]]:
    accounts: dict[str, Counter[str]] = {}
    for scene in scenes:
        own = {each.path: read_accounts(each) for each in scene.services}
        accounts |= own | {scene.top.path: sum(own.values(), Counter())}
    return accounts


def _since(first: dict[str, Counter[str]], scenes: list[Scene]) -> dict[str, Counter[str]]:
    return {path: now - first[path] for path, now in _read_accounts(scenes).items()}


def _play(outcome: Outcome, scenes: list[Scene], trouble_seconds: int) -> None:
    daemon = outcome.daemon
    for scene in scenes:
        for action in scene.when_started:
            action()

    at_start = _read_accounts(scenes)
    first = daemon.settle()
    outcome.calm_span = between(first, daemon.settle(first + CALM_SECONDS - 0.5))
    outcome.calm_accounts = _since(at_start, scenes)

    earliest = time.time()
    for scene in scenes:
        for action in scene.at_onset:
            action()
    outcome.onset = earliest, time.time()
    outcome.span = between(first, daemon.settle(time.time() + trouble_seconds - 0.5))
    outcome.accounts = _since(at_start, scenes)


def perform(stage: Stage, act: Act) -> Outcome:
    cpus = sorted(os.sched_getaffinity(0))
    scenes: list[Scene] = []

    with proc.real_time(), stage.daemon.hierarchy.private_subtree() as top, ExitStack() as stack:
        outcome = Outcome(stage.daemon, top)
        try:
            for part in act.parts:
                cpu = cpus[len(scenes) // 2 % len(cpus) if part.cpu is None else part.cpu]
                scenes.append(Scene(stage, stack, top.child(part.name), cpu, part.real_time))
                truths = part.case(scenes[-1])
                if part.healthy:
                    scenes[-1].at_onset.clear()
                    truths = [Truth(each.cgroup) for each in truths]
                outcome.truths[part.name] = truths
            _play(outcome, scenes, act.trouble_seconds)
        finally:
            for scene in scenes:
                for action in scene.at_end:
                    action()
    return outcome
