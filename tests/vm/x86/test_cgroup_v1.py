"""What differs on a host with cgroup v1 alone and no pressure files."""

from pathlib import Path

import pytest
from system import ask, output, show


def test_the_guest_has_no_v2_and_no_pressure():
    assert "cgroup2" not in Path("/proc/mounts").read_text()
    assert not Path("/proc/pressure").exists()


def test_it_watches_the_tree_that_has_every_service(service):
    hierarchy = service.status()["hierarchy"]
    assert (hierarchy["version"], hierarchy["name"]) == (1, "pids")


def test_pressure_is_unknown_and_wait_is_still_explained(service, start_unit):
    start_unit("victim")
    start_unit("hog")
    why = ask("why", "--cgroup", "victim", *service.next_seconds(2))
    assert why["causes"][0]["cgroup"] == "/system.slice/hog.service"
    assert why["pressure"] in (None, {"cpu": None, "memory": None, "io": None}), why
    assert any("pressure" in name for name in why["unavailable"]), why


def test_a_service_is_captured_without_a_perf_event_cgroup(service, start_unit):
    start_unit("job")
    assert not Path("/sys/fs/cgroup/perf_event/system.slice/job.service").exists()
    pid = show("MainPID", "job")
    counts = ask("stat", "-e", "task-clock", "--cgroup-of", pid, "--duration", "1s")["counts"]
    assert counts["task-clock"] == pytest.approx(1e9, rel=0.4)


def test_the_perf_engine_counts_the_perf_event_tree(service, start_unit):
    service.config.write_text("engine = perf\n")
    output("systemctl", "restart", "perfwatchd")
    assert service.status()["hierarchy"]["name"] == "perf_event"

    start_unit("job")
    cgroup = Path("/sys/fs/cgroup/perf_event/job")
    cgroup.mkdir()
    (cgroup / "cgroup.procs").write_text(show("MainPID", "job"))
    service.next_seconds(1)
    top = ask("top", "--cgroup", "job", *service.next_seconds(2))
    used = top["cgroups"][0]["metrics"]["cpu_seconds"]
    assert used == pytest.approx(top["to"] - top["from"], rel=0.3), top
    counts = ask("stat", "-e", "task-clock", "--cgroup", "job", "--duration", "1s")["counts"]
    assert counts["task-clock"] == pytest.approx(1e9, rel=0.4)
