"""Runs the lines of docs/recipes.md through a shell, as they are written there.

Each test unpacks all the lines of its section, so a new line fails until it is tested.
"""

import csv
import functools
import os
import re
import shlex
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from pytest import approx

from capturing import Crowd, Running, json_lines, refusal, succeeded, table_count, tally
from harness import Daemon, wait_for
from harness.actor import ACTOR
from harness.perf_stat import WITH_TRACEFS
from harness.programs import CLIENT

pytestmark = pytest.mark.unsampled

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
RECIPES = {
    int(section.partition(".")[0]): re.findall(r"^perfwatchctl .*", section, re.MULTILINE)
    for section in PAGE.split("\n## ")[1:]
}
STAND_INS = {
    "cycles": "cpu-clock",
    "instructions": "task-clock",
    "cache-misses": "page-faults",
    "INST_RETIRED:ANY_P": "perf::PERF_COUNT_SW_PAGE_FAULTS",
    "r00c0": "minor-faults",
    "cpu/event=0xc0,umask=0x00/": "software/config=2/",
    "cpu/mem-loads,ldlat=30/pp": "page-faults",
}
HEX = "0x[0-9a-f]+"
PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")


@pytest.fixture(scope="module")
def tracing_daemon(root):
    with Daemon(wrapper=WITH_TRACEFS) as started:
        yield started


@pytest.fixture(scope="module")
def can_count(tracing_daemon):
    return functools.cache(
        lambda event: tracing_daemon.client.run("stat", "-e", event, "--", "true").returncode == 0
    )


@pytest.fixture
def here(can_count):
    """Puts a software event in place of each one that this machine lacks."""

    def adapt(text):
        for event, stand_in in STAND_INS.items():
            if event in text and not can_count(event):
                text = text.replace(event, stand_in)
        return text

    return adapt


@pytest.fixture
def start(tracing_daemon, tmp_path):
    """Starts a line. `app` is the shell script that ./app runs."""
    with ExitStack() as stack:

        def start_line(line, pid=None, app="exec actor touch 2000 spin 0.05"):
            (tmp_path / "app").write_text(f"#!/bin/sh\n{app}\n")
            (tmp_path / "app").chmod(0o755)
            environment = os.environ | {
                "PATH": f"{CLIENT.parent}:{ACTOR.parent}:{os.environ['PATH']}",
                "PERFWATCH_SOCKET": str(tracing_daemon.socket),
                "PID": str(pid),
            }
            shell = ["sh", "-c", f"exec {line}"]
            return stack.enter_context(Running(shell, cwd=tmp_path, env=environment))

        yield start_line


def rows(result):
    return [line.split() for line in succeeded(result).stdout.splitlines()]


def executable_ranges(pid):
    lines = (line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines())
    return [range(*(int(end, 16) for end in at.split("-"))) for at, how, *_ in lines if "x" in how]


def test_the_page_has_the_nine_jobs():
    assert list(RECIPES) == list(range(1, 10))


@pytest.mark.alone  # the threads leave others no CPU
def test_1_instruction_pointers_of_a_thousand_threads(start, here, can_count):
    (line,) = RECIPES[1]
    rounds = 30_000  # about a period
    if not can_count("instructions"):
        # A virtual machine cannot always serve a timer every 100 µs. What it skips counts as lost.
        line, rounds = line.replace("-c 100000 ", "-c 1000000 "), 500_000

    with Crowd(1000) as crowd:
        plain = start(here(line), crowd.pid).armed()
        wait_for(lambda: crowd.do("spin", rounds) or plain.stdout().count("\n") > 1000, "samples")
        result = succeeded(plain.interrupt())
        addresses, code = result.stdout.splitlines(), executable_ranges(crowd.pid)
        samples, lost = tally(result.stderr)
        assert samples == len(addresses) > 100 * lost
        assert all(re.fullmatch(HEX, address) for address in addresses)
        inside = sum(any(int(address, 16) in part for part in code) for address in addresses)
        assert inside >= 0.99 * len(addresses)  # a hardware interrupt can skid into the kernel

        with_threads = start(here(line) + " --fields tid", crowd.pid).armed()
        crowd.do("start", 10)

        def all_were_sampled():
            crowd.do("spin", rounds)
            return crowd.workers() <= set(map(int, re.findall(r" (\d+)\n", with_threads.stdout())))

        wait_for(all_were_sampled, "a sample from each thread")
        assert len(crowd.workers()) == 1010
        assert "picked up after they started: 10\n" in succeeded(with_threads.interrupt()).stderr


