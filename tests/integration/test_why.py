"""/v1/why on real contention. A task that is always ready waits behind a neighbour on its CPU for
as long as that neighbour runs, so the oracle is the neighbour's cpu.stat."""

import os
import shlex
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from harness import Actor, Cgroup, proc, wait_for
from harness.cgroup import cpu_limit
from harness.daemon import WHOLE_TEST, between
from harness.prometheus import scrape

FOREVER = 1000


def why(daemon, cgroup, **span):
    reply = daemon.get("/v1/why", cgroup=cgroup.path, **span)
    assert reply.status == 200, reply.body
    return reply.json()


def why_so_far(daemon, cgroup):
    daemon.settle()
    return why(daemon, cgroup, since=WHOLE_TEST)


def why_in_the_next_tick(daemon, cgroup):
    return why(daemon, cgroup, **between(daemon.settle(), daemon.settle()))


def share(reply, kind, cgroup=None):
    return sum(
        cause["share"]
        for cause in reply["causes"]
        if cause["kind"] == kind and (not cgroup or cause["cgroup"] == cgroup.path)
    )


def seconds_behind(reply, cgroup):
    return share(reply, "neighbour", cgroup) * reply["wait_seconds"]


def work(actors, seconds):
    with proc.real_time():  # or the first could keep the test from starting the others
        for actor in actors:
            actor.begin("spin", seconds)
    for actor in actors:
        actor.finish()


@pytest.fixture
def start_favoured(start_actor, contended_cpu):
    return lambda cgroup, count=1: [start_actor(cgroup, contended_cpu, True) for _ in range(count)]


@pytest.mark.alone
@pytest.mark.plain
def test_neighbours_get_their_shares(daemon, subtree, start_actor, start_favoured, two_cpus):
    victim, large, small, far = map(subtree.child, ["victim", "large", "small", "far"])
    (waiting,), hogs = start_favoured(victim), start_favoured(large, 3)
    neighbours = [*hogs, *start_favoured(small), start_actor(far, two_cpus[0])]
    waiting.begin("spin", FOREVER)
    work(neighbours[::-1], 0.25)
    waiting.kill()
    reply = why_so_far(daemon, victim)

    for cgroup in (large, small):
        expected = pytest.approx(cgroup.cpu_seconds(), abs=0.05 * reply["wait_seconds"])
        assert seconds_behind(reply, cgroup) == expected, cgroup.name
    assert share(reply, "neighbour", far) == 0
    assert sum(cause["share"] for cause in reply["causes"]) == pytest.approx(1, abs=0.001)
    assert reply["causes"][0]["cgroup"] == large.path
    assert "mostly behind large" in reply["summary"]
    assert reply["neighbour_process"]["pid"] in [hog.pid for hog in hogs]
    assert reply["next_command"] in reply["summary"]
    assert daemon.client.run(*shlex.split(reply["next_command"])[1:]).returncode == 0


def test_who_ran_while_it_slept_is_not_blamed(daemon, subtree, start_favoured):
    victim, early, late = map(subtree.child, ["victim", "early", "late"])
    (waiting,) = start_favoured(victim)
    before, meanwhile = start_favoured(early), start_favoured(late)
    work(before, 0.1)
    waiting.begin("spin", FOREVER)
    work(meanwhile, 0.2)
    waiting.kill()
    reply = why_so_far(daemon, victim)

    expected = pytest.approx(late.cpu_seconds(), abs=0.15 * reply["wait_seconds"])
    assert share(reply, "neighbour", early) == 0
    assert seconds_behind(reply, late) == expected


@pytest.mark.parametrize("homes", ["aaaa", "abcd"], ids=["together", "apart"])
def test_too_many_threads_are_its_own_fault(daemon, subtree, start_favoured, homes):
    """In two pairs, each child could have findings of its own, and those would come first."""
    children = {name: subtree.child(name) for name in set(homes)}
    work([actor for name in homes for actor in start_favoured(children[name])], 0.1)
    reply = why_so_far(daemon, subtree)

    assert reply["causes"][0]["kind"] == "self" and share(reply, "self") > 0.8
    assert "its own threads" in reply["summary"]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_quota_is_blamed_and_not_who_runs_meanwhile(
    daemon, subtree, start_actor, contended_cpu, threads
):
    limited, bystander = subtree.child("limited"), subtree.child("bystander")
    victim = limited.child("victim")
    with ExitStack() as stack:
        limit = stack.enter_context(cpu_limit(limited, 0.1, favoured=True))
        actors = [stack.enter_context(Actor(victim, contended_cpu)) for _ in range(threads)]
        for actor in actors:
            limit.add(actor.pid)
        meanwhile = start_actor(bystander, contended_cpu).begin("spin", FOREVER)
        work(actors, 0.09 / threads)
        meanwhile.kill()
        reply = why_so_far(daemon, victim)

    assert reply["causes"][0]["kind"] == "throttled", reply
    assert reply["causes"][0]["limit"] == limited.path
    assert share(reply, "throttled") > 0.7 and share(reply, "neighbour", bystander) < 0.2, reply
    assert f"throttled by the CPU limit of {limited.path}" in reply["summary"]


