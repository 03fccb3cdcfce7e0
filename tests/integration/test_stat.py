"""perfwatchctl stat and events: the counts against perf stat, the command, and bad input."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from pytest import approx

from capturing import Running, json_lines, refusal, succeeded, summary_of, table_count
from harness import Client, wait_for
from harness.actor import ACTOR
from harness.perf_stat import WITH_TRACEFS, PerfStat, perf_can_count

pytestmark = pytest.mark.unsampled

TRACEPOINT = "syscalls:sys_enter_getppid"
WORK = ["touch", "20000", "getppid", "5000", "nap", "200"]
HARDWARE = ["cycles", "instructions", "branch-misses", "cache-misses", "stalled-cycles-backend"]


@pytest.fixture
def deterministic_events(root, needs):
    needs("perf")
    optional = filter(perf_can_count, [TRACEPOINT, "instructions:u"])
    return ["page-faults", "minor-faults:u", *optional]


def test_a_command_matches_perf_stat(start_daemon, deterministic_events):
    events = ",".join(deterministic_events)
    command = ["sh", "-c", '"$@"; "$@"', "sh", str(ACTOR), *WORK]
    report = subprocess.run(
        [*WITH_TRACEFS, "perf", "stat", "-x,", "-e", events, "--", *command],
        capture_output=True,
        text=True,
        check=True,
    )
    expected = {row.split(",")[2]: int(row.split(",")[0]) for row in report.stderr.splitlines()}

    client = start_daemon(wrapper=WITH_TRACEFS).client
    counts = summary_of(client.run("stat", "--json", "-e", events, "--", *command))["counts"]
    assert counts == approx(expected, rel=0.01) and expected["page-faults"] > 40_000


@pytest.mark.parametrize("target", ["--pid", "--cgroup-of"])
def test_a_running_target_matches_perf_stat(
    start_daemon, deterministic_events, subtree, start_actor, cpu, target
):
    events = ",".join(deterministic_events)
    client = start_daemon(wrapper=WITH_TRACEFS).client
    actor, rival = start_actor(subtree, cpu), start_actor(cpu=cpu)

    with (
        PerfStat("-e", events, "-p", str(actor.pid)) as perf_stat,
        Running(client.command("stat", "-e", events, target, str(actor.pid))) as running,
    ):
        running.armed()
        rival.begin(*WORK)
        actor.do(*WORK)
        table, expected = succeeded(running.interrupt()).stdout, perf_stat.counts()
    counts = {event: table_count(table, event) for event in deterministic_events}
    assert counts == approx(expected, rel=0.01) and expected["page-faults"] >= 20_000


def test_hardware_events_are_those_that_perf_can_count(client, needs):
    needs("perf")
    listed = json.loads(succeeded(client.run("events", "--json", "hardware")).stdout)["events"]
    names = {name for event in listed for name in (event["name"], event["alias"])}
    for event in HARDWARE:
        result = client.run("stat", "-e", event, "--", "true")
        assert (result.returncode == 0) == (event in names) == perf_can_count(event), event
        assert result.returncode == 0 or event in refusal(result, 1)


def test_the_default_table(client):
    result = succeeded(client.run("stat", "--", str(ACTOR), "spin", "0.1", "touch", "3000"))
    assert result.stderr == "ready\n" and result.stdout.startswith(f"Counts for '{ACTOR}':")
    assert table_count(result.stdout, "task-clock") >= 90  # it leaves out the switching
    assert table_count(result.stdout, "page-faults") == approx(3000, abs=200)
    assert "CPUs utilized" in result.stdout and "seconds elapsed" in result.stdout
    assert ("insn per cycle" in result.stdout) == ("instructions" in result.stdout)


def test_an_event_with_a_period_is_only_counted(client):
    table = succeeded(client.run("stat", "-e", "faults/period=1/", "--", "true")).stdout
    assert table.startswith("Counts for") and table_count(table, "faults/period=1/") > 0


def test_intervals_and_cpus_add_up(client, subtree, two_cpus):
    first, second = map(str, two_cpus)
    work = [str(ACTOR), "cpu", first, "touch", "3000", "cpu", second]
    flags = ["stat", "-e", "page-faults", "-I", "50", "--per-cpu"]

    def has_seen_the_work():
        lines = list(map(json.loads, running.stdout().split("\n")[:-1]))
        counts = [line["counts"]["page-faults"] for line in lines if line["type"] == "counts"]
        return sum(counts) > 10_000 and counts[-4:] == [0] * 4

    command = client.command(*flags, "--json", "--", *work, "touch", "7000", "sleep", "600")
    with Running(command) as running:
        wait_for(has_seen_the_work, "intervals during the work and after it")
        output = succeeded(running.interrupt(signal.SIGTERM), 128 + signal.SIGTERM).stdout
    intervals, (summary,) = json_lines(output, "counts"), json_lines(output, "summary")
    by_cpu = {row["cpu"]: row["counts"]["page-faults"] for row in summary["cpus"]}
    assert [by_cpu[cpu] for cpu in two_cpus] == approx([3000, 7000], abs=200)
    assert sum(line["counts"]["page-faults"] for line in intervals) == sum(by_cpu.values())

    table = succeeded(client.run(*flags, "--", *work, "sleep", "0.2")).stdout
    assert table.split()[:4] == ["TIME", "CPU", "COUNT", "EVENT"] and table.count("TIME") == 1
    assert re.search(r"^all +3,\d\d\d  page-faults", table, re.MULTILINE)


def test_children_are_followed_unless_told_not_to(client):
    def faults(*flags):
        command = ["sh", "-c", f"{ACTOR} touch 5000; true"]
        result = client.run("stat", "--json", "-e", "faults", *flags, "--", *command)
        return summary_of(result)["counts"]["faults"]

    assert faults("--no-inherit") < 1000 and faults() > 5000


@pytest.mark.alone  # others' events for a cgroup would stop cpu-clock during each switch
def test_a_command_beside_a_target_sets_the_length(client):
    began = time.monotonic()
    result = client.run("stat", "--json", "-a", "-e", "cpu-clock", "--", "sleep", "0.5")
    lifetime = time.monotonic() - began
    summary = summary_of(result)
    assert 0.5 <= summary["to"] - summary["from"] <= lifetime
    assert 0.5 <= summary["counts"]["cpu-clock"] / 1e9 / os.cpu_count() <= lifetime


@pytest.mark.parametrize(
    "script, status",
    [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143), ("kill -PIPE $$", 141)],
)
def test_the_commands_status_is_passed_on(client, script, status):
    result = client.run("stat", "--json", "-e", "faults", "--", "sh", "-c", script)
    assert summary_of(result, status)["counts"]["faults"] > 0


def test_the_command_is_our_child_with_only_our_streams(client, tmp_path):
    script = 'read -r word; echo "$word $PPID"; exec ls /proc/self/fd'
    command = client.command("stat", "-o", str(tmp_path / "table"), "--", "sh", "-c", script)
    with Running(command, stdin=subprocess.PIPE) as running:
        running.process.stdin.write(b"hello\n")
        running.process.stdin.close()
        words = succeeded(running.finish()).stdout.split()
    assert words == ["hello", str(running.process.pid), "0", "1", "2", "3"]  # 3 is ls's own
    assert table_count((tmp_path / "table").read_text(), "page-faults") > 0


@pytest.mark.parametrize("program, status", [("no-such-program", 127), (os.devnull, 126)])
def test_a_command_that_cannot_run(client, program, status):
    result = succeeded(client.run("stat", "--", program), status)
    assert result.stdout == "" and f"perfwatchctl: cannot run '{program}'" in result.stderr


def test_a_refused_command_never_runs(client, tmp_path):
    command = ["--", "touch", str(tmp_path / "ran")]
    refusal(client.run("stat", "-e", "no-such-event", *command), 2)
    refusal(client.run("stat", "-o", str(tmp_path / "no/folder"), *command), 1)
    refusal(Client(tmp_path / "socket").run("stat", "-e", "faults", *command), 3)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_leaves_a_summary(client, signal_number):
    command = client.command("stat", "--json", "-e", "faults", "--", "sleep", "600")
    with Running(command, preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL)) as run:
        assert summary_of(run.armed().interrupt(signal_number), 128 + signal_number)["counts"]


def test_the_command_outlives_a_short_capture(client):
    command = client.command("stat", "--duration", "50ms", "--", "sh", "-c", "read -r _; exit 5")
    with Running(command, stdin=subprocess.PIPE) as running:
        wait_for(lambda: "waiting for 'sh'" in running.stderr(), "the client to say that it waits")
        assert "the time was up" in running.stdout()
        running.process.stdin.close()
        succeeded(running.finish(), 5)


@pytest.mark.parametrize(
    "arguments, advice",
    [
        ("stat -e faults", "no target given"),
        ("stat -e faults ls", "put -- before a command"),
        ("stat -e faults --", "no command follows"),
        ("stat -e", "--event LIST"),
        ("stat --pid 1 -a", "two targets"),
        ("stat --pid self", "--pid: 'self' is not a whole number"),
        ("stat -a --no-inherit", "needs a process"),
        ("stat -a --duration soon", "--duration"),
        ("stat -a --duration 0", "leave the flag out"),
        ("stat -a -I often", "--interval"),
        ("stat -a --fields ip", "a flag of record"),
        ("record -a", "-e cpu-clock"),
        ("record -a -e faults -c 1 -F 99", "give one"),
        ("record -a -e faults --format xml", "text, csv, json"),
        ("record -a -e faults --format CSV --json", "two formats"),
        ("events one two", "unexpected argument 'two'"),
        ("top -- ls", "only stat and record"),
    ],
)
def test_bad_usage_needs_no_daemon(tmp_path, arguments, advice):
    assert advice in refusal(Client(tmp_path / "socket").run(*arguments.split()), 2)


@pytest.mark.parametrize(
    "arguments, status, advice",
    [
        ("stat -a -e page-fualts", 2, "page-faults"),
        ("stat -a -e {faults,cs", 2, "}"),
        ("stat -a -e faults -I 1ms", 2, "10ms"),
        ("stat -e faults --cpu 99999", 2, "99999"),
        ("stat -e faults --pid 2147483647", 1, "2147483647"),
        ("stat -e faults --cgroup no-such-thing", 1, "no-such-thing"),
        ("record -a -e faults --fields ip,adr", 2, "addr"),
        ("record -a -e faults --records forks", 2, "fork"),
        ("record -a -e faults --user-regs nosuch", 2, "nosuch"),
        ("record -a -e faults -c 0", 2, "period"),
        ("record -a -e cpu-clock -F 10000000", 2, "frequency"),
        ("record -a -e faults -F 99 --randomize 10", 2, "period"),
        ("events no-such-event", 1, "no-such-event"),
    ],
)
def test_a_refusal_names_the_cause(client, arguments, status, advice):
    assert advice in refusal(client.run(*arguments.split()), status)


def test_each_software_event_that_is_listed_can_be_counted(client):
    lines = succeeded(client.run("events", "SOFTWARE")).stdout.splitlines()
    names = [line.split()[0] for line in lines]
    result = client.run("stat", "--json", "-e", ",".join(names), "--", "true")
    assert list(summary_of(result)["counts"]) == names and "task-clock" in names
