"""What differs on a host with cgroup v1 alone and no pressure files."""

import time
from pathlib import Path

import pytest
from capturing import Running, summary_of
from harness import wait_for
from system import ask, halt, output, run, show, unit_cpu_seconds


def assert_captured(*target):
    """Lets the halted unit `job` work while `stat` counts."""
    before = unit_cpu_seconds("job")
    with Running(["perfwatchctl", "stat", "--json", "-e", "task-clock", *target]) as stat:
        stat.armed()
        output("systemctl", "kill", "--signal=CONT", "job")
        # Asking systemd preempts the job. An emulated switch is slow, and perf's clocks and the
        # scheduler's divide it differently.
        time.sleep(3)
        wait_for(lambda: unit_cpu_seconds("job") > before + 2, "the unit to work")
        halt("job")
        counted = summary_of(stat.interrupt())["counts"]["task-clock"] / 1e9
    assert counted == pytest.approx(unit_cpu_seconds("job") - before, rel=0.02)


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
    halt("job")
    assert_captured("--cgroup-of", show("MainPID", "job"))


def test_the_perf_engine_counts_the_perf_event_tree(service, start_unit):
    service.config.write_text("engine = perf\n")
    output("systemctl", "restart", "perfwatchd")
    assert service.status()["hierarchy"]["name"] == "perf_event"

    start_unit("job")
    for verb in (["top"], ["stat", "-e", "task-clock", "--duration", "1s"]):
        refused = run("perfwatchctl", *verb, "--cgroup-of", show("MainPID", "job"))
        assert refused.returncode != 0 and "/job.service, which has no" in refused.stderr, refused

    cgroup = Path("/sys/fs/cgroup/perf_event/job")
    cgroup.mkdir()
    wait_for(lambda: service.get("/v1/top", cgroup="/job").status == 200, "the daemon to find it")
    halt("job")
    before = unit_cpu_seconds("job")
    (cgroup / "cgroup.procs").write_text(show("MainPID", "job"))
    assert_captured("--cgroup", "/job")

    used = service.whole_life("job")["cgroups"][0]["metrics"]["cpu_seconds"]
    assert used == pytest.approx(unit_cpu_seconds("job") - before, rel=0.02)