def test_2_every_miss_of_a_command_as_csv(start, here, can_count, tmp_path, cpu):
    (line,) = RECIPES[2]
    began = time.time()
    result = start(here(line), app=f"actor cpu {cpu} touch 20000; exit 7").finish()

    with (tmp_path / "misses.csv").open() as file:
        titles, *samples = csv.reader(file)
    assert succeeded(result, 7).stdout == "" and titles == ["time", "period", "cpu"]
    assert tally(result.stderr)[0] == len(samples) > 0
    assert all(began < float(moment) < time.time() for moment, _, _ in samples)
    assert statistics.mode(int(where) for _, _, where in samples) == cpu
    if not can_count("cache-misses"):
        counted = table_count(result.stderr, "page-faults")
        assert sum(int(period) for _, period, _ in samples) == counted == approx(20_000, abs=500)


def test_3_major_faults_of_a_cgroup_each_second(start, subtree, start_actor, tmp_path, two_cpus):
    (line,) = RECIPES[3]
    service = subtree.child("service")
    named, sibling = (start_actor(service, cpu) for cpu in two_cpus)
    nested, outsider = start_actor(service.child("nested")), start_actor(subtree.child("other"))
    data = tmp_path / "data"
    data.write_bytes(os.urandom(50 * PAGE_SIZE))

    running = start(line, named.pid).armed()
    for actor in named, sibling, nested, outsider:
        actor.do("page-in", data)
    expected = sum(actor.counters()["major_faults"] for actor in (named, sibling, nested))
    if expected == 0:
        pytest.skip("this file system cannot drop a file from memory")
    result = succeeded(running.wait_for_lines(3).interrupt())
    intervals, _, summary = result.stdout.partition("\n\n")

    _, *seconds = map(str.split, intervals.splitlines())
    first, second = (float(row[0]) for row in seconds[:2])
    assert first >= 0.99 and second >= 1.99 and min(first, second - first) < 1.5  # one may be late
    assert sum(int(row[1]) for row in seconds) == table_count(summary, "major-faults") == expected
    assert service.path in summary


def test_4_events_by_name(start, here):
    listing, generic, specific = RECIPES[4]

    listed = succeeded(start(listing).finish()).stdout
    assert re.search(r"^page-faults OR faults +\[software\] \w+ \w+", listed, re.MULTILINE)
    assert "cpu-clock" not in listed

    table = succeeded(start(here(generic)).finish()).stdout
    assert table_count(table, "Page-Faults:u") == approx(2000, abs=300)
    assert table_count(table, "page-faults:k") < 100
    assert table_count(table, "sched:sched_process_exec") == 2  # the script's, and the actor's
    assert table_count(table, here("cycles")) > 0 and table_count(table, here("instructions")) > 0

    table = succeeded(start(here(specific)).finish()).stdout
    for event in "INST_RETIRED:ANY_P", "r00c0", "cpu/event=0xc0,umask=0x00/":
        count = table_count(table, here(event))
        assert here(event) == event or count == approx(2000, abs=300)


def test_5_several_events_and_targets(start, here, subtree, start_actor):
    two_events, by_frequency, randomized, on_a_cpu = RECIPES[5]

    with_a_child = "actor touch 9000; exec actor touch 3000 spin 0.1"
    samples = rows(start(two_events, app=with_a_child).finish())
    credited = Counter(event for event, *_ in samples)
    assert len({pid for _, _, pid, *_ in samples}) == 1
    assert credited.pop("page-faults/period=100/") == approx(31, abs=3)
    assert credited.pop("cpu-clock/period=1000000/") == approx(110, rel=0.5)
    assert not credited

    actor, outsider = start_actor(subtree), start_actor()
    outsider.begin("spin", 0.3)
    running = start(here(by_frequency), actor.pid).armed()
    actor.do("spin", 0.3)
    samples = rows(running.interrupt())
    assert {(pid, cgroup) for _, pid, _, cgroup in samples} == {(str(actor.pid), subtree.path)}
    assert len(samples) >= 15

    running = start(here(randomized), actor.pid).armed()
    actor.do("spin", 0.4)
    periods = [int(period) for _, period, _ in rows(running.interrupt())]
    low, middle, high = statistics.quantiles(periods)
    assert middle == approx(1_000_000, rel=0.25) and high - low > 30_000

    if 0 in os.sched_getaffinity(0):
        actor.do("cpu", 0)
        running = start(on_a_cpu).armed()
        before = actor.counters()["context_switches"]
        switches = actor.do("nap", 50).counters()["context_switches"] - before
        samples = rows(running.interrupt())
        assert {cpu for _, cpu, _ in samples} == {"0"}
        assert switches > 10  # a nap can be over before the task has left its CPU
        assert sum(pid == str(actor.pid) for _, _, pid in samples) == approx(switches, abs=1)


