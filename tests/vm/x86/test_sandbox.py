"""The unit's sandbox is tight, and costs no feature. The integration tests run in it too."""

import re
import shutil
from pathlib import Path

import pytest
from harness import wait_for
from harness.actor import ACTOR
from harness.stacks import SPLIT
from system import ask, output, show

TRACEPOINT = "syscalls:sys_enter_getppid"


def folded(unit):
    return output("perfwatchctl", "profile", "--cgroup", unit, "--format", "folded")


def test_the_guest_is_a_stock_debian_on_pure_v2(service):
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"
    assert service.status()["hierarchy"]["mount"] == "/sys/fs/cgroup"
    assert service.status()["hierarchy"]["version"] == 2


def test_systemd_rates_it_safe():
    report = output("systemd-analyze", "security", "perfwatchd.service")
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", report)[1]) <= 3.5, report
    assert output("systemd-analyze", "verify", "--man=no", "perfwatchd.service") == ""


def test_the_daemon_is_not_root_and_its_worker_has_nothing(service):
    def status(pid):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return dict(line.split(":\t", 1) for line in lines)

    assert "0" not in status(service.pid)["Uid"].split()
    assert show("MemoryMax") != "infinity"
    worker = service.status()["worker"]
    filters = int(status(service.pid)["Seccomp_filters"])
    wait_for(lambda: int(status(worker["pid"])["Seccomp_filters"]) > filters, "the worker's filter")
    assert int(status(worker["pid"])["CapPrm"], 16) == 0
    assert worker["restarts"] == 0


@pytest.mark.parametrize("mounted", [True, False], ids=["mounted", "unmounted"])
def test_tracepoints_with_and_without_tracefs(service, mounted):
    mounts = ["sys-kernel-tracing.mount", "sys-kernel-debug.mount"]
    output("systemctl", "start" if mounted else "stop", *mounts)
    try:
        output("systemctl", "restart", "perfwatchd")
        assert ("tracefs" in Path(f"/proc/{show('MainPID')}/mounts").read_text()) == mounted
        assert TRACEPOINT in output("perfwatchctl", "events", "getppid")
        summary = ask("stat", "-e", TRACEPOINT, "--", ACTOR, "getppid", 500)
        assert summary["counts"][TRACEPOINT] == pytest.approx(500, abs=2)

        service.reload(f"events = {TRACEPOINT}\n")
        since = service.next_seconds(1)[-1]
        output(ACTOR, "getppid", 500)
        service.settle()
        metrics = ask("top", "--since", since)["cgroups"][0]["metrics"]
        assert metrics[TRACEPOINT] == pytest.approx(500, abs=10)
    finally:
        output("systemctl", "start", *mounts)


@pytest.mark.parametrize("place", ["/home", "/tmp"])
def test_another_users_private_and_deleted_binary(service, start_unit, place):
    folder = Path(place, "private")
    folder.mkdir(mode=0o700)
    program = shutil.copy(SPLIT, folder)
    for path in (folder, program):
        shutil.chown(path, "nobody")
    unit = f"private-{place[1:]}"
    start_unit(unit, "User=nobody", "ProtectSystem=strict", command=[program, "split", 1000])
    shutil.rmtree(folder)
    output("systemctl", "restart", "perfwatchd")  # which now has only /proc to go by
    service.next_seconds(3)

    wait_for(lambda: "main;split;heavy" in folded(unit), "whole stacks")


def test_kernel_functions_have_names(service, start_unit):
    start_unit("reader", command=["dd", "if=/dev/zero", "of=/dev/null", "bs=1M"])
    service.settle()
    wait_for(lambda: "vfs_read" in folded("reader"), "kernel frames")


def test_a_capture_with_the_largest_rings_and_cgroup_names(service, start_unit):
    start_unit("sampled")
    flags = ["-a", "-F", 100, "--duration", "1s", "--ring-size", "64M", "--fields", "cgroup"]
    samples = output("perfwatchctl", "record", "-e", "cpu-clock", *flags)
    assert "/system.slice/sampled.service" in samples
