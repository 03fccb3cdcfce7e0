"""A CPU goes offline and comes back, with each engine."""

from pathlib import Path

import pytest
from harness import wait_for
from system import ask, output, unit_cpu_seconds

ONLINE = Path("/sys/devices/system/cpu/cpu1/online")


@pytest.fixture(params=["bpf", "perf"])
def counting(request, service):
    service.reload(f"engine = {request.param}\nevents = task-clock\n")
    assert service.status()["engine"] == request.param
    yield service
    ONLINE.write_text("1")


def assert_counted_and_sampled(service, start_unit, name, cpu):
    """Each of the engine, the configured events and the sampler has its own events on a CPU."""
    unit = f"{name}-{service.status()['engine']}"
    service.settle()
    since = f"@{service.last_tick()}"  # an event is unknown in a span that began without it
    start_unit(unit, "CPUAffinity=", f"CPUAffinity={cpu}")
    wait_for(lambda: unit_cpu_seconds(unit) > 2, "the unit to work")
    top, expected = service.whole_life(unit, since), unit_cpu_seconds(unit)
    output("systemctl", "stop", unit)

    metrics = top["cgroups"][0]["metrics"]
    assert metrics["cpu_seconds"] == pytest.approx(expected, rel=0.05), top
    assert metrics["task-clock"] == pytest.approx(metrics["cpu_seconds"] * 1e9, rel=0.1), top
    assert top["samples"] == pytest.approx(metrics["cpu_seconds"] * top["sample_hz"], rel=0.4), top


def test_counting_goes_on_without_a_cpu_and_resumes_on_it(counting, start_unit):
    ONLINE.write_text("0")
    assert_counted_and_sampled(counting, start_unit, "without", 0)
    assert counting.status()["cpus"] == 1

    ONLINE.write_text("1")
    wait_for(lambda: counting.status()["cpus"] == 2, "the daemon to find the CPU")
    assert_counted_and_sampled(counting, start_unit, "back", 1)

    # Time in which the CPU was away is nobody's.
    points = ask("history", "--cgroup", "/", "--since", "30s")["points"]
    for point in points:
        assert (point["value"] or 0) <= 2.5 * (point["to"] - point["from"]), points
    assert counting.status()["daemon"]["pid"] == counting.pid


def test_a_cpu_that_is_back_before_the_next_tick(counting, start_unit):
    counting.settle()
    ONLINE.write_text("0")
    ONLINE.write_text("1")
    assert_counted_and_sampled(counting, start_unit, "blink", 1)