def test_6_a_group_read_at_each_sample(start, here, cpu):
    (line,) = RECIPES[6]
    pinned = f"taskset -c {cpu} {here(line)}"  # each CPU leaves part of a period unsampled
    result = succeeded(start(pinned, app="exec actor touch 20000 spin 0.05").finish())

    samples = list(csv.DictReader(result.stdout.splitlines()))
    assert list(samples[0]) == ["time", "tid", "cpu-clock", here("instructions"), "page-faults"]
    assert statistics.median(int(row["cpu-clock"]) for row in samples) == approx(1e6, rel=0.2)
    assert all(int(row[here("instructions")]) > 0 for row in samples)
    # The spin comes last, so nearly every fault is before the last sample.
    faults = sum(int(row["page-faults"]) for row in samples)
    assert faults == approx(table_count(result.stderr, "page-faults"), abs=20) and faults > 20_000


def test_7_sample_fields(start, here, subtree):
    common, raw, loads, *needing_hardware = RECIPES[7]

    joins = shlex.join(word for procs in subtree.procs_files for word in ("join", str(procs)))
    result = succeeded(start(common, app=f"exec actor {joins} touch 300").finish())
    samples = json_lines(result.stdout, "sample")
    ((ip, _),) = Counter(sample["ip"] for sample in samples).most_common(1)
    touches = [sample for sample in samples if sample["ip"] == ip]
    addresses = sorted(int(touch["addr"], 16) for touch in touches)
    assert addresses == [addresses[0] + page * PAGE_SIZE for page in range(300)]
    for touch in touches:
        assert touch["pid"] == touch["tid"] and touch["cpu"] in os.sched_getaffinity(0)
        assert touch["time"] == approx(time.time(), abs=60) and touch["period"] == 1
        assert touch["callchain"][0] == ip and touch["cgroup"] == subtree.path
        assert touch["code_page_size"] == PAGE_SIZE and not touch["data_page_size"]  # not there yet
        assert touch["user_regs"] == touch["intr_regs"]
        assert re.fullmatch(HEX, touch["user_regs"]["sp"])

    script, actor = rows(start(raw).finish())
    assert b"./app".hex() in script[1] and bytes(ACTOR).hex() in actor[1]

    samples = rows(start(here(loads), app="exec actor touch 5000").finish())
    assert samples and all(re.fullmatch(HEX, addr) for _, addr, _, _ in samples)

    # No software event has branch records or IBS registers, and none may be swapped in.
    for line in needing_hardware:
        result = start(line).finish()
        if result.returncode == 0:
            assert {len(sample) for sample in rows(result)} == {2}
        else:
            assert re.search("cycles|ibs_op|ibs_fetch", refusal(result, 1, 2))


def test_8_side_band_records(start):
    (line,) = RECIPES[8]
    output = succeeded(start(line, app="actor name renamed nap 20; true").finish()).stdout

    comms = json_lines(output, "comm")
    assert [(comm["comm"], comm["exec"]) for comm in comms] == [
        ("app", True),
        ("actor", True),
        ("renamed", False),
    ]
    script, actor = comms[0]["pid"], comms[1]["pid"]
    assert [(fork["ppid"], fork["pid"]) for fork in json_lines(output, "fork")] == [(script, actor)]
    assert [record["pid"] for record in json_lines(output, "exit")] == [actor, script]
    assert str(ACTOR.resolve()) in [mapping["path"] for mapping in json_lines(output, "mmap")]
    assert sum(turn["out"] for turn in json_lines(output, "switch") if turn["pid"] == actor) >= 5
    assert not json_lines(output, "sample")


def test_9_every_ending_has_a_full_summary(start, start_actor):
    by_samples, by_duration, open_ended = RECIPES[9]
    actor = start_actor().begin("spin", 600)

    endings = {
        "there were enough samples": start(by_samples, actor.pid).finish(),
        "the time was up": start(by_duration, actor.pid).finish(),
        "stopped on request": start(open_ended, actor.pid).wait_for_lines(1).interrupt(),
    }
    running = start(open_ended, actor.pid).wait_for_lines(1)
    actor.kill()
    endings["the target ended"] = running.finish()

    for ending, result in endings.items():
        assert f"seconds elapsed; {ending}\n" in result.stderr
        assert tally(result.stderr) == (len(rows(result)), 0)
        assert re.search(r"ms  cpu-clock +[\d,]+ +0 +[\d.]+s +[\d.]+s\n", result.stderr)
    assert len(rows(endings["there were enough samples"])) == 100
    elapsed = re.search(r"([\d.]+) seconds", endings["the time was up"].stderr)[1]
    assert 0.49 <= float(elapsed) < 5
