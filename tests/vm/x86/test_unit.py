"""The installed service under systemd, on real units. systemd's own accounts are the oracle."""

import gzip
import os
import re
import signal
from pathlib import Path

import pytest
from harness import wait_for
from harness.daemon import WHOLE_TEST
from harness.http import free_port, request
from system import CONFIG, FOO, SOCKET, Service, ask, output, run, show
from system import unit_cpu_seconds, unit_throttled_seconds

MEMBER = ["setpriv", "--reuid=4711", "--regid=4711", "--groups=perfwatch"]
STRANGER = ["setpriv", "--reuid=4711", "--regid=4711", "--clear-groups"]


def test_top_on_a_real_service(service, start_unit):
    service.settle()
    since = f"@{service.last_tick()}"  # an earlier foo.service would count as the same cgroup
    start_unit("foo")
    service.next_seconds(2)
    table = output("perfwatchctl", "top", "--cgroup", "foo")
    print(table)
    assert FOO in table and "split" in table
    assert service.status()["engine"] == "bpf"

    (row,) = service.whole_life("foo", since)["cgroups"]
    assert row["metrics"]["cpu_seconds"] == pytest.approx(unit_cpu_seconds("foo"), rel=0.05)


def test_every_other_verb(service, start_unit, tmp_path):
    start_unit("web")
    start_unit("backup")
    span = ["--cgroup", "web", *service.next_seconds(3)]

    assert "bpf" in output("perfwatchctl", "status")
    assert "page-faults" in output("perfwatchctl", "events", "fault")
    assert "behind backup.service" in output("perfwatchctl", "why", *span)
    wait_for(lambda: "heavy" in output("perfwatchctl", "profile", *span), "the profile")
    output("perfwatchctl", "profile", *span, "-o", tmp_path / "web.pprof")
    assert b"heavy" in gzip.decompress((tmp_path / "web.pprof").read_bytes())

    by_pid = ["--pid", show("MainPID", "web"), "--duration", "1s"]
    before = unit_cpu_seconds("web")
    counted = ask("stat", "-e", "task-clock", *by_pid)["counts"]["task-clock"] / 1e9
    assert 0 < counted <= unit_cpu_seconds("web") - before
    assert ask("record", "-e", "cpu-clock", "-F", 100, *by_pid)["samples"] > 0

    service.whole_life("web")
    points = ask("history", "--cgroup", "web", "--since", WHOLE_TEST)["points"]
    used = sum(point["value"] or 0 for point in points)
    assert used == pytest.approx(unit_cpu_seconds("web"), rel=0.05)


def test_a_cpu_quota_shows_as_throttled(service, start_unit):
    start_unit("limited", "CPUQuota=20%")
    service.next_seconds(1)
    span = ["--cgroup", "limited", *service.next_seconds(3)]

    cause = ask("why", *span)["causes"][0]
    assert (cause["kind"], cause["limit"]) == ("throttled", "/system.slice/limited.service")

    # The controller may add a last period after the task has run for the last time.
    before = unit_throttled_seconds("limited")
    metrics = service.whole_life("limited")["cgroups"][0]["metrics"]
    assert 1 < before <= metrics["throttled_seconds"] <= unit_throttled_seconds("limited") + 1e-6
    assert metrics["cpu_seconds"] == pytest.approx(unit_cpu_seconds("limited"), rel=0.05)


def test_the_socket_starts_the_daemon(service):
    output("systemctl", "stop", "perfwatchd.service")
    assert show("ActiveState") == "inactive"
    # An emulated start can take longer than perfwatchctl waits.
    assert service.status()["daemon"]["pid"] == int(show("MainPID")) != service.pid

    output("systemctl", "stop", "perfwatchd.socket")
    stopped = run("perfwatchctl", "status")
    assert stopped.returncode == 3 and "systemctl start perfwatchd" in stopped.stderr


def test_a_reload_applies_good_settings_and_refuses_bad_ones(service):
    port = free_port()
    history_from = service.status()["history"]["from"]
    service.reload(f"sample-hz = 19\nlisten = 127.0.0.1:{port}\n")
    assert service.status()["sampler"]["hz"] == 19
    assert "perfwatch_cgroup_cpu_seconds_total" in request(port, "/metrics").text

    CONFIG.write_text("sample-hz = often\n")
    assert run("systemctl", "reload", "perfwatchd").returncode != 0
    assert "often" in service.log()
    status = service.status()
    assert (status["daemon"]["pid"], status["sampler"]["hz"]) == (service.pid, 19)
    assert status["history"]["from"] == pytest.approx(history_from, abs=0.1)


def test_bad_settings_fail_the_start_once(service):
    CONFIG.write_text("sample-hz = often\n")
    assert run("systemctl", "restart", "perfwatchd").returncode != 0
    assert (show("ActiveState"), show("ExecMainStatus")) == ("failed", "2")


def test_the_watchdog_restarts_a_stopped_daemon_and_spares_a_running_one(service):
    override = Path("/run/systemd/system/perfwatchd.service.d/watchdog.conf")
    override.parent.mkdir()
    override.write_text("[Service]\nWatchdogSec=4s\n")
    try:
        output("systemctl", "daemon-reload")
        output("systemctl", "restart", "perfwatchd")
        first = Service()
        first.next_seconds(5)
        assert show("MainPID") == str(first.pid)

        os.kill(first.pid, signal.SIGSTOP)
        wait_for(lambda: show("MainPID") not in ("0", str(first.pid)), "the restart")
        assert service.status()["daemon"]["pid"] == int(show("MainPID"))
        assert "Watchdog timeout" in service.log()
    finally:
        output("systemctl", "revert", "perfwatchd")
        output("systemctl", "restart", "perfwatchd")


def test_a_member_of_the_group_may_read_but_not_capture(service):
    assert (SOCKET.group(), SOCKET.stat().st_mode & 0o777) == ("perfwatch", 0o660)
    assert "/system.slice" in output(*MEMBER, "perfwatchctl", "top")
    output(*MEMBER, "perfwatchctl", "profile")
    for verb in ("stat", "record"):
        refused = run(*MEMBER, "perfwatchctl", verb, "-e", "cpu-clock", "-a", "--duration", "1s")
        assert refused.returncode == 1 and re.search("root|sudo", refused.stderr), refused


def test_anyone_else_is_told_how_to_get_access(service):
    refused = run(*STRANGER, "perfwatchctl", "top")
    assert refused.returncode == 1 and "join the group perfwatch" in refused.stderr
