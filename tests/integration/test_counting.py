"""Each engine's numbers against the kernel's own accounts."""

import math
import mmap
import os
import time

import pytest
from pytest import approx

from harness import proc, wait_for
from harness.health import CPU_TOTAL
from harness.prometheus import scrape

# A migration before a missed switch is counted at the task's next one.
CATCH_UP = ("nap", 2)


@pytest.fixture
def both_engines(start_daemon):
    """For the tests that run alone, where waiting for each engine in turn would cost twice."""
    return [start_daemon("--engine", name, "--sample-hz", "0") for name in ("bpf", "perf")]


def test_cpu_time_matches_cpu_stat_and_a_parent_includes_its_children(
    engine_daemon, subtree, start_actor
):
    parent = subtree.child("parent")
    child, grandchild = parent.child("child"), parent.child("between/grandchild")
    idle = subtree.child("idle")
    engine_daemon.wait_until_known(child, grandchild, idle)

    actors = [
        start_actor(child).begin("spin", 0.3, "touch", 1000),
        start_actor(grandchild).begin("spin", 0.2, "touch", 2000),
    ]
    for actor in actors:
        actor.finish()
    engine_daemon.settle()

    for cgroup in (child, grandchild, parent, subtree):
        assert engine_daemon.metrics(cgroup)["cpu_seconds"] == approx(
            cgroup.cpu_seconds(), rel=0.01
        )
    for metric in ("cpu_seconds", "context_switches", "cpu_migrations", "page_faults"):
        parts = [engine_daemon.metrics(cgroup)[metric] for cgroup in (child, grandchild)]
        assert engine_daemon.metrics(parent)[metric] == approx(sum(parts), rel=0.01), metric
    assert engine_daemon.metrics(idle)["cpu_seconds"] == 0


@pytest.mark.alone
@pytest.mark.plain
def test_a_task_that_never_leaves_its_cpu_is_counted_while_it_runs(
    subtree, both_engines, start_actor, two_cpus
):
    actor = start_actor(subtree, two_cpus[1])
    try:
        os.sched_setscheduler(actor.pid, os.SCHED_FIFO, os.sched_param(1))
    except PermissionError:
        pytest.skip("real-time scheduling is not allowed here")

    # Start half a second before a tick, so that only a flush can tell of the slice by then.
    time.sleep((0.5 - time.time()) % 1)
    tick = math.ceil(time.time())
    actor.begin("spin", 0.8)
    before_tick = reading = 0.0
    while time.time() < tick:  # vouches for the reading that was taken before it
        before_tick = reading
        time.sleep(0.005)
        reading = subtree.cpu_seconds()
    for daemon in both_engines:
        daemon.settle(tick)
        so_far = daemon.metrics(subtree)["cpu_seconds"]
        assert 0.99 * before_tick <= so_far <= 1.01 * subtree.cpu_seconds(), daemon.engine

    actor.finish()
    end = time.time()
    for daemon in both_engines:
        daemon.settle(end)
        assert daemon.metrics(subtree)["cpu_seconds"] == approx(subtree.cpu_seconds(), rel=0.01)


def test_faults_and_switches_match_proc(engine_daemon, subtree, start_actor):
    touching, napping = subtree.child("touching"), subtree.child("napping")
    engine_daemon.wait_until_known(touching, napping)

    faults = start_actor(touching).do("touch", 50_000).counters()["page_faults"]
    napper = start_actor(napping).do("nap", 500)
    engine_daemon.settle()

    assert faults >= 50_000
    assert engine_daemon.metrics(touching)["page_faults"] == approx(faults, abs=5)
    switches = napper.counters()["context_switches"]
    assert switches > 100
    assert engine_daemon.metrics(napping)["context_switches"] == approx(switches, abs=3)
    assert engine_daemon.metrics(napping)["page_faults"] < 100


