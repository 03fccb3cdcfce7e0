"""Storms of cgroups, processes, threads and switches."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from harness import Actor, proc, wait_for
from harness.health import cpu_total
from harness.programs import WORKLOADS

pytestmark = [pytest.mark.alone, pytest.mark.plain]


def test_a_storm_of_cgroups_and_another_while_the_daemon_is_stopped(health):
    """One test, since the daemon gives memory back only every ten seconds."""
    daemon, top = health.daemon, health.top
    before = daemon.status()["cgroups"]
    top.run(WORKLOADS / "churn", "cgroups", 25_000, top.directory)
    daemon.settle()

    assert cpu_total(daemon, top) == pytest.approx(top.cpu_seconds(), rel=0.01)
    wait_for(lambda: daemon.status()["removed_cgroups"] == 10_000, "the bound to be applied")
    assert daemon.status()["cgroups"] < before + 2_000
    rows = daemon.rows(top).values()
    assert sum(row["removed"] and row["metrics"]["cpu_seconds"] > 0 for row in rows) > 5_000

    lost_before = daemon.status()["lost_records"]
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        top.run(WORKLOADS / "churn", "cgroups", 15_000, top.directory)
        unannounced = top.child("made-while-the-ring-was-full")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)

    daemon.wait_until_known(unannounced)
    health.check(kept_mib=32, may_lose=True)  # 10,000 removed cgroups with history hold about 26
    assert daemon.status()["lost_records"] > lost_before
    assert daemon.top(cgroup=top.path, depth=0, since="5m")["lost_records"] > 0
    wait_for(
        lambda: sum(not row["removed"] for row in daemon.rows(top).values()) == 2,
        "a walk to find what was removed",
    )


def test_10000_cgroups_alive(health):
    cgroups = [health.top.child(f"unit-{i}.service") for i in range(10_000)]
    with Actor(cgroups[-1]) as actor:
        actor.do("spin", 0.1)
    health.check(kept_mib=12)

    rows = health.daemon.top(cgroup=health.top.path, since="5m")["cgroups"]
    assert {row["path"] for row in rows} >= {cgroup.path for cgroup in cgroups}
    used = cgroups[-1].cpu_seconds()
    assert cpu_total(health.daemon, cgroups[-1]) == pytest.approx(used, rel=0.05)


@contextmanager
def nested(top, name, depth):
    """Yields the innermost cgroup.procs. It goes by descriptors: the path may be too long."""
    descriptors = [os.open(top.directory, os.O_RDONLY)]
    try:
        for _ in range(depth):
            os.mkdir(name, dir_fd=descriptors[-1])
            descriptors.append(os.open(name, os.O_RDONLY, dir_fd=descriptors[-1]))
        procs = os.open("cgroup.procs", os.O_WRONLY, dir_fd=descriptors[-1])
        with open(procs, "w", buffering=1) as file:
            yield file
    finally:
        while len(descriptors) > 1:
            os.close(descriptors.pop())
            os.rmdir(name, dir_fd=descriptors[-1])
        os.close(descriptors[0])


def test_trees_200_deep_and_past_path_max(health, start_daemon):
    short, long = "d", "long-name-" * 3
    with nested(health.top, short, 200) as first, nested(health.top, long, 200) as second:
        found_by_walking = start_daemon()
        used = {}
        for name, procs in (short, first), (long, second):
            with Actor(health.top) as actor:
                print(actor.pid, file=procs)
                used[name] = actor.do("spin", 0.1).counters()["cpu_seconds"]

        end = time.time()
        for daemon in (health.daemon, found_by_walking):
            daemon.settle(end)
            for name, seconds in used.items():
                leaf = daemon.top(cgroup=health.top.path + f"/{name}" * 200, since="5m")["cgroups"]
                assert leaf[0]["metrics"]["cpu_seconds"] == pytest.approx(seconds, rel=0.05)
    health.check()


def test_storms_of_short_processes_and_of_threads(health):
    processes, threads = health.top.child("processes"), health.top.child("threads")
    processes.run(WORKLOADS / "churn", "processes", 4000, shutil.which("true"))
    steps = "start 4000\nspin 10000\ntouch 3\n"
    threads.run(WORKLOADS / "crowd", input=steps, text=True, capture_output=True)
    health.check()

    for cgroup in (processes, threads):
        counted = cpu_total(health.daemon, cgroup)
        assert counted == pytest.approx(cgroup.cpu_seconds(), rel=0.02), cgroup.name
    assert health.daemon.metrics(threads)["page_faults"] > 12_000


def test_a_storm_of_context_switches(health, cpu):
    ping, pong = health.top.child("ping"), health.top.child("pong")
    with subprocess.Popen(
        [WORKLOADS / "pingpong"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as game:
        players = {game.pid: ping, int(game.stdout.readline()): pong}
        wait_for(lambda: all(map(proc.is_asleep, players)), "the players to wait")
        for pid, cgroup in players.items():
            os.sched_setaffinity(pid, {cpu})
            cgroup.add(pid)

        def switches():
            return sum(proc.counters(pid)["context_switches"] for pid in players)

        before = switches()
        while switches() < before + 300_000:
            print("\n" * 49, file=game.stdin, flush=True)
            for _ in range(50):
                game.stdout.readline()
        health.check()
        counted = sum(health.daemon.metrics(each)["context_switches"] for each in (ping, pong))
        assert counted == pytest.approx(switches() - before, rel=0.001)
