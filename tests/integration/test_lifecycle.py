"""Cgroups that come and go, and tasks that move between them."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from harness.actor import ACTOR, join_steps
from harness.prometheus import scrape

CPU_TOTAL = "perfwatch_cgroup_cpu_seconds_total"


def approx_of_removed(daemon, seconds):
    """cpu.stat goes with its cgroup. The perf engine then has cpu-clock, which misses switching."""
    return approx(seconds, rel=0.01 if daemon.engine == "bpf" else 0.05)


def live_and_remove(daemon, cgroup, start_actor, seconds):
    """Returns the CPU time that the cgroup had used when it was removed."""
    daemon.wait_until_known(cgroup)
    actor = start_actor(cgroup).do("spin", seconds)
    actor.kill()
    used = cgroup.cpu_seconds()
    cgroup.remove()
    return used


def test_a_removed_cgroup_keeps_its_name_and_totals(engine_daemon, subtree, start_actor):
    gone = subtree.child("gone.service")
    used = live_and_remove(engine_daemon, gone, start_actor, 0.2)
    engine_daemon.settle()

    rows = engine_daemon.rows(subtree)
    assert (rows[gone.path]["name"], rows[gone.path]["removed"]) == ("gone.service", True)
    assert rows[subtree.path]["removed"] is False
    samples, expected = scrape(engine_daemon), approx_of_removed(engine_daemon, used)
    for cgroup in (gone, subtree):
        assert engine_daemon.metrics(cgroup)["cpu_seconds"] == expected
        assert samples[CPU_TOTAL, cgroup.path] == expected
    assert engine_daemon.status()["removed_cgroups"] >= 1


def test_a_path_made_again_carries_on(engine_daemon, subtree, start_actor):
    again = subtree.child("again")
    first = live_and_remove(engine_daemon, again, start_actor, 0.2)
    again.create()
    engine_daemon.settle()
    assert scrape(engine_daemon)[CPU_TOTAL, again.path] == approx_of_removed(engine_daemon, first)

    start_actor(again).do("spin", 0.1)
    engine_daemon.settle()

    both = approx_of_removed(engine_daemon, first + again.cpu_seconds())
    row = engine_daemon.rows(subtree)[again.path]
    assert row["removed"] is False
    assert row["metrics"]["cpu_seconds"] == both
    assert all(value is None or value >= 0 for value in row["metrics"].values())
    assert scrape(engine_daemon)[CPU_TOTAL, again.path] == both
    assert engine_daemon.metrics(subtree)["cpu_seconds"] == both


def test_a_cgroup_older_than_the_daemon_counts_from_its_start(
    engine, start_daemon, subtree, start_actor, cpu
):
    old = subtree.child("old/older")
    actor = start_actor(old, cpu)
    rival = start_actor(cpu=cpu).begin("spin", 0.05)  # gives the actor a past of waiting
    before = actor.do("spin", 0.05, "touch", 5000).counters()
    rival.finish()
    used_before = old.cpu_seconds()

    late = start_daemon("--engine", engine)
    after = actor.do("spin", 0.2, "touch", 1000).counters()
    late.settle()

    metrics = late.metrics(old)
    assert metrics["cpu_seconds"] == approx(old.cpu_seconds() - used_before, rel=0.01)
    assert metrics["page_faults"] == approx(after["page_faults"] - before["page_faults"], abs=5)
    if engine == "bpf":
        waited = after["wait_seconds"] - before["wait_seconds"]
        assert metrics["wait_seconds"] == approx(waited, rel=0.05, abs=0.001)


def test_a_task_moves_itself_in_mid_slice(engine_daemon, subtree, start_actor):
    faulting, spinning = subtree.child("faulting"), subtree.child("spinning")
    engine_daemon.wait_until_known(faulting, spinning)

    lap = [*join_steps(faulting), "touch", 500, "spin", 0.01, *join_steps(spinning), "spin", 0.02]
    start_actor().do(*lap * 10)
    engine_daemon.settle()

    for cgroup in (faulting, spinning):
        assert engine_daemon.metrics(cgroup)["cpu_seconds"] == approx(
            cgroup.cpu_seconds(), rel=0.02
        )
    assert engine_daemon.metrics(faulting)["page_faults"] == approx(5000, abs=50)
    assert engine_daemon.metrics(spinning)["page_faults"] < 50


def test_a_running_task_is_moved_by_another_process(engine_daemon, subtree, start_actor):
    brief, long = subtree.child("brief"), subtree.child("long")
    engine_daemon.wait_until_known(brief, long)

    actor = start_actor(brief).begin("spin", 0.5)
    for cgroup, stay in [(brief, 0.03), (long, 0.06)] * 4:
        cgroup.add(actor.pid)
        time.sleep(stay)
    actor.finish()
    engine_daemon.settle()

    for cgroup in (brief, long):
        assert engine_daemon.metrics(cgroup)["cpu_seconds"] == approx(
            cgroup.cpu_seconds(), rel=0.02, abs=0.001
        )
    assert engine_daemon.metrics(subtree)["cpu_seconds"] == approx(subtree.cpu_seconds(), rel=0.01)


def test_short_jobs_are_reported_by_name(engine_daemon, subtree):
    def run_job(number):
        with subtree.child(f"job-{number}.scope") as job:
            subprocess.run([ACTOR, *map(str, join_steps(job)), "spin", "0.02"], check=True)
            return job.path, job.cpu_seconds()

    with ThreadPoolExecutor(2) as pool:
        used = dict(pool.map(run_job, range(100)))
    engine_daemon.settle()

    rows = engine_daemon.rows(subtree)
    reported = {path: row["metrics"]["cpu_seconds"] for path, row in rows.items()}
    missed = {
        path: (reported.get(path), seconds)
        for path, seconds in used.items()
        if reported.get(path) != approx(seconds, rel=0.1)
    }
    assert len(missed) <= 2, missed
    assert reported[subtree.path] == approx(subtree.cpu_seconds(), rel=0.01)


def test_more_busy_cgroups_on_a_cpu_than_the_engine_has_slots(daemon, subtree, start_actor, cpu):
    if daemon.engine != "bpf":
        pytest.skip(f"only the bpf engine has slots: {daemon.status()['engine_note']}")
    cgroups = [subtree.child(f"busy-{i}") for i in range(320)]
    actors = [start_actor(cgroup, cpu) for cgroup in cgroups]
    lost_before = daemon.status()["lost_records"]

    # Each has its own number of faults, and comes back after the others have taken its slot.
    # They go in waves: all at once, they would fill the ring while the daemon waits for their CPU.
    wave = 40
    for first in [*range(0, len(actors), wave)] * 3:
        numbers = range(first, first + wave)
        for actor in [actors[i].begin("touch", i + 1, "nap", 1) for i in numbers]:
            actor.finish()
        assert daemon.status()["lost_records"] == lost_before
    expected = [actor.counters() for actor in actors]
    daemon.settle()

    rows = daemon.rows(subtree)
    for cgroup, counters in zip(cgroups, expected):
        metrics = rows[cgroup.path]["metrics"]
        assert metrics["page_faults"] == counters["page_faults"], cgroup.name
        assert metrics["context_switches"] == approx(counters["context_switches"], abs=1)
    assert rows[subtree.path]["metrics"]["cpu_seconds"] == approx(subtree.cpu_seconds(), rel=0.02)
    assert daemon.status()["lost_records"] == lost_before
