"""The process that parses files: what it may do, and what happens without it."""

import os
import signal
from pathlib import Path

from pytest import approx

from harness import proc, wait_for
from harness.stacks import Split, read_stacks

HZ = "199"
NO_CAPABILITIES = "0" * 16


def worker(daemon):
    return daemon.status()["worker"]


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def confined_status(daemon):
    pid = worker(daemon)["pid"]
    filters = int(status_of(daemon.pid).get("Seccomp_filters", [0])[0])

    def once_confined():
        status = status_of(pid)
        own_filter = int(status.get("Seccomp_filters", [1])[0]) > filters
        return status if status["Seccomp"] == ["2"] and own_filter else None

    status = wait_for(once_confined, "the worker to confine itself")
    for capabilities in ("CapInh", "CapPrm", "CapEff", "CapAmb"):
        assert status[capabilities] == [NO_CAPABILITIES]
    assert status["NoNewPrivs"] == ["1"]
    return status


def test_it_holds_no_privilege_and_none_of_the_daemons_descriptors(daemon):
    status = confined_status(daemon)
    pid = worker(daemon)["pid"]

    assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
    assert "Max core file size 0 0" in " ".join(Path(f"/proc/{pid}/limits").read_text().split())
    assert not [file for file in proc.open_files(pid) if "anon_inode" in file]


def test_it_drops_the_ambient_capabilities_of_a_service_user(start_daemon, subtree, needs):
    needs("setpriv")
    wanted = "+sys_admin,+perfmon,+bpf,+sys_ptrace,+syslog,+ipc_lock,+dac_override"
    user = ["--reuid=4711", "--regid=4711", "--clear-groups"]
    wrapper = ["setpriv", *user, f"--inh-caps={wanted}", f"--ambient-caps={wanted}"]
    daemon = start_daemon("--sample-hz", HZ, wrapper=wrapper)
    assert status_of(daemon.pid)["CapAmb"] != [NO_CAPABILITIES]

    assert set(confined_status(daemon)["Uid"]) == {"4711"}
    Split(subtree, "split", 0.2).finish()
    assert read_stacks(daemon, subtree).share("main", "split") > 0.9


def test_it_dies_with_the_daemon_even_when_stopped(start_daemon):
    daemon = start_daemon()
    confined_status(daemon)
    pid = worker(daemon)["pid"]

    os.kill(pid, signal.SIGSTOP)
    daemon.kill()
    wait_for(lambda: not proc.is_alive(pid), "the worker to die")


def test_a_killed_worker_is_replaced_and_no_stack_is_lost(start_daemon, subtree):
    daemon = start_daemon("--sample-hz", HZ)
    first = worker(daemon)["pid"]
    with Split(subtree, "split", 0.1, "wait", "split", 0.1) as split:
        split.go().reach_wait()
        os.kill(first, signal.SIGKILL)
        split.finish()

    assert read_stacks(daemon, subtree).share("main", "split") > 0.9
    assert worker(daemon)["pid"] not in (first, None)
    assert worker(daemon)["restarts"] == 1
    assert proc.family(daemon.pid) == [daemon.pid, worker(daemon)["pid"]]


def test_a_stopped_worker_stalls_no_count_and_loses_no_stack(start_daemon, subtree):
    daemon = start_daemon()
    confined_status(daemon)
    first = worker(daemon)["pid"]
    os.kill(first, signal.SIGSTOP)
    Split(subtree, "split", 0.5).finish()

    daemon.settle()
    assert daemon.metrics(subtree)["cpu_seconds"] == approx(subtree.cpu_seconds(), rel=0.01)
    top = daemon.top(cgroup=subtree.path, since="5m")
    assert top["functions"] or "have no names" in top["unavailable"]["functions"]
    assert read_stacks(daemon, subtree, settle=False).share("main", "split") > 0.8
    wait_for(lambda: not proc.is_alive(first), "the stopped worker to end")
    assert "hung" in daemon.log()
    assert worker(daemon)["restarts"] == 1


def test_of_several_one_that_hangs_is_replaced_alone_and_no_stack_is_lost(start_daemon, subtree):
    daemon = start_daemon("--sample-hz", HZ, config="[profiles]\nworkers = 3\n")
    confined_status(daemon)
    first, *others = sorted(proc.family(daemon.pid)[1:], key=lambda it: it != worker(daemon)["pid"])
    assert worker(daemon)["count"] == 1 + len(others) == 3

    os.kill(first, signal.SIGSTOP)
    for _ in range(30):
        Split(subtree, "split", 0.05).finish()

    assert read_stacks(daemon, subtree).share("main", "split") > 0.7
    assert all(proc.io_bytes(pid)["wchar"] > 1000 for pid in others)
    assert (worker(daemon)["restarts"], worker(daemon)["dropped_stacks"]) == (1, 0)
    wait_for(lambda: not proc.is_alive(first), "the stopped worker to end")
    assert all(map(proc.is_alive, others))
