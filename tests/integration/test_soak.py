"""Mixed load for PERFWATCH_SOAK_SECONDS. History is kept short, so that it fills early and memory
has no excuse to grow; removed cgroups are kept for five minutes, so take at least twenty."""

import itertools
import os
import random
import shutil
import statistics
import time

import pytest

from harness import Actor, proc
from harness.capture import Capture
from harness.health import MIB, Health, cpu_total, heap_bytes, is_sanitized
from harness.http import connect
from harness.programs import WORKLOADS

SECONDS = float(os.environ.get("PERFWATCH_SOAK_SECONDS", 0))
CONFIG = "[history]\ntiers = 1s for 1m, 10s for 3m\n[profiles]\nkeep = 2m\n[daemon]\n"
ROUTES = ["/v1/status", "/v1/top", "/v1/series", "/v1/why", "/v1/profile", "/metrics"]


def one_round(daemon, top, actor, chance):
    top.run(WORKLOADS / "churn", "cgroups", 20, top.directory)
    top.run(WORKLOADS / "churn", "processes", 20, shutil.which("true"))
    fields = chance.choice(["ip,cgroup", "symbol,time", "stack"])
    with Capture(daemon, events="faults", pid=actor.pid, period=7, fields=fields) as capture:
        capture.armed()
        actor.do("touch", 1000, "spin", 0.05, "nap", 20)
        if chance.random() < 0.5:
            capture.stop()
    for route in ROUTES:
        assert daemon.get(route).status == 200
    with connect(daemon.socket) as vanishing:
        vanishing.sendall(b"GET /v1/profile?format=pprof HTTP/1.0\r\n\r\n")


@pytest.mark.skipif(not SECONDS, reason="takes long; set PERFWATCH_SOAK_SECONDS=1800")
def test_soak(start_daemon):
    daemon, chance = start_daemon(config=CONFIG), random.Random(1)
    memory, descriptors = [], []
    with daemon.hierarchy.private_subtree() as top:
        health = Health(daemon, top)
        with Actor(top.child("steady")) as actor:
            end = time.monotonic() + SECONDS
            for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(1)):
                one_round(daemon, top, actor, chance)
                if number % 25 == 0:
                    daemon.reload(CONFIG + chance.choice(["", "events = cs", "sample-hz = 99"]))
                time.sleep(2)
                memory.append(heap_bytes(daemon.pid) / MIB)
                descriptors.append(proc.descriptors(daemon.pid))
        daemon.reload(CONFIG)
        health.check(kept_mib=32)
        print(f"\n{number} rounds; {cpu_total(daemon, top)} s counted of {top.cpu_seconds()} s")

    def thirds(values):
        third = len(values) // 3
        return statistics.median(values[third:-third]), statistics.median(values[-third:])

    print(f"middle and last third: {thirds(memory)} MiB, {thirds(descriptors)} descriptors")
    assert thirds(descriptors)[1] <= thirds(descriptors)[0] + os.cpu_count()  # a reload's event
    assert is_sanitized(daemon.pid) or thirds(memory)[1] <= thirds(memory)[0] + 2
