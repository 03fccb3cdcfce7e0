"""The installed service on the 32 CPUs of tests/vm/isolated.sh."""

import os
from pathlib import Path

import pytest
from harness import proc, wait_for
from system import output, unit_cpu_seconds

ISOLATED = range(26, 32)


def interrupts(kind, cpu):
    lines = [line.split() for line in Path("/proc/interrupts").read_text().splitlines()]
    return next(int(line[1 + cpu]) for line in lines if line[0] == f"{kind}:")


def test_the_daemon_and_its_worker_keep_off_them(service):
    status = service.status()
    assert (status["engine"], status["cpus"]) == ("bpf", 32)
    assert status["sampler"]["reason"] == "6 isolated CPUs are not sampled"

    wait_for(lambda: len(proc.family(service.pid)) > 1, "the worker")
    for pid in proc.family(service.pid):
        for thread in Path(f"/proc/{pid}/task").glob("*"):
            assert os.sched_getaffinity(int(thread.name)) == set(range(32)) - set(ISOLATED)


@pytest.mark.parametrize("cpu", [25, 26, 28, 31])
def test_each_kind_of_cpu_is_counted(service, start_unit, cpu):
    unit = f"on-{cpu}"
    start_unit(unit, "CPUAffinity=", f"CPUAffinity={cpu}")
    wait_for(lambda: unit_cpu_seconds(unit) > 2, "the unit to work")
    top = service.whole_life(unit)

    used = top["cgroups"][0]["metrics"]["cpu_seconds"]
    assert used == pytest.approx(unit_cpu_seconds(unit), rel=0.05), top
    assert (top["samples"] > 20) == (cpu not in ISOLATED), top
    assert service.status()["lost_records"] == 0


def test_a_task_on_a_tickless_cpu_is_not_interrupted(service, start_unit):
    start_unit("undisturbed", "CPUAffinity=", "CPUAffinity=31", command=("md5sum", "/dev/zero"))
    service.next_seconds(3)

    def counts():
        return {(kind, cpu): interrupts(kind, cpu) for kind in ("CAL", "LOC") for cpu in (25, 31)}

    before = counts()
    output("dd", "if=/dev/zero", "of=/var/tmp/load", "oflag=dsync", "bs=64K", "count=100")
    span = service.next_seconds(10)
    grown = {key: count - before[key] for key, count in counts().items()}
    print(grown)

    # Any other CPU gets a call at each tick, and a timer interrupt for each sample.
    assert grown["CAL", 25] >= 10 and grown["LOC", 25] >= 100
    assert grown["CAL", 31] < 5 and grown["LOC", 31] < 30
    top = service.top(cgroup="undisturbed", since=span[1], until=span[3])
    assert top["cgroups"][0]["metrics"]["cpu_seconds"] == pytest.approx(10, abs=1.5), top


def test_work_on_many_cpus_adds_up(service, start_unit):
    """The emulator runs its CPUs in turns of 100 ms, so a tick, which calls on each, takes many
    seconds. Samples are lost meanwhile, but no time may be."""
    script = "for cpu in 0 5 10 15 20 25; do taskset -c $cpu awk 'BEGIN { for (;;); }' & done; wait"
    start_unit("spread", "CPUAffinity=", command=("sh", "-c", script.replace("$", "$$")))
    wait_for(lambda: unit_cpu_seconds("spread") > 20, "the unit to work")
    top = service.whole_life("spread")

    used = top["cgroups"][0]["metrics"]["cpu_seconds"]
    assert used == pytest.approx(unit_cpu_seconds("spread"), rel=0.05), top
    assert sum(each["comm"] == "awk" for each in top["processes"]) == 6, top