def test_throttled_time_is_the_controllers(engine_daemon, subtree, contended_cpu):
    victim = subtree.child("victim")
    engine_daemon.wait_until_known(victim)
    with cpu_limit(victim, 0.2, favoured=True) as limit, Actor(victim, contended_cpu) as actor:
        limit.add(actor.pid)

        def have_the_limit_read():
            """The daemon reads it at the tick after the cgroup has run and waited."""
            actor.do("spin", 0.001, "nap", 50)
            engine_daemon.settle()
            return engine_daemon.metrics(victim)["throttled_seconds"]

        have_the_limit_read()
        actor.do("spin", 0.15)
        wait_for(
            lambda: have_the_limit_read() == pytest.approx(limit.throttled_seconds(), rel=0.01),
            "the throttled time to be that of cpu.stat",
        )
        expected = limit.throttled_seconds()

    assert expected > 0.3
    assert engine_daemon.metrics(subtree)["throttled_seconds"] == pytest.approx(expected, rel=0.01)
    series = ("perfwatch_cgroup_throttled_seconds_total", victim.path)
    assert scrape(engine_daemon)[series] == pytest.approx(expected, rel=0.01)
    assert "throttled by its own CPU limit" in why(engine_daemon, victim, since="@0")["summary"]


@pytest.mark.alone
@pytest.mark.plain
def test_it_says_when_nothing_held_it_back(daemon, subtree, start_favoured):
    def undisturbed():
        cgroup = subtree.unique_child()
        counters = start_favoured(cgroup)[0].do("spin", 0.2).counters()
        return counters["wait_seconds"] < 0.04 * counters["cpu_seconds"] and cgroup

    idle = subtree.child("idle")
    alone = wait_for(undisturbed, "a run without other load")
    replies = why_so_far(daemon, alone), why(daemon, idle)
    for reply, words in zip(replies, ["nothing held it back", "did not run"]):
        assert reply["causes"] == []
        assert words in reply["summary"]


def test_the_perf_engine_says_what_it_cannot_know(start_daemon):
    reply = start_daemon("--engine", "perf").get("/v1/why").json()
    assert reply["wait_seconds"] is None
    assert reply["causes"] == []
    assert "perf engine" in reply["summary"]
    assert "perf engine" in reply["unavailable"]["wait_seconds"]


def test_percentiles_changes_and_pressure(daemon, subtree, start_favoured):
    actors = start_favoured(subtree, 2)
    daemon.settle()
    since = daemon.settle(daemon.settle() + 1)
    for actor in [actor.begin("touch", 5000, "spin", 0.15) for actor in actors]:
        actor.finish()
    reply = why(daemon, subtree, **between(since, daemon.settle()))

    waits = sum(actor.counters()["context_switches"] for actor in actors)
    assert 0 < reply["wait_p50_seconds"] <= reply["wait_p99_seconds"]
    assert reply["wait_p50_seconds"] < 2.5 * reply["wait_seconds"] / waits
    assert reply["wait_p99_seconds"] > 0.6 * reply["wait_seconds"] / waits
    assert scrape(daemon)["perfwatch_cgroup_wait_p99_seconds", subtree.path] > 0

    faults = next(change for change in reply["changes"] if change["metric"] == "page_faults")
    assert faults["value"] == pytest.approx(10_000, rel=0.02)
    assert faults["before"] < 1000

    if not Path("/proc/pressure/cpu").exists() or daemon.hierarchy.version == 1:
        assert reply["pressure"] is None and reply["unavailable"]["pressure"]
        return
    total = int((subtree.directory / "cpu.pressure").read_text().split("total=")[1].split()[0])
    wait_for(
        lambda: why(daemon, subtree, since="@0")["pressure"]["cpu"]["some_seconds"]
        == pytest.approx(total / 1e6, rel=0.01),
        "its turn to have its pressure read",
    )


@contextmanager
def running(cgroup: Cgroup, cpu, *command):
    def enter():
        proc.take_precedence()
        os.sched_setaffinity(0, {cpu})
        cgroup.add(0)

    with subprocess.Popen(command, preexec_fn=enter, stdout=subprocess.DEVNULL) as process:
        try:
            yield
            assert process.poll() is None, f"{command[0]} ended early"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.alone
@pytest.mark.plain
def test_redis_beside_a_compile(daemon, subtree, contended_cpu, two_cpus, tmp_path, needs):
    needs("redis-server")
    needs("cc")
    redis, build, load = map(subtree.child, ["redis.service", "build.scope", "load"])
    path = str(tmp_path / "redis")
    source = tmp_path / "large.c"
    source.write_text("".join(f"int f{i}(int x) {{ return x * {i} % 7; }}\n" for i in range(3000)))
    compile_forever = f"while :; do cc -O2 -S -o /dev/null {source}; done"

    def answers():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(path) == 0

    with ExitStack() as stack:
        server = ("redis-server", "--port", "0", "--unixsocket", path, "--save", "")
        stack.enter_context(running(redis, contended_cpu, *server))
        wait_for(answers, "redis to listen")
        requests = ("redis-benchmark", "-s", path, "-l", "-q", "-t", "set")
        stack.enter_context(running(load, two_cpus[0], *requests))
        for _ in range(3):
            stack.enter_context(running(build, contended_cpu, "sh", "-c", compile_forever))
        reply = why_in_the_next_tick(daemon, redis)

    assert share(reply, "neighbour", build) > 0.8, reply
    assert reply["neighbour_process"]["comm"] == "cc1"