def test_major_faults_match_proc(engine_daemon, subtree, start_actor, tmp_path):
    engine_daemon.wait_until_known(subtree)
    file = tmp_path / "pages"
    file.write_bytes(b"x" * 200 * mmap.PAGESIZE)

    expected = start_actor(subtree).do("page-in", file, "touch", 300).counters()
    if expected["major_faults"] < 100:
        pytest.skip(f"files in {tmp_path} never leave the page cache")
    engine_daemon.settle()

    metrics = engine_daemon.metrics(subtree)
    assert metrics["major_faults"] == expected["major_faults"]
    assert metrics["page_faults"] == approx(expected["page_faults"], abs=5)


def test_wait_matches_schedstat_or_is_unknown(engine_daemon, subtree, start_actor, cpu):
    pair, single = subtree.child("pair"), subtree.child("single")
    engine_daemon.wait_until_known(pair, single)

    actors = [start_actor(cgroup, cpu) for cgroup in (pair, pair, single)]
    rival = start_actor(cpu=cpu).begin("spin", 600)  # they wait even if they miss each other
    for actor in actors:
        actor.begin("spin", 0.05)
    waits = [actor.finish().counters()["wait_seconds"] for actor in actors]
    rival.kill()
    engine_daemon.settle()

    if engine_daemon.engine == "perf":
        assert engine_daemon.metrics(pair)["wait_seconds"] is None
        assert engine_daemon.top(cgroup=pair.path)["unavailable"]["wait_seconds"]
        return
    assert sum(waits) > 0.1
    assert engine_daemon.metrics(pair)["wait_seconds"] == approx(sum(waits[:2]), rel=0.05)
    assert engine_daemon.metrics(single)["wait_seconds"] == approx(waits[2], rel=0.05)
    assert engine_daemon.metrics(subtree)["wait_seconds"] == approx(sum(waits), rel=0.05)


def wait_for_more_cpu_time(cgroups, seconds):
    goals = [(cgroup, cgroup.cpu_seconds() + seconds) for cgroup in cgroups]
    wait_for(lambda: all(cgroup.cpu_seconds() > goal for cgroup, goal in goals), "them to run")


def test_migrated_tasks_keep_their_wait_and_migrations(
    engine_daemon, subtree, start_actor, two_cpus, tmp_path
):
    hopping = subtree.child("hopping")
    herded = [subtree.child(f"herded-{i}") for i in range(3)]
    engine_daemon.wait_until_known(hopping, *herded)

    hops = [word for cpu in two_cpus * 20 for word in ("cpu", cpu)]
    hopper = start_actor(hopping, two_cpus[1]).do(*hops, *CATCH_UP)

    # All three share a CPU at any time, so most moves find their task waiting in the run queue.
    # None is moved in its sleep, which would spoil the kernel's account.
    actors = [start_actor(cgroup, two_cpus[1]) for cgroup in herded]
    for actor in actors:
        actor.begin("spin-until", tmp_path / "enough")
    for cpu in two_cpus * 5:
        for actor in actors:
            os.sched_setaffinity(actor.pid, {cpu})
        wait_for_more_cpu_time(herded, 0.01)
    (tmp_path / "enough").touch()
    expected = [actor.finish().do(*CATCH_UP).counters() for actor in actors]
    engine_daemon.settle()

    assert hopper.counters()["cpu_migrations"] == 40
    assert engine_daemon.metrics(hopping)["cpu_migrations"] == 40
    for cgroup, counters in zip(herded, expected):
        metrics = engine_daemon.metrics(cgroup)
        assert metrics["cpu_seconds"] == approx(cgroup.cpu_seconds(), rel=0.01)
        if engine_daemon.engine == "bpf":
            assert metrics["cpu_migrations"] == counters["cpu_migrations"]
            assert metrics["wait_seconds"] == approx(counters["wait_seconds"], rel=0.05)
        else:  # perf's event counts once however often a task moved between two runs
            assert 0 < metrics["cpu_migrations"] <= counters["cpu_migrations"]


def move_in_its_sleep(actor, two_cpus):
    """Returns whether it was still on its run queue, since else it moves only when it wakes."""
    os.sched_setaffinity(actor.pid, {two_cpus[1]})
    actor.begin("spin", 0.005).hear_done()
    wait_for(lambda: proc.state(actor.pid) == "S", "the actor to sleep")
    before = actor.counters()["cpu_migrations"]
    os.sched_setaffinity(actor.pid, {two_cpus[0]})
    return actor.counters()["cpu_migrations"] > before


@pytest.mark.plain
def test_a_task_that_is_moved_in_its_sleep_does_not_wait(
    start_daemon, subtree, start_actor, two_cpus
):
    """From Linux 6.12 a task that has had more than its share stays on the run queue, asleep, until
    the others have caught up. If it is moved then, schedstat may count its sleep as wait."""
    sleeper = start_actor(subtree, two_cpus[1])
    earlier = start_daemon("--engine", "bpf", "--sample-hz", "0")
    rival = start_actor(cpu=two_cpus[1]).begin("spin", 600)
    os.setpriority(os.PRIO_PROCESS, sleeper.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)
    moved = any(move_in_its_sleep(sleeper, two_cpus) for _ in range(20))
    rival.kill()
    later = start_daemon("--engine", "bpf", "--sample-hz", "0")

    def waits():
        moment = time.time()
        for daemon in (earlier, later):
            daemon.settle(moment)
        return [daemon.metrics(subtree)["wait_seconds"] for daemon in (earlier, later)]

    before = waits()
    assert waits() == before
    assert before[1] == 0

    start = time.monotonic()
    sleeper.do()
    awake_seconds = time.monotonic() - start
    print(f"moved: {moved}; wait by schedstat: {sleeper.counters()['wait_seconds']:.3f} s")
    for first, last in zip(before, waits()):
        assert last - first <= awake_seconds + 0.01


@pytest.mark.plain
def test_the_sampler_finds_the_hottest_processes(engine_daemon, subtree, start_actor):
    service, other = subtree.child("service"), subtree.child("other")
    worker = service.child("worker")
    engine_daemon.wait_until_known(worker, other)

    stranger = start_actor(other).begin("name", "stranger", "spin", 0.2)
    hot, warm = start_actor().do("name", "hot"), start_actor().do("name", "warm")
    worker.add(hot.pid)  # only now, or a sample could meet its first name
    service.child("helper").add(warm.pid)
    hot.do("spin", 0.9)
    warm.do("spin", 0.25)
    stranger.finish()
    hot.kill()  # its name must outlive it
    engine_daemon.settle()

    top = engine_daemon.top(cgroup=service.path, since="5m")
    assert [(process["pid"], process["comm"]) for process in top["processes"]] == [
        (hot.pid, "hot"),
        (warm.pid, "warm"),
    ]
    assert top["sample_hz"] == 49
    assert top["samples"] == sum(process["samples"] for process in top["processes"])


@pytest.mark.alone
@pytest.mark.plain
def test_the_root_leaves_out_idle_time(subtree, both_engines, start_actor):
    def root_totals():
        moment = time.time()
        for daemon in both_engines:
            daemon.settle(moment)
        return [scrape(daemon)[CPU_TOTAL, "/"] for daemon in both_engines]

    def busy_seconds():
        return time.monotonic() * os.cpu_count() - proc.idle_seconds()

    # The two readings of /proc enclose both ticks, however late those are.
    busy_before = busy_seconds()
    before = root_totals()
    start_actor(subtree).do("spin", 0.2)
    after = root_totals()
    busy = busy_seconds() - busy_before

    # The perf engine reads /proc/stat, whose busy time is sampled at the timer tick.
    slack = 0.1 * os.cpu_count()
    for first, last in zip(before, after):
        assert 0.99 * subtree.cpu_seconds() <= last - first <= busy + slack
